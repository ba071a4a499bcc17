"""Where the suite's own benches and kernel sources are."""

from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def own_benches() -> Path:
    """Inside the package in a wheel, beside it in a checkout."""
    return PACKAGE / "benches" if (PACKAGE / "benches").is_dir() else PACKAGE.parent / "benches"


@cache
def kernel_file(name: str) -> Path:
    """The C++ or CUDA file of that name, in whichever `kernels` folder. No two may share a name."""
    (path,) = PACKAGE.glob(f"*/*/kernels/{name}")
    return path
