"""Finds the families, studies and audit libraries, so that nothing has to list them."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


@cache
def modules_of(package: str) -> list[ModuleType]:
    """Every module and folder directly in a package, imported."""
    return [import_module(found.name) for found in iter_modules(import_module(package).__path__, f"{package}.")]


def discover() -> list[ModuleType]:
    """Importing a family or a study registers its workloads and tables."""
    return [*modules_of("atomics.families"), *modules_of("atomics.studies")]
