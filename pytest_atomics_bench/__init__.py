"""What pytest loads in every session. It stands outside the package, whose name a project's own module may take."""

from importlib.util import find_spec
from pathlib import Path

_found = find_spec("atomics")
_is_ours = bool(_found and _found.origin and Path(_found.origin).with_name("harness").joinpath("plugin.py").is_file())
pytest_plugins = ["atomics.harness.plugin"] if _is_ours else []
