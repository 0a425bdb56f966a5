"""What the back ends for vLLM and SGLang share: a request's grammar, and its place in it."""

import logging
from bisect import bisect_left
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from toksieve._defaults import SCHEMA_OPTIONS
from toksieve._errors import ArgumentError, Error, GrammarError
from toksieve._native import Compiler, Grammar, Matcher, Vocab
from toksieve._requests import server_limits, server_options

log = logging.getLogger("toksieve")

# The servers' tags were written for XGrammar, whose free text takes control tokens.
_DEFAULTS = {**SCHEMA_OPTIONS, "allow_control_tokens": True}
# These can hold free text, and can name control tokens.
_FREE_FORM_KINDS = ("structural_tag", "gbnf_or_lark")
# When reasoning must be ended, the answer gets this share of the spare tokens, up to the cap.
_ANSWER_SHARE, _ANSWER_CAP = 4, 256
_MAX_ROLLBACK = 64  # deeper than servers draft


def keep_control_tokens(sampling_params: Any) -> None:
    """Leaves the control tokens that a grammar matched in the reply's text, for its parser."""
    sampling_params.skip_special_tokens = False
    sampling_params.spaces_between_special_tokens = False


def start_matcher(
    grammar: Grammar, budget: int | None, stop_ids: Collection[int], max_rollback: int
) -> Matcher:
    """A budget that cannot be promised is dropped and logged. The server then reports a reply that
    it cuts off as "length"."""
    if budget:
        try:
            return Matcher(grammar, max_rollback=max_rollback, max_tokens=budget, stop_ids=stop_ids)
        except Error as error:
            log.warning("toksieve: a reply may be cut off after its %d tokens: %s", budget, error)
    return Matcher(grammar, max_rollback=max_rollback, stop_ids=stop_ids)


class ServerCompiler:
    """Compiles with a server's defaults, its flags, and the operator's settings over both."""

    def __init__(self, vocab: Vocab, cache_bytes: int | None = None, **flags: Any) -> None:
        self.vocab = vocab
        self._compiler = Compiler(vocab, cache_bytes=cache_bytes)
        settings = server_options()
        self.closes_in_time = settings.pop("close_in_time", True)
        self._options: dict[str, Any] = _DEFAULTS | flags | settings
        try:
            self._compiler.compile("json_schema", "true", **self._options)
        except (Error, TypeError) as error:
            raise ArgumentError(f"TOKSIEVE_OPTIONS: {error}") from error
        self._options |= server_limits()

    def compile(self, kind: str, source: Any, **options: Any) -> Grammar:
        """`kind` is a `Compiler`'s, "gbnf_or_lark" or "dot_all_regex". It releases the GIL."""
        options = self._options | options
        if kind == "gbnf_or_lark":
            grammar = self._gbnf_or_lark(source, options)
        elif kind == "dot_all_regex":
            grammar = self._dot_all_regex(source, options)
        else:
            grammar = self._closed_or_open(kind, source, options)
        if grammar.drops:
            log.warning("toksieve: a grammar leaves out %s", "; ".join(grammar.drops))
        if self.closes_in_time:
            # Otherwise the first matcher would price the grammar, and hold the GIL meanwhile.
            with suppress(Error):
                _ = grammar.min_tokens
        return grammar

    def _closed_or_open(self, kind: Any, source: Any, options: dict[str, Any]) -> Grammar:
        """Closed objects are only a default, so they yield if the schema needs other keys."""
        try:
            return self._compiler.compile(kind, source, **options)
        except GrammarError as error:
            if error.status != "unsatisfiable" or options.get("closed") != "unless_bare":
                raise
        options = options | {"closed": False}
        return self._compiler.compile(kind, source, **options)

    def _dot_all_regex(self, pattern: str, options: dict[str, Any]) -> Grammar:
        """As in XGrammar, a dot takes line ends."""
        try:
            return self._compiler.compile("regex", f"(?s){pattern}", **options)
        except GrammarError as error:
            if error.status == "limit":
                raise
            self._compiler.compile("regex", pattern, **options)  # for the client's own columns
            raise

    def _gbnf_or_lark(self, text: str, options: dict[str, Any]) -> Grammar:
        try:
            return self._closed_or_open("gbnf", text, options)
        except GrammarError as gbnf_error:
            try:
                return self._closed_or_open("lark", text, options)
            except GrammarError as error:
                raise GrammarError(f"as GBNF: {gbnf_error}; as Lark: {error}") from error


def is_free_form(kind: str) -> bool:
    return kind in _FREE_FORM_KINDS


