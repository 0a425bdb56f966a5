"""Tells an engine's generation calls apart, where it announces none.

Tokens cannot: a prompt made of an earlier prompt and its reply looks like that reply going on. So
an adapter looks for an object that the engine makes anew for each call.
"""

import sys
import weakref
from collections.abc import Iterator
from itertools import count
from types import FrameType

_numbers: dict[int, int] = {}
_counter = count(1)


def frames_of(module: str) -> Iterator[FrameType]:
    """That module's running functions in this thread, innermost first."""
    frame = sys._getframe().f_back
    while frame:
        if frame.f_globals.get("__name__") == module:
            yield frame
        frame = frame.f_back


def number_of(call: object) -> int:
    """Unlike an id, it is never given to another object. None, for an unknown call, has 0."""
    if call is None:
        return 0
    if id(call) not in _numbers:
        weakref.finalize(call, _numbers.pop, id(call))
        _numbers[id(call)] = next(_counter)
    return _numbers[id(call)]
