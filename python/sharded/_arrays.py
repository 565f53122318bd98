"""The kinds of dense array that go in and come out: NumPy's, CuPy's and PyTorch's."""

import contextlib
import dataclasses
import functools
import sys
import threading
from types import ModuleType
from typing import Any, ClassVar, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = Any
"""A dense array of any library. CuPy and PyTorch are optional, so their types cannot be named."""
DType: TypeAlias = np.dtype[Any]

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)


def real_type(dtype: npt.DTypeLike, name: str) -> DType:
    """The type in which we compute with values of that type."""
    given = np.dtype(dtype)
    if given.kind == "f":
        return FLOAT32 if given.itemsize <= FLOAT32.itemsize else FLOAT64
    if given.kind in "biu":
        return FLOAT64
    raise TypeError(f"{name} has the dtype {given}; sharded takes real numbers only")


def wider(first: DType, second: DType) -> DType:
    return first if first == second else FLOAT64


def to_numpy(array: Array) -> npt.NDArray[Any]:
    return kind_of(array).to_numpy(array)


@dataclasses.dataclass(frozen=True)
class Kind:
    """NumPy's arrays, and what NumPy can convert. The other kinds override this."""

    gpu: int | None = None

    def dtype_of(self, array: Array) -> DType:
        return self.to_numpy(array).dtype

    def to_numpy(self, array: Array) -> npt.NDArray[Any]:
        if np.ma.is_masked(array):
            raise TypeError("an array has masked elements; fill them first")
        return np.asarray(array)

    def take(self, array: Array, dtype: DType | None = None) -> Array:
        """Any array as a packed one of this kind, with no copy if it is one."""
        packed = np.asarray(to_numpy(array), dtype, order="C")
        return packed if packed.flags.aligned else packed.copy()

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        return np.empty(shape, dtype)

    def copy(self, array: Array) -> Array:
        return array.copy()

    def nonzero(self, array: Array) -> tuple[Array, ...]:
        return tuple(array.nonzero())

    def export(self, array: Array) -> object:
        """What the extension module takes for a packed array."""
        return array

    def device_scope(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def stream(self) -> int:
        """The current `cudaStream_t`."""
        return 0

    def keep(self, arrays: tuple[Array, ...]) -> None:
        """Keeps their memory from reuse until the work now on the current stream has finished."""


NUMPY = Kind()


@dataclasses.dataclass(frozen=True)
class Namespace(Kind):
    """Any other library of the array API. Its arrays pass through the host."""

    module: ModuleType = np

    def take(self, array: Array, dtype: DType | None = None) -> Array:
        return self.module.asarray(NUMPY.take(array, dtype))


class _ArraysInUse:
    """CuPy gives freed memory back to the stream that allocated it, which may not be the one that
    still reads it. So its arrays are referred to here until an event after their last use."""

    # Past both, a call waits for the oldest, so that a long loop cannot fill the GPU.
    MOST_BYTES = 1 << 30
    LEAST_COUNT = 4

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._uses: dict[tuple[int, int], tuple[Any, Any]] = {}  # From the oldest.
        self._bytes = 0

    def add(self, arrays: tuple[Array, ...], stream: Any) -> None:
        with self._lock:
            while self._uses:
                key, (event, memory) = next(iter(self._uses.items()))
                if self._bytes > self.MOST_BYTES and len(self._uses) > self.LEAST_COUNT:
                    event.synchronize()
                if not event.done:
                    break
                del self._uses[key]
                self._bytes -= memory.size
            event = sys.modules["cupy"].cuda.Event(disable_timing=True)
            event.record(stream)
            for array in arrays:
                memory = array.data.mem
                key = (id(memory), stream.ptr)
                if self._uses.pop(key, None) is None:
                    self._bytes += memory.size
                self._uses[key] = (event, memory)


@dataclasses.dataclass(frozen=True)
class CuPy(Kind):
    _in_use: ClassVar[_ArraysInUse] = _ArraysInUse()

    @functools.cached_property
    def cupy(self) -> ModuleType:
        return sys.modules["cupy"]

    def dtype_of(self, array: Array) -> DType:
        dtype: DType = array.dtype
        return dtype

    def to_numpy(self, array: Array) -> npt.NDArray[Any]:
        return np.asarray(array.get())

    def take(self, array: Array, dtype: DType | None = None) -> Array:
        if kind_of(array) != self:
            array = NUMPY.take(array, dtype)
        elif array.flags.c_contiguous and (dtype is None or array.dtype == dtype):
            return array
        with self.device_scope():
            return self.cupy.asarray(array, dtype, order="C")

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        with self.device_scope():
            return self.cupy.empty(shape, dtype)

    def export(self, array: Array) -> object:
        return array.__dlpack__(stream=-1)

    def device_scope(self) -> contextlib.AbstractContextManager[object]:
        scope: contextlib.AbstractContextManager[object] = self.cupy.cuda.Device(self.gpu)
        return scope

    def stream(self) -> int:
        return int(self.cupy.cuda.get_current_stream().ptr)

    def keep(self, arrays: tuple[Array, ...]) -> None:
        stream = self.cupy.cuda.get_current_stream()
        if arrays and not stream.is_capturing():
            self._in_use.add(arrays, stream)


@dataclasses.dataclass(frozen=True)
class Torch(Kind):
    device: str = "cpu"

    @functools.cached_property
    def torch(self) -> ModuleType:
        return sys.modules["torch"]

    def dtype_of(self, array: Array) -> DType:
        if array.is_complex():
            return np.dtype(np.complex128)
        if array.is_floating_point():
            return FLOAT64 if array.dtype == self.torch.float64 else FLOAT32
        same: DType = np.dtype(str(array.dtype).removeprefix("torch."))
        return same

    def to_numpy(self, array: Array) -> npt.NDArray[Any]:
        return np.asarray(self._cast(array, self.dtype_of(array)).numpy(force=True))

    def take(self, array: Array, dtype: DType | None = None) -> Array:
        if kind_of(array) != self:
            host = np.require(NUMPY.take(array, dtype), requirements="W")
            return self.torch.from_numpy(host).to(self.device)
        return self._cast(array.detach(), dtype).resolve_neg().contiguous()

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        return self.torch.empty(shape, dtype=self._type(dtype), device=self.device)

    def copy(self, array: Array) -> Array:
        return array.clone()

    def nonzero(self, array: Array) -> tuple[Array, ...]:
        return tuple(array.nonzero(as_tuple=True))

    def export(self, array: Array) -> object:
        return self.torch.utils.dlpack.to_dlpack(array)

    def device_scope(self) -> contextlib.AbstractContextManager[object]:
        if self.gpu is None:
            return super().device_scope()
        scope: contextlib.AbstractContextManager[object] = self.torch.cuda.device(self.gpu)
        return scope

    def stream(self) -> int:
        return int(self.torch.cuda.current_stream().cuda_stream)

    def keep(self, arrays: tuple[Array, ...]) -> None:
        stream = self.torch.cuda.current_stream()
        for array in arrays:
            array.record_stream(stream)

    def _type(self, dtype: DType) -> object:
        return getattr(self.torch, dtype.name)

    def _cast(self, array: Array, dtype: DType | None) -> Array:
        return array if dtype is None else array.to(self._type(dtype))


cupy_kind = functools.cache(CuPy)


@functools.cache
def torch_kind(device: Any) -> Torch:
    return Torch(device.index if device.type == "cuda" else None, str(device))


def is_instance(value: object, module: str, name: str) -> bool:
    """It imports nothing, since no value can be of a module that has not been imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def kind_of(array: Array) -> Kind:
    if isinstance(array, np.ndarray | np.generic):
        return NUMPY
    if is_instance(array, "cupy", "ndarray"):
        return cupy_kind(array.device.id)
    if is_instance(array, "torch", "Tensor"):
        return torch_kind(array.device)
    if hasattr(array, "__array_namespace__"):
        return Namespace(module=array.__array_namespace__())
    return NUMPY


def refuse_gradient(array: Array, name: str) -> None:
    """Autograd would take the result for a constant."""
    if getattr(array, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
        raise ValueError(f"{name} requires a gradient; use sharded.torch, or detach it")


def value_type(array: Array, name: str) -> DType:
    return real_type(kind_of(array).dtype_of(array), name)