def allow_only(mask: Any, token: int) -> None:
    """`mask` is a row of a NumPy array, as everywhere in this file."""
    mask[:] = 0
    mask.view("uint32")[token // 32] = 1 << token % 32


class Answer:
    """One request's place in its grammar, which starts after any reasoning.

    No method raises, since that would stop the whole server. After a fault the mask allows only
    EOS and `accept` refuses it, at which the server fails that request alone.
    """

    def __init__(self, grammar: Grammar, kind: str) -> None:
        self.grammar, self.kind, self._width = grammar, kind, grammar.vocab.width
        self.room: int | None = None
        """The tokens that the whole reply may have, its reasoning included."""
        self.stop_ids: Collection[int] = ()
        self.fault: Error | None = None
        self._budget: int | None = None
        self._has_extra_token = False  # see _let_prose_run_out
        self._tokens: list[int] = []
        self._matcher: Matcher | None = None  # made at first use, when its budget is known

    def set_limits(self, room: int | None, stop_ids: Collection[int]) -> None:
        # One token is no reply: it is a probe, or the prefill half of a request.
        self.room = self._budget = room if room and room > 1 else None
        self.stop_ids = [token for token in stop_ids if 0 <= token < self._width]
        self._matcher = None

    def begin_after(self, spent: int) -> None:
        """Says how many tokens of the reply come before the answer, unless that has begun."""
        if self.room and not self._tokens and (budget := self.room - spent) != self._budget:
            self._budget, self._matcher = budget if budget > 0 else None, None

    def restarted(self) -> "Answer":
        answer = Answer(self.grammar, self.kind)
        answer.set_limits(self.room, self.stop_ids)
        return answer

    @property
    def terminated(self) -> bool:
        return self._matcher is not None and self._matcher.terminated

    def _start(self, budget: int | None) -> Matcher:
        self._matcher = start_matcher(self.grammar, budget, self.stop_ids, _MAX_ROLLBACK)
        return self._matcher

    def fill(self, mask: Any) -> None:
        try:
            (self._matcher or self._start(self._budget)).fill(mask)
        except Error as error:
            self._fail(error)
            allow_only(mask, self.grammar.vocab.eos_ids[0])

    def accept(self, token: int) -> bool:
        """After the end of the text, every token is refused."""
        if self.fault or not 0 <= token < self._width:
            return False
        try:
            matcher = self._matcher or self._start(self._budget)
            is_last_but_one = len(self._tokens) + 2 == self._budget
            was_in_prose = is_last_but_one and is_free_form(self.kind) and matcher.is_complete
            if matcher.terminated or not matcher.accept(token):
                return False
            self._tokens.append(token)
            if was_in_prose and matcher.is_complete and not matcher.terminated:
                self._let_prose_run_out()
        except Error as error:
            self._fail(error)
            return False
        return True

    def _let_prose_run_out(self) -> None:
        """The budget would now force EOS, and the client could not tell that free text was cut
        off. With one more token the text stays valid, and the server reports "length"."""
        matcher = self._replay(len(self._tokens) + 2)
        # Whitespace that no letter may follow is no free text: it comes after a call.
        is_space = self.grammar.vocab.piece(self._tokens[-1]).isspace()
        self._has_extra_token = not is_space or matcher.copy().accept_text("a")
        if not self._has_extra_token:
            self._replay(self._budget)

    def _replay(self, budget: int | None) -> Matcher:
        matcher = self._start(budget)
        for token in self._tokens:
            matcher.accept(token)
        return matcher

    def accept_prefix(self, tokens: Sequence[int]) -> int:
        """How many of the tokens it took."""
        for count, token in enumerate(tokens):
            if not self.accept(token):
                return count
        return len(tokens)

    def rollback(self, count: int) -> None:
        if not count or not self._matcher:
            return
        del self._tokens[-count:]
        self.fault = None
        # The extra token was for a draft's prose. Whatever comes instead must end in time.
        loses_extra_token = self._has_extra_token and len(self._tokens) + 1 < (self._budget or 0)
        if not loses_extra_token:
            with suppress(ArgumentError):  # further back than the matcher remembers
                self._matcher.rollback(count)
                return
        self._has_extra_token = False
        try:
            self._replay(self._budget)
        except Error as error:
            self._fail(error)

    def forced_tokens(self, limit: int) -> list[int]:
        with suppress(Error):
            return (self._matcher or self._start(self._budget)).forced_tokens(limit)
        return []

    def _fail(self, error: Error) -> None:
        log.error("toksieve: a reply cannot go on: %s", error)
        self.fault = error


class ReasoningLimit:
    """Makes the reasoning end while the answer still fits, and with an answer if one is needed."""

    def __init__(self, answer: Answer, end: Sequence[int], openers: Sequence[Sequence[int]]):
        """The tokens `end` close the reasoning. Each of `openers`, such as a tool call's marker,
        closes it too, and is the answer's start."""
        self._end, self._banned = end, list[int]()
        self._forced_from: int | None = None
        if not answer.room or not end:
            return
        with suppress(Error):
            room, shortest = answer.room, answer.grammar.min_tokens
            if shortest + len(end) > room:
                return
            needs = (_least_budget(answer.grammar, opener, room) for opener in openers)
            needed = max([shortest, *(need for need in needs if need <= room)])
            spare = max(0, room - len(end) - needed)
            self._forced_from = spare - min(spare // _ANSWER_SHARE, _ANSWER_CAP)
            self._banned = [token for token in answer.stop_ids if shortest > 1 and token not in end]

    def narrow(self, mask: Any, position: int) -> None:
        """For the reply's token at `position`, which is inside the reasoning."""
        if self._forced_from is None:
            return
        if position < self._forced_from:
            words = mask.view("uint32")
            for token in self._banned:
                words[token // 32] &= 0xFFFFFFFF ^ 1 << token % 32
        elif position - self._forced_from < len(self._end):
            allow_only(mask, self._end[position - self._forced_from])


def _least_budget(grammar: Grammar, start: Sequence[int], most: int) -> int:
    """For a text with this start. More than `most` if there is none."""

    def fits(budget: int) -> bool:
        return all(map(Matcher(grammar, max_rollback=0, max_tokens=budget).accept, start))

    least = grammar.min_tokens
    return least + bisect_left(range(least, most + 1), True, key=fits)
