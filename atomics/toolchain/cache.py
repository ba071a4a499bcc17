"""Build products, made once per machine and shared by every process."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from atomics.errors import UserError


def cache_root() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("ATOMICS_CACHE") or user_cache_path("atomics-bench")).absolute()


def cached(kind: str, key: Iterable[str | bytes], build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for this key, which must hold all that the product depends on.

    A failed build's folder stays, so that its log can be read, until the next attempt.
    """
    digest = hashlib.sha256(repr(list(key)).encode()).hexdigest()[:20]
    folder = cache_root() / kind / digest
    complete = folder / ".complete"
    if complete.exists():
        return folder

    from filelock import FileLock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder.with_suffix(".lock")).acquire()
    except OSError as error:
        raise UserError(f"cannot write the cache {folder.parent}: {error.strerror}; set ATOMICS_CACHE") from error
    with held:
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder
