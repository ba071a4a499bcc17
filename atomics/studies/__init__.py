"""Real regressions, each as benches with a broken and a fixed variant."""

from importlib import import_module

from atomics.errors import UserError
from atomics.studies.study import Study

NAMES = ("missed-overload", "shared-increment", "view-tracking", "async-malloc", "sampler-fence")


def find_study(name: str) -> Study:
    if name not in NAMES:
        raise UserError(f"{name}: no such study; there are {', '.join(NAMES)}")
    study: Study = import_module(f"atomics.studies.{name.replace('-', '_')}").STUDY
    return study
