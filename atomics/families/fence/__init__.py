"""A CPU fence between a store and a load."""

from atomics.families import register
from atomics.model.axes import THREADS, Choice, Family
from atomics.report.views.primitives import Layout

ORDERS = ("relaxed", "acquire", "release", "acq_rel", "seq_cst")  # a relaxed fence is none: the loop's own cost
fence = Family("fence", backend=Choice("cpu"), order=Choice(*ORDERS), threads=THREADS)
LAYOUT = Layout("Fences", "store, fence and load", "order", {"relaxed": "no fence, so the loop's own cost"})
register(fence, LAYOUT, cpu=f"{__name__}.cpu:CpuFence")
