"use strict";

// Numeric, so that threads2 comes before threads16.
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(table, header) {
  const ascending = header.getAttribute("aria-sort") !== "ascending";
  for (const each of header.parentElement.cells) each.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const body = table.tBodies[0];
  const entries = Array.from(body.rows, (row) => {
    const cell = row.cells[header.cellIndex];
    return { row, text: cell?.textContent ?? "", value: parseFloat(cell?.dataset.value) };
  });
  // Cells without a number stay below those with one, in both directions.
  entries.sort(
    (a, b) =>
      isNaN(a.value) - isNaN(b.value) ||
      (ascending ? 1 : -1) * (isNaN(a.value) ? collator.compare(a.text, b.text) : a.value - b.value),
  );
  body.replaceChildren(); // at once: taking rows out one by one is several times slower
  for (const { row } of entries) body.append(row);
}

const SIZES = [["gib", 2 ** 30], ["gb", 1e9], ["mib", 2 ** 20], ["mb", 1e6], ["kib", 2 ** 10], ["kb", 1e3], ["b", 1]];

// What people type and what the page shows, in one spelling: 4,096 is 4096, µs is us, and 1 MiB is one word.
function plain(text) {
  return text
    .toLowerCase()
    .replace(/[µμ]/g, "u")
    .replace(/(\d),(?=\d{3})/g, "$1")
    .replace(/\b(\d+) (?=([kmg]i?b|[mnup]?s|b)\b)/g, "$1");
}

// An id gives a size in bytes, and a table in the largest unit that divides it.
function withSizes(text) {
  return text.replace(/bytes(\d+)/g, (whole, count) => {
    const [unit, scale] = SIZES.find(([, scale]) => count % scale === 0);
    return `${whole} ${count / scale}${unit}`;
  });
}

// From the start of a word or a number, so that "sync" does not keep "async".
function pattern(word) {
  const before = /^[a-z]/.test(word) ? "(?<![a-z])" : /^\d/.test(word) ? "(?<![\\d.])" : "";
  return new RegExp(before + word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
}

function offerFilter(table, filter) {
  const [input, count] = filter.children;
  const rows = Array.from(table.tBodies[0].rows, (row) => ({
    row,
    text: withSizes(plain(Array.from(row.cells, (cell) => cell.textContent).join("  "))),
  }));
  const apply = () => {
    const patterns = plain(input.value).split(/\s+/).filter(Boolean).map(pattern);
    let shown = 0;
    for (const { row, text } of rows) {
      const matches = patterns.every((each) => each.test(text));
      if (row.hidden === matches) row.hidden = !matches;
      shown += matches;
    }
    count.value = patterns.length ? `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows` : "";
  };
  input.addEventListener("input", apply);
  // After Back the browser puts the text in again, later than this script runs and with no event.
  window.addEventListener("pageshow", () => setTimeout(apply));
  filter.hidden = false;
}

for (const block of document.querySelectorAll(".table")) {
  const table = block.querySelector("table");
  for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sortBy(table, header));
  const filter = block.querySelector(".filter");
  if (filter) offerFilter(table, filter);
}
