"""The processes of an mpi4py communicator, over which a matrix is spread."""

import contextlib
import contextvars
import functools
import importlib
import os
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

from sharded import _core
from sharded._arrays import NUMPY, is_instance
from sharded._group import Group, backend_for

Comm: TypeAlias = Any
"""An `mpi4py.MPI.Intracomm`."""
Transport = Literal["auto", "mpi", "nccl"]

in_operator_of_one_process = contextvars.ContextVar("in_operator_of_one_process", default=False)
"""Whether a solve that knows of no other process is calling the user's operator."""


class Processes:
    """Matrices that are to meet in a call must share one, so `processes_of` keeps them."""

    def __init__(self, comm: Comm, group: Group | None, transport: Transport) -> None:
        self._comm = comm.Dup()
        machine = comm.Split_type(_mpi().COMM_TYPE_SHARED)
        cores = set().union(*machine.allgather(os.sched_getaffinity(0)))
        rank, ranks = machine.rank, machine.size
        machine.Free()
        with self.together():
            self.group = group or _group_of_process(rank, max(len(cores) // ranks, 1))
            if transport not in _core.Transport.__members__:
                raise ValueError(f"the transport is {transport!r}; use 'auto', 'mpi' or 'nccl'")
        self.core = self.group._run(
            NUMPY,
            lambda: _core.Processes(self.group._core, comm.py2f(), _core.Transport[transport]),
        )

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """For steps that make no collective call. If one rank raises, all do."""
        if in_operator_of_one_process.get():
            raise ValueError(
                "this matrix is spread over processes, and the solve that calls it is not; give "
                "the solve a matrix that was made with comm, as A or as M"
            )
        try:
            yield
        except Exception as failure:
            kind = next(each for each in type(failure).__mro__ if each in _KINDS)
            self._comm.allgather((kind, f"rank {self._comm.rank}: {failure}"))
            raise
        for kind, message in filter(None, self._comm.allgather(None)):
            raise kind(message)

    def check_same(self, own: object, name: str) -> None:
        """Raises on all ranks unless all have the same."""
        for rank, other in enumerate(given := self._comm.allgather(own)):
            if other != given[0]:
                raise ValueError(f"{name} is {given[0]} on rank 0 and {other} on rank {rank}")


_KINDS = (ValueError, TypeError, MemoryError, RuntimeError, Exception)


def together(processes: Processes | None) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if processes is None else processes.together()


def processes_of(comm: Comm, group: Group | None, transport: Transport) -> Processes:
    """Collective, the first time."""
    if not is_instance(comm, "mpi4py.MPI", "Intracomm"):
        raise TypeError(f"comm is a {type(comm).__name__}; give an intracommunicator of mpi4py")
    if not hasattr(_core, "Processes"):
        raise RuntimeError(
            "this build lacks MPI; install it with -Ccmake.define.SHARDED_ENABLE_MPI=ON"
        )
    if comm.Get_attr(_key()) is None:
        comm.Set_attr(_key(), {})
    known: dict[tuple[Group | None, Transport], Processes] = comm.Get_attr(_key())
    if (group, transport) not in known:
        made = known[group, transport] = Processes(comm, group, transport)
        known.setdefault((made.group, transport), made)
    return known[group, transport]


def _mpi() -> Any:
    return importlib.import_module("mpi4py.MPI")


@functools.cache
def _key() -> int:
    return int(_mpi().Comm.Create_keyval())


def _group_of_process(rank_on_machine: int, own_cores: int) -> Group:
    backend = backend_for("auto", None)
    if backend == "cuda":
        return Group(device=rank_on_machine % max(_core.device_count(), 1))
    # Processes that each took all the cores they may use would spend their time waiting.
    is_told = any(map(os.environ.get, ("OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES")))
    return Group(threads=own_cores if backend == "cpu" and not is_told else None)
