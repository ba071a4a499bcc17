"""Where the suite's own benches are."""

from pathlib import Path


def own_benches() -> Path:
    """Inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / "benches" if (package / "benches").is_dir() else package.parent / "benches"
