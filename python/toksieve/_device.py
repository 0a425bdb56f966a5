"""What the device calls need from Python: row statuses by name, and streams as numbers."""

import enum
import sys
from typing import NamedTuple


class RowStatus(enum.IntEnum):
    """What a `DeviceBatch` writes in its statuses. Those above 0 are errors."""

    EMPTY = -3
    FULL = -2
    FINISHED = -1
    RUNNING = 0
    ARGUMENT = 1
    MEMORY = 2
    LIMIT = 8
    REFUSED = 9
    DEAD_END = 10
    NO_CHOICE = 11


class GrammarInfo(NamedTuple):
    """What `DeviceBatch.load` did."""

    resident: bool  # if not, its masks come from the CPU, at one round trip a token
    bytes: int  # that the call uploaded


def stream_handle(stream: object, array: object) -> int:
    """A stream's address. With None, that of the current stream in the array's framework."""
    if stream is None:
        frameworks = {kind.__module__.partition(".")[0] for kind in type(array).__mro__}
        if "torch" in frameworks:
            device = array.device if array.is_cuda else None  # type: ignore[attr-defined]
            stream = sys.modules["torch"].cuda.current_stream(device)
        elif "cupy" in frameworks:
            stream = sys.modules["cupy"].cuda.get_current_stream()
        else:
            return 0
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise TypeError(f"stream must be a PyTorch or CuPy stream or an address, not {stream!r}")
    return handle
