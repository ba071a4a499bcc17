"""The matrices of a sparse product, and scipy's answer. Made once for each matrix, and needs no GPU."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from atomics.errors import UserError
from atomics.studies.shared_increment import matrix_market
from atomics.toolchain.cache import cached

VARIABLE = "ATOMICS_MATRIX"
GENERATED = "generated"
NODES_A_SIDE = 16
UNKNOWNS_A_NODE = 3
TIED_SHARE = 0.05
# Beyond this only some rows are multiplied, or scipy's answer would take minutes and gigabytes.
MOST_MULTIPLICATIONS = 10**8
_LEAST_MAGNITUDE = 1e-150  # its square is not zero, so scipy keeps every entry that the structure has


@dataclass(frozen=True)
class Product:
    """`left` times `right` is `expected`, whose rows are sorted and whose entries include those that cancel."""

    folder: Path
    digest: str  # of the matrix, however its file was saved
    rows: int
    all_rows: int  # more than `rows` where those are a sample. Neither counts rows with nothing to multiply.
    multiplications: int

    def array(self, name: str) -> NDArray[Any]:
        """`tolerances`, or the `starts`, `columns` or `values` of a matrix, as in "left_starts"."""
        array: NDArray[Any] = np.load(self.folder / f"{name}.npy")
        return array


def check_matrix(path: str | Path) -> Product:
    """Raises UserError for a file that cannot be used. Otherwise the measuring processes find its product cached."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{path}: not a regular file")
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    return _product(str(path), [content, path.suffix], lambda: matrix_market.read_matrix(path))


def product_of(matrix: str) -> Product:
    """For a value of the `matrix` axis."""
    if matrix == GENERATED:
        return _product(GENERATED, [GENERATED], lambda: finite_elements(NODES_A_SIDE))
    if not (path := os.environ.get(VARIABLE)):
        raise UserError(f"matrix=file needs a Matrix Market file: set {VARIABLE}")
    return _checked_once(path)


_checked_once = cache(check_matrix)


def finite_elements(side: int) -> Any:
    """A periodic mesh of hexahedra with three unknowns a node, which gives 81 entries a row.

    A few distant nodes are tied in threes, as by a weld. Their rows of the product overflow the shared table.
    """
    random = np.random.default_rng(0)
    ring = sum(scipy.sparse.eye_array(side, k=offset) for offset in (-1, 0, 1, side - 1, 1 - side))
    mesh = scipy.sparse.kron(scipy.sparse.kron(ring, ring, "csr"), ring, "csr")
    welds = random.choice(side**3, (3, int(TIED_SHARE * side**3 / 3)), replace=False)
    ties = scipy.sparse.coo_array((np.ones(welds.size), (welds.ravel(), np.roll(welds, 1, 0).ravel())), mesh.shape)
    matrix = scipy.sparse.kron(mesh + ties + ties.T, np.ones((UNKNOWNS_A_NODE, UNKNOWNS_A_NODE)), "csr")
    matrix.sum_duplicates()
    matrix.data = random.uniform(-1, 1, matrix.nnz)
    return matrix


def _product(name: str, key: list[str], make: Callable[[], Any]) -> Product:
    def build(folder: Path) -> None:
        try:
            _multiply(name, make(), folder)
        except MemoryError:
            raise UserError(f"{name}: the product does not fit in memory") from None
        except OSError as error:
            raise UserError(f"cannot write the cache {folder}: {error.strerror}; set ATOMICS_CACHE") from error

    sources = [Path(file).read_bytes() for file in (__file__, matrix_market.__file__)]
    folder = cached("products", [*key, *sources], build)
    return Product(folder, **json.loads((folder / "facts.json").read_text()))


def _multiply(name: str, matrix: Any, folder: Path) -> None:
    """A square matrix by itself, and any other by its transpose."""
    right = matrix if matrix.shape[0] == matrix.shape[1] else matrix.T.tocsr()
    costs = _with_values(matrix, np.ones(matrix.nnz, np.int64)) @ np.diff(right.indptr)
    if not (busy := np.flatnonzero(costs)).size:
        raise UserError(f"{name}: the product has no entries, so there is nothing to time")
    rows = busy[:: -(-int(costs.sum()) // MOST_MULTIPLICATIONS)]
    rows = rows[np.cumsum(costs[rows]) - costs[rows] < 2 * MOST_MULTIPLICATIONS]  # the sample may hit the dear rows
    left = matrix[rows]

    magnitudes = [_with_values(each, np.maximum(np.abs(each.data), _LEAST_MAGNITUDE)) for each in (left, right)]
    # scipy drops what cancels. The sum of magnitudes never does, and bounds the rounding in any order of adding.
    both = left @ right + 1j * (magnitudes[0] @ magnitudes[1])
    both.sort_indices()
    terms = np.repeat(np.diff(left.indptr), np.diff(both.indptr))
    np.save(folder / "tolerances", 2 * np.finfo(float).eps * terms * both.data.imag)
    for part, each in {"left": left, "right": right, "expected": both}.items():
        np.save(folder / f"{part}_starts", each.indptr.astype(np.int32))
        np.save(folder / f"{part}_columns", each.indices.astype(np.int32))
        np.save(folder / f"{part}_values", each.data.real)

    digest = hashlib.sha256(repr([int(size) for size in matrix.shape]).encode())
    for array in (matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data):
        digest.update(array)
    counts = {"rows": rows.size, "all_rows": busy.size, "multiplications": int(costs[rows].sum())}
    (folder / "facts.json").write_text(json.dumps({"digest": digest.hexdigest()[:8], **counts}))


def _with_values(matrix: Any, values: NDArray[Any]) -> Any:
    return scipy.sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
