"""One folder for each real regression: its story, workloads, kernels and evidence. They are found, not listed."""

from atomics.errors import UserError
from atomics.model.discovery import modules_of
from atomics.model.study import Study


def all_studies() -> list[Study]:
    return sorted((module.STUDY for module in modules_of(__name__)), key=lambda study: study.position)


def study_names() -> tuple[str, ...]:
    return tuple(study.name for study in all_studies())


def find_study(name: str) -> Study:
    if name not in (names := study_names()):
        raise UserError(f"{name}: no such study; there are {', '.join(names)}")
    return all_studies()[names.index(name)]
