"""Where matrices live, and what every call on them does: lock, and order the caller's stream."""

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Literal, TypeVar

from sharded import _core
from sharded._arrays import NUMPY, Array, Kind

Backend = Literal["auto", "cuda", "cpu", "sim"]
_Result = TypeVar("_Result")

_groups: weakref.WeakSet["Group"] = weakref.WeakSet()
_defaults: dict[int | None, "Group"] = {}


class Group:
    """The places that matrices are spread over: parts of a GPU, or of the CPU's cores.

    A place holds a block of each matrix's rows, and runs the work on them. Calls on one group run
    one at a time. Give each thread a group of its own to run them concurrently.

    Parameters
    ----------
    backend
        "cuda", "cpu", or "sim" for the simulator. "auto" is `SHARDED_BACKEND` if that is set, and
        otherwise a GPU if there is one.
    places
        The number of places. By default it is `SHARDED_PLACES`, or else one per locality domain of
        the GPU or per NUMA node. No result depends on it.
    device
        The index of the GPU. By default it is the first.
    threads
        The number of threads of the "cpu" backend. By default OpenMP chooses it.
    """

    def __init__(
        self,
        backend: Backend = "auto",
        places: int | None = None,
        device: int | None = None,
        threads: int | None = None,
    ) -> None:
        chosen = backend_for(backend, device)
        if places is None and (text := os.environ.get("SHARDED_PLACES")):
            if not text.isdecimal():
                raise ValueError(f"SHARDED_PLACES is {text!r}; set it to a whole number")
            places = int(text)
        if places is not None and places < 1:
            raise ValueError(f"a group needs at least one place, not {places}")
        if threads is not None and (threads < 1 or chosen != "cpu"):
            raise ValueError(f"threads is {threads}; it must be positive, and needs backend='cpu'")
        if chosen == "cuda":
            device = device or 0
            self._core = _core.Group.gpu(device, places)
        elif device is not None:
            raise ValueError(f"a device needs the backend 'cuda', and the backend is {chosen!r}")
        elif chosen == "cpu":
            self._core = _core.Group.cpu(places, threads)
        else:
            self._core = _core.Group.simulated(places or 2)
        self._backend = chosen
        self._device = device
        self._lock = threading.RLock()
        self._lost_because = ""
        _groups.add(self)

    @property
    def backend(self) -> str:
        """One of "cuda", "cpu" and "sim"."""
        return self._backend

    @property
    def places(self) -> int:
        """The number of places."""
        return self._core.places

    @property
    def device(self) -> int | None:
        """The index of its GPU, or None if it is not on one."""
        return self._device

    @property
    def memory_bytes(self) -> int:
        """The bytes that its matrices, product plans and multigrid hierarchies hold now."""
        return self._run(NUMPY, lambda: self._core.memory_bytes)

    def synchronize(self) -> None:
        """Waits until all its work has finished."""
        self._run(NUMPY, self._core.check)

    def __repr__(self) -> str:
        on = "" if self._device is None else f", device={self._device}"
        return f"sharded.Group(backend={self._backend!r}, places={self.places}{on})"

    def _kind_for(self, kind: Kind) -> Kind:
        """That in which the places get arrays of this kind: as they are, or on the host."""
        return kind if kind.gpu is not None and kind.gpu == self._device else NUMPY

    def _run(
        self,
        kind: Kind,
        function: Callable[..., _Result],
        *arrays: Array,
        out: tuple[Array, ...] = (),
    ) -> _Result:
        """Calls `function(*arrays, *out)` as the next work on the caller's stream. The arrays are
        packed and of that kind, and those in `out` are new."""
        with self._lock:
            if self._lost_because:
                raise RuntimeError(self._lost_because)
            if kind.gpu is None:
                return function(*arrays, *out)
            with kind.device_scope():
                stream = kind.stream()
                self._core.fork_from(stream)
                try:
                    return function(*map(kind.export, arrays + out))
                finally:
                    self._core.join_into(stream)
                    kind.keep(arrays)


def backend_for(wanted: str, device: int | None) -> str:
    name = "the backend"
    if wanted == "auto" and device is None:
        name, wanted = "SHARDED_BACKEND", os.environ.get("SHARDED_BACKEND") or "auto"
    if wanted == "auto":
        return "cuda" if device is not None or _core.device_count() != 0 else "cpu"
    if wanted not in ("cuda", "cpu", "sim"):
        raise ValueError(f"{name} is {wanted!r}; use 'auto', 'cuda', 'cpu' or 'sim'")
    return wanted


def default_group(device: int | None = None) -> Group:
    """The group that is used when none is given. It is made on first use.

    A matrix that comes from a GPU gets the default group of that `device`, if `Group()` would be on
    a GPU at all.
    """
    if None not in _defaults:
        _defaults.setdefault(None, Group())
    usual = _defaults[None]
    if device is None or usual.device in (None, device):
        return usual
    if device not in _defaults:
        _defaults.setdefault(device, Group(device=device))
    return _defaults[device]


def _after_fork() -> None:
    for group in list(_groups):
        if group._lock.acquire(blocking=False):
            group._lock.release()
            if group._device is None:
                continue
            group._lost_because = (
                "a GPU cannot be used after fork; start processes with 'spawn', or use "
                "Group(backend='cpu')"
            )
        else:
            group._lock = threading.RLock()
            group._lost_because = "another thread was using this group at fork; make a new one"
            if group._device is None and _defaults.get(None) is group:
                del _defaults[None]
        group._core.abandon()


def _before_exit() -> None:
    # The interpreter would kill a daemon thread inside the library, and so abort the process.
    # Those end their calls now, and then never get a lock again.
    _core.begin_exit()
    for group in list(_groups):
        if not group._lock.acquire(timeout=10):
            print("sharded: a thread is still in a call at exit", file=sys.stderr)


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_before_exit)
