"""What batches, beam searches and compilers return. A batch's lists are made when first read."""

import math
import struct
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from toksieve._errors import Error

_LOGPROB = struct.Struct("if")
_T = TypeVar("_T")


class _lazy_property(Generic[_T]):
    """functools.cached_property, without the lock that Python 3.11 shares between all instances,
    which the child of a fork could inherit held."""

    def __init__(self, make: Callable[[Any], _T]) -> None:
        self._make, self.__doc__ = make, make.__doc__

    def __get__(self, results: object, owner: type | None = None) -> _T:
        if results is None:
            return self  # type: ignore[return-value]
        value = vars(results)[self._make.__name__] = self._make(results)
        return value


class Beam(NamedTuple):
    """One text of a beam search. A finished beam's tokens end in EOS."""

    tokens: list[int]
    logprob: float
    score: float
    """The log-probability with the length penalty."""


class CompilerStats(NamedTuple):
    """Each request is a hit, a join or a miss. The last three fields describe this moment."""

    hits: int
    joins: int
    """Requests that shared a pending compilation."""
    misses: int
    failures: int
    evictions: int
    pending: int
    grammars: int
    bytes: int


class RowResults:
    """How each row of a batch call fared. A row's fault is returned here, not raised."""

    def __init__(self, errors: dict[int, Error], counts: bytearray, finished: bytearray) -> None:
        self.errors = errors
        """The rows that failed, by index."""
        self._counts, self._finished = counts, finished

    def check(self) -> None:
        """Raise the error of the first row that failed, if any did."""
        for error in self.errors.values():
            raise error

    @_lazy_property
    def counts(self) -> list[int]:
        """How many tokens each row committed, even if it then failed."""
        return memoryview(self._counts).cast("I").tolist()

    @_lazy_property
    def finished(self) -> list[bool]:
        """Whether each row has had its EOS."""
        return list(map(bool, self._finished))


class StepResults(RowResults):
    """The tokens of a step. Each list has a list for each row, with an entry for each token."""

    def __init__(
        self,
        errors: dict[int, Error],
        counts: bytearray,
        finished: bytearray,
        tokens: bytearray,
        positions: bytearray,
        logprobs: bytearray,
        top_logprobs: bytearray,
    ) -> None:
        super().__init__(errors, counts, finished)
        self.padded_tokens = memoryview(tokens).cast("i")
        """A flat int32 buffer with max_drafts + 1 entries a row: its tokens, then pad_id."""
        self._positions, self._logprobs, self._top_logprobs = positions, logprobs, top_logprobs

    @_lazy_property
    def _spans(self) -> list[slice]:
        room = len(self.padded_tokens) // max(len(self.counts), 1)
        return [slice(row * room, row * room + count) for row, count in enumerate(self.counts)]

    @_lazy_property
    def tokens(self) -> list[list[int]]:
        """The drafts that passed and one token more. Empty for a row that got none."""
        flat = self.padded_tokens.tolist()
        return [flat[span] for span in self._spans]

    @_lazy_property
    def positions(self) -> list[list[int]]:
        """Where each token was drawn: at 0, or at i + 1 if after draft i."""
        flat = memoryview(self._positions).cast("i").tolist()
        return [flat[span] for span in self._spans]

    @_lazy_property
    def logprobs(self) -> list[list[float | None]]:
        """Each token's log-probability, or None if its sampler's `logprobs` is off."""
        flat = [None if math.isnan(x) else x for x in memoryview(self._logprobs).cast("f")]
        return [flat[span] for span in self._spans]

    @_lazy_property
    def top_logprobs(self) -> list[list[tuple[tuple[int, float], ...]]]:
        """The likeliest tokens at each draw, as Sampler.top_logprobs gives them."""
        size = len(self._top_logprobs) // max(len(self.padded_tokens), 1)

        def at(slot: int) -> tuple[tuple[int, float], ...]:
            pairs = _LOGPROB.iter_unpack(self._top_logprobs[slot * size : (slot + 1) * size])
            return tuple((token, logprob) for token, logprob in pairs if token >= 0)

        return [[at(slot) for slot in range(span.start, span.stop)] for span in self._spans]
