"""The ways to update a slot. A new one is a row here, and a function of its name in each backend's kernels."""

from atomics.model import Measurement, Params
from atomics.report.grouping import is_of

# What each does under contention: one "instruction" for each update, "retries", or "combines" updates beforehand.
STRATEGIES = {
    "native": "instruction",
    "cas": "retries",
    "lock": "retries",
    "aggregated": "combines",
    "privatized": "combines",
    "library": "unknown",  # whatever Kokkos chooses
    "scatter_view": "unknown",  # Kokkos' own way out of contention: copies on the host, atomics on a GPU
}
RETRYING = tuple(name for name, way in STRATEGIES.items() if way == "retries")
REMEDIES = tuple(name for name, way in STRATEGIES.items() if way == "combines")


def is_atomic(measurement: Measurement) -> bool:
    return is_of(measurement, "atomic", "strategy", "threads", "slots")


def is_misnamed(measurement: Measurement) -> bool:
    """The machine code is not what the strategy's name says, as with a native float add on x86."""
    strategy = measurement.case.params.get("strategy")
    names_one = strategy not in (None, "scatter_view", *REMEDIES)
    return measurement.status == "ok" and names_one and measurement.mechanism not in (None, strategy)


def strategy_name(params: Params) -> str:
    return "kokkos" if params["strategy"] == "library" else str(params["strategy"])
