"""A kernel launch, with and without a synchronise."""

from atomics.families import register
from atomics.model.axes import Choice, Family
from atomics.report.views.primitives import Layout

WAITS = ("none", "stream", "device")  # the synchronise after each launch
launch = Family("launch", backend=Choice("cuda"), wait=Choice(*WAITS))
LAYOUT = Layout("Kernel launch", "launch, on the host and with CuPy's call", "wait", {}, "wait {}")
register(launch, LAYOUT, cuda=f"{__name__}.cuda:CudaLaunch")
