"""Allocating and copying Kokkos Views."""

from atomics.backends.kokkos import KokkosBackend
from atomics.backends.workload import Workload
from atomics.errors import WrongResult
from atomics.model import Code, Params
from atomics.toolchain.shipped import kernel_file


class KokkosView(Workload):
    @staticmethod
    def program_files(op: str) -> dict[str, str]:
        return {"views.hpp": kernel_file("views.hpp").read_text()}

    @classmethod
    def unsupported(cls, backend: KokkosBackend, params: Params) -> str | None:
        is_misplaced = params["action"] == "cuda_malloc" and params["space"] != "cuda"
        return "cudaMalloc belongs to the cuda space" if is_misplaced else None

    def __init__(self, backend: KokkosBackend, params: Params) -> None:
        self._code = backend.build(params).tagged(f"action_{params['action']}", str(params["space"]))
        self._program = backend.open(params)
        self._program.send("view", str(params["action"]), int(params["bytes"] or 0))

    def run(self, work: int) -> float:
        self._program.send("time", work)
        nanoseconds, self._mistakes = self._program.receive(2).tolist()
        return float(nanoseconds) * 1e-9

    def verify(self, work: int) -> None:
        if self._mistakes:
            raise WrongResult(f"{self._mistakes} bytes or reference counts of a View were wrong")

    def code(self) -> Code:
        return self._code

    def close(self) -> None:
        self._program.close_bench()
