"""Kokkos' atomics in relation to our own, and to each other."""

from collections.abc import Callable

from atomics.families.atomic.strategies import is_atomic
from atomics.model import Measurement, Params
from atomics.model.dtypes import TIMED_DTYPES
from atomics.report.grouping import grouped, identity, number
from atomics.report.units import described, factor

# Distinct C++ types that one instruction serves.
_OWN = {(dtype.size, dtype.kind): name for name, dtype in TIMED_DTYPES.items() if dtype.own}
SAME_WIDTH = {name: _OWN[t.size, t.kind] for name, t in TIMED_DTYPES.items() if not t.own and (t.size, t.kind) in _OWN}


def own_twins(measurements: list[Measurement]) -> Callable[[Measurement], list[Measurement]]:
    """From a Kokkos case to our own strategies on the same hardware, load and width."""
    jobs = grouped(filter(is_atomic, measurements), lambda each: identity(each.case.params, "strategy"))

    def twins(measurement: Measurement) -> list[Measurement]:
        params = measurement.case.params
        if params.get("backend") != "kokkos":
            return []
        backend = "cuda" if params.get("space") == "cuda" else "cpu"
        return jobs.get(identity(_by_width(params) | {"backend": backend}, "strategy", "space"), [])

    return twins


def cliffs(measurements: list[Measurement]) -> list[str]:
    """Each type that misses the instruction which another of its width gets, where that costs most."""
    worst: dict[tuple[object, ...], tuple[float, str]] = {}
    for group in grouped(measurements, lambda each: identity(_by_width(each.case.params))).values():
        native = next((each for each in group if each.mechanism == "native" and each.seconds), None)
        for each in group:
            if native and native.seconds and each.seconds and each.mechanism in ("cas", "lock"):
                params, ratio = each.case.params, each.seconds / native.seconds
                load = described({axis: number(params, axis) for axis in ("threads", "slots")})
                line = (
                    f"{params['op']} on {params['dtype']} is {each.mechanism} and takes {factor(ratio)} the time of "
                    f"{native.case.params['dtype']}, which is native ({load})"
                )
                key = params["op"], params["dtype"]
                worst[key] = max(worst.get(key, (0, "")), (ratio, line))
    # A CAS loop for min or max can be the faster one: it writes only when the value changes.
    return [line for ratio, line in sorted(worst.values(), reverse=True) if ratio > 1]


def _by_width(params: Params) -> Params:
    return params | {"dtype": SAME_WIDTH.get(str(params.get("dtype")), params.get("dtype"))}
