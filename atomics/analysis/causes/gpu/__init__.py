"""The causes in what CUDA recorded: kernels, copies, migrations and calls."""

from collections.abc import Iterable, Sequence

from atomics.analysis.causes.gpu import wording  # noqa: F401, since importing it registers the words
from atomics.analysis.causes.gpu.calls import cuda_calls
from atomics.analysis.causes.gpu.kernels import kernels
from atomics.analysis.causes.gpu.memory import copies, migrations
from atomics.analysis.causes.gpu.overlap import lost_overlap, taken_from_neighbours
from atomics.analysis.causes.gpu.waits import exposed_calls, hosts_spinning, stalls, start_ups
from atomics.analysis.causes.sides import Detector
from atomics.model.causes import Cause
from atomics.model.gpu_causes import KernelCause

# They go before the host's detectors, since some of the host's samples are only the effect of these.
ON_THE_GPU: Sequence[Detector] = (
    hosts_spinning,
    exposed_calls,
    start_ups,
    stalls,
    lost_overlap,
    migrations,
    taken_from_neighbours,
    kernels,
    copies,
    cuda_calls,
)


def kernels_to_count(causes: Iterable[Cause]) -> list[tuple[str, str]]:
    """The kernels whose contention the counters could show or rule out, each by its symbol on either side.

    The first symbol is empty for a kernel that is new.
    """
    return list(dict.fromkeys(each.to_count for each in causes if isinstance(each, KernelCause) and each.to_count))
