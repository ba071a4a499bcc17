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

function offerFilter(table, filter) {
  const [input, count] = filter.children;
  const rows = Array.from(table.tBodies[0].rows, (row) => ({
    row,
    text: Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase(),
  }));
  const apply = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    let shown = 0;
    for (const { row, text } of rows) {
      const matches = words.every((word) => text.includes(word));
      if (row.hidden === matches) row.hidden = !matches;
      shown += matches;
    }
    count.value = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
  };
  input.addEventListener("input", apply);
  apply();
  filter.hidden = false;
}

for (const block of document.querySelectorAll(".table")) {
  const table = block.querySelector("table");
  for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sortBy(table, header));
  const filter = block.querySelector(".filter");
  if (filter) offerFilter(table, filter);
}
