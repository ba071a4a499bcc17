"""A user's Matrix Market file, as a real sparse matrix."""

import fileinput
import io
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from atomics.errors import UserError

MOST_ROWS = 1 << 28
MOST_ENTRIES = (1 << 31) - 1024  # the kernels index with an int, and step a little past the end
LARGEST_VALUE = 1e140  # no sum of products of two overflows

_BANNER = "%%MatrixMarket"
_HEADER = r"(?:[ \t]*+(?:%.*)?\n)*+.*\n"  # the banner and comments, then the sizes
_WHOLE = r"[-+]?[0-9]++"
_REAL = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"


def read_matrix(path: Path) -> Any:
    """A CSR array of doubles. Symmetric storage is expanded, a pattern's entries are 1, and stored zeros stay."""
    try:
        return _parsed(_text(path))
    except MemoryError:
        raise UserError(f"{path}: the matrix does not fit in memory") from None
    except (OSError, EOFError, ValueError, OverflowError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or ' '.join(str(error).split())}") from error


def _text(path: Path) -> str:
    with fileinput.hook_compressed(path, "r", encoding="utf-8-sig", errors="replace") as file:
        return f"{file.read().rstrip()}\n"


def _parsed(text: str) -> Any:
    if not text.startswith(_BANNER):
        raise ValueError(f"not a Matrix Market file in UTF-8, whose first line starts with {_BANNER}")
    data = text.encode().replace(b"+", b"")  # scipy refuses a leading plus sign
    rows, columns, entries, layout, field, symmetry = scipy.io.mminfo(io.BytesIO(data))
    if field == "complex":
        raise ValueError("the matrix is complex; the product needs a real, integer or pattern one")
    _check_lines(text, layout, field)
    if max(rows, columns) > MOST_ROWS:
        raise ValueError(f"the matrix has more than {MOST_ROWS:,} rows or columns")
    if symmetry != "general" and rows != columns:
        raise ValueError(f"a {symmetry} matrix must be square, and this is {rows} by {columns}")
    if entries > len(data):
        raise ValueError(f"the file is too short for the {entries:,} entries that it announces")
    if not entries:
        raise ValueError("the matrix has no entries")
    matrix = scipy.sparse.csr_array(scipy.io.mmread(io.BytesIO(data), spmatrix=False), dtype=np.float64)
    matrix.sum_duplicates()
    if matrix.nnz > MOST_ENTRIES:
        raise ValueError(f"the matrix has more than {MOST_ENTRIES:,} entries")
    if not np.all(np.abs(matrix.data) <= LARGEST_VALUE):
        raise ValueError(f"a value exceeds {LARGEST_VALUE:g}, so the product could overflow")
    return matrix


def _check_lines(text: str, layout: str, field: str) -> None:
    """scipy ignores whatever follows the start of a number, and so would read 0,5 as 0 and 1D3 as 1."""
    parts = {"a row": _WHOLE, "a column": _WHOLE} if layout == "coordinate" else {}
    if field != "pattern":
        parts |= {"a whole number": _WHOLE} if "integer" in field else {"a number such as -1.5e3": _REAL}
    entry = r"[ \t]++".join(parts.values())
    good = re.match(rf"{_HEADER}(?:[ \t]*+(?:{entry}[ \t]*+)?\n)*+", text)
    if (end := good.end() if good else 0) < len(text):
        number, line = text.count("\n", 0, end) + 1, text[end : end + 60].partition("\n")[0]
        raise ValueError(f"line {number}: expected {', '.join(parts)}; found {line!a}")
