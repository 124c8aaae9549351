"""torch.cuda's streams and events, on HIP's, and the choice of the current device and stream."""

import ctypes
import threading
import weakref
from typing import Any

import torch

from lanewise.errors import UnsupportedError
from lanewise.rocm.pytorch import devices
from lanewise.rocm.pytorch.devices import hip

_NON_BLOCKING, _DISABLE_TIMING = 1, 2


class _Current(threading.local):
    def __init__(self) -> None:
        self.streams: dict[int, Stream] = {}


_current = _Current()


class device:
    """Makes a device current. None, or a negative number, changes nothing."""

    def __init__(self, device: Any) -> None:
        keep = device is None or (isinstance(device, int) and device < 0)
        self.idx = -1 if keep else devices.number(device)
        self._previous: list[int] = []

    def __enter__(self) -> None:
        self._previous.append(devices.current())
        set_device(self.idx)

    def __exit__(self, *_: object) -> None:
        set_device(self._previous.pop())


class device_of(device):
    def __init__(self, obj: Any) -> None:
        super().__init__(obj.get_device() if obj.is_cuda else -1)


def set_device(device: Any) -> None:
    if not isinstance(device, int) or device >= 0:
        hip("hipSetDevice", devices.number(device))


_on_device = device


def synchronize(device: Any = None) -> None:
    with _on_device(device):
        hip("hipDeviceSynchronize")


class Stream:
    """It is never destroyed, as in PyTorch: C code may have kept the handle."""

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        self.device_index = devices.number(device)
        with _on_device(self.device_index):
            self.cuda_stream: int = hip("hipStreamCreateWithPriority", _NON_BLOCKING, priority)

    @property
    def device(self) -> Any:
        return torch.device("cuda", self.device_index)

    @property
    def priority(self) -> int:
        return int(self._call("hipStreamGetPriority"))

    @property
    def _as_parameter_(self) -> Any:
        return ctypes.c_void_p(self.cuda_stream)

    def synchronize(self) -> None:
        self._call("hipStreamSynchronize")

    def query(self) -> bool:
        return not self._call("hipStreamQuery")

    def wait_event(self, event: "Event") -> None:
        self._call("hipStreamWaitEvent", event.cuda_event)

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(stream.record_event())

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def _call(self, function: str, *arguments: object) -> Any:
        with _on_device(self.device_index):
            return hip(function, self.cuda_stream, *arguments)

    def __enter__(self) -> "Stream":
        contexts = vars(self).setdefault("_contexts", [])
        contexts.append(StreamContext(self))
        contexts[-1].__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        vars(self)["_contexts"].pop().__exit__()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[int, int]:
        return self.device_index, self.cuda_stream

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={self.device} cuda_stream={self.cuda_stream:#x}>"


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, device: Any = None) -> None:
        self.device_index, self.cuda_stream = devices.number(device), stream_ptr


def default_stream(device: Any = None) -> Stream:
    return ExternalStream(0, device)


def current_stream(device: Any = None) -> Stream:
    return _current.streams.get(devices.number(device)) or default_stream(device)


def set_stream(stream: Stream | None) -> None:
    if stream is not None:
        set_device(stream.device_index)
        _current.streams[stream.device_index] = stream


class StreamContext:
    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream
        self._previous: list[tuple[Stream, Stream]] = []

    def __enter__(self) -> None:
        if self.stream is not None:
            self._previous.append((current_stream(self.stream.device_index), current_stream()))
            set_stream(self.stream)

    def __exit__(self, *_: object) -> None:
        if self.stream is not None:
            for stream in self._previous.pop():
                set_stream(stream)


class Event:
    def __init__(
        self,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> None:
        """`blocking` is a hint on how to wait, and `external` concerns graphs."""
        if interprocess:
            raise UnsupportedError("lanewise does not support IPC.")
        self.device: Any = None
        self.cuda_event: int = hip("hipEventCreateWithFlags", 0 if enable_timing else _DISABLE_TIMING)
        weakref.finalize(self, hip, "hipEventDestroy", self.cuda_event).atexit = False

    @property
    def _as_parameter_(self) -> Any:
        return ctypes.c_void_p(self.cuda_event)

    def record(self, stream: Stream | None = None) -> None:
        stream = stream or current_stream()
        with _on_device(stream.device_index):
            hip("hipEventRecord", self.cuda_event, stream.cuda_stream)
        self.device = stream.device

    def wait(self, stream: Stream | None = None) -> None:
        (stream or current_stream()).wait_event(self)

    def query(self) -> bool:
        return not hip("hipEventQuery", self.cuda_event)

    def synchronize(self) -> None:
        hip("hipEventSynchronize", self.cuda_event)

    def elapsed_time(self, end_event: "Event") -> float:
        return float(hip("hipEventElapsedTime", self.cuda_event, end_event.cuda_event))
