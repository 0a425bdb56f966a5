"""SGLang: a grammar back end. Start it with `--grammar-backend toksieve`."""

from toksieve._versions import require

require("sglang", "1.0")

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from typing import Any

import torch
from sglang.srt.constrained import base_grammar_backend as base
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.constrained.torch_ops.token_filter_torch_ops import set_token_filter_torch
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving
from sglang.srt.server_args import add_grammar_backend_choices

from toksieve._errors import ArgumentError, Error, GrammarError
from toksieve._native import Batch, Grammar, Matcher, Vocab
from toksieve._requests import server_limits
from toksieve._torch import mask_in_place, new_masks
from toksieve._transformers import server_vocab

__all__ = ["register"]

_MAX_ROLLBACK = 200  # what SGLang gives its own back end, for the deepest tree of drafts
_ANY_JSON = "$$ANY$$"


def register() -> None:
    """The entry point, which SGLang calls in each of its processes."""
    base.register_grammar_backend("toksieve", _create_backend)
    add_grammar_backend_choices(["toksieve"])


def _create_backend(
    server_args: Any, tokenizer: Any, width: int, eos_ids: Collection[int] | None
) -> Any:
    serving = get_serving()
    vocab = server_vocab(tokenizer, width, sorted(eos_ids or ()))
    backend = _GrammarBackend(vocab, _json_options(serving) | server_limits())
    # SGLang holds a grammar back while the model thinks, but only for the back ends that it ships.
    if serving.reasoning_parser:
        parser = ReasoningParser(
            model_type=serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer
        )
        if parser.detector.get_think_end_token_ids(tokenizer):
            return ReasonerGrammarBackend(
                backend, parser, tokenizer, enable_strict_thinking=serving.enable_strict_thinking
            )
    return backend


def _json_options(serving: Any) -> dict[str, Any]:
    if serving.constrained_json_whitespace_pattern:
        raise ArgumentError(
            "toksieve takes no --constrained-json-whitespace-pattern: "
            "use --constrained-json-max-whitespace-cnt"
        )
    if serving.constrained_json_disable_any_whitespace:
        return {"separators": (", ", ": ")}
    return {"max_whitespace": serving.constrained_json_max_whitespace_cnt}


class _Masks:
    """What SGLang asks of both a back end and its grammar objects."""

    @staticmethod
    def allocate_vocab_mask(vocab_size: int, batch_size: int, device: Any) -> torch.Tensor:
        # `device` is "cpu" for drafts' masks, though they too go to the GPU.
        return new_masks(batch_size, vocab_size, pinned=torch.cuda.is_available()).fill_(-1)

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: Any) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        mask_in_place(logits, vocab_mask)


class _GrammarObject(_Masks, base.BaseGrammarObject):  # type: ignore[misc]
    """One request's place in its grammar. A ValueError from `accept_token` aborts that request."""

    def __init__(self, grammar: Grammar, batch: Batch, stats: Any) -> None:
        super().__init__()
        self.grammar_stats = stats
        self._matcher, self._batch = Matcher(grammar, max_rollback=_MAX_ROLLBACK), batch
        self._fault: Error | None = None

    def copy(self) -> "_GrammarObject":
        """A new request's, at the start of the text."""
        stats = replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        return _GrammarObject(self._matcher.grammar, self._batch, stats)

    def memory_size_bytes(self) -> int:
        """What SGLang's cache is charged, with its usual guess on top for the masks to come."""
        return self._matcher.grammar.nbytes + int(base.BaseGrammarBackend.NOMINAL_GRAMMAR_BYTES)

    def is_terminated(self) -> bool:
        return self._matcher.terminated

    def accept_token(self, token: int) -> None:
        if self._matcher.terminated:
            return
        try:
            accepted = not self._fault and self._matcher.accept(token)
        except Error as error:
            raise ValueError(f"toksieve: {error}") from error
        if not accepted:
            raise ValueError(f"toksieve: {self._fault or f'the grammar forbids token {token}'}")
        self.current_token = token

    def try_accept_tokens(self, tokens: Sequence[int]) -> bool:
        trial = self._matcher.copy()
        try:
            if not all(not trial.terminated and trial.accept(token) for token in tokens):
                return False
        except Error:
            return False
        if tokens:
            self._matcher, self.current_token = trial, tokens[-1]
        return True

    def rollback(self, k: int) -> None:
        self._matcher.rollback(k)
        if k:
            self._fault = None

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        mask = vocab_mask.numpy()[idx]
        try:
            self._matcher.fill(mask)
        except Error as error:
            self._fail(mask, error)

    def fill_vocab_mask_batched(self, entries: Sequence[Any], vocab_mask: torch.Tensor) -> None:
        """One call for each run of neighbouring rows, since unlisted rows must stay as they are."""
        masks, ours = vocab_mask.numpy(), []
        for entry in entries:
            if isinstance(entry.grammar, _GrammarObject):
                ours.append(entry)
            else:
                entry.grammar.fill_vocab_mask(vocab_mask, entry.row)
        for _, group in groupby(enumerate(ours), lambda item: item[1].row - item[0]):
            run = [entry for _, entry in group]
            rows = masks[run[0].row : run[-1].row + 1]
            filled = self._batch.fill(rows, [entry.grammar._matcher for entry in run])
            for index, error in filled.errors.items():
                run[index].grammar._fail(rows[index], error)

    def _fail(self, mask: Any, error: Error) -> None:
        """Raising here would stop the server. It draws EOS, and `accept_token` raises instead."""
        self._fault = error
        eos = self._matcher.grammar.vocab.eos_ids[0]
        mask[:] = 0
        mask.view("uint32")[eos // 32] = 1 << eos % 32


class _GrammarBackend(_Masks, base.BaseGrammarBackend):  # type: ignore[misc]
    """SGLang compiles on its own threads and caches the results. `options` are `Grammar`'s."""

    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter_torch)

    def __init__(self, vocab: Vocab, options: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self._vocab, self._options, self._batch = vocab, options or {}, Batch()

    def dispatch_json(self, key_string: str) -> Any:
        return self._compile("json", Grammar.json_schema, key_string == _ANY_JSON or key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return self._compile("regex", Grammar.regex, key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return self._compile("ebnf", _gbnf_or_lark, key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._compile("structural_tag", Grammar.structural_tag, _with_schemas(key_string))

    def reset(self) -> None:
        super().reset()
        self._vocab.clear_cache()

    def _compile(self, kind: str, compile_grammar: Any, source: Any) -> Any:
        try:
            grammar = compile_grammar(self._vocab, source, **self._options)
            return _GrammarObject(grammar, self._batch, base.GrammarStats(dispatch_type=kind))
        except Error as error:
            return base.InvalidGrammarObject(f"toksieve: {error}")


def _gbnf_or_lark(vocab: Vocab, text: str, **options: Any) -> Grammar:
    """SGLang takes both in its `ebnf` field."""
    try:
        return Grammar.gbnf(vocab, text, **options)
    except GrammarError as gbnf_error:
        try:
            return Grammar.lark(vocab, text, **options)
        except GrammarError as error:
            raise GrammarError(f"as GBNF: {gbnf_error}; as Lark: {error}") from error


def _with_schemas(text: str) -> Any:
    """SGLang writes no schema for a tool that has no parameters, and means any JSON by that."""
    try:
        tag = json.loads(text, parse_float=Decimal)
        return tag if _fill_schemas(tag) else text
    except (ValueError, RecursionError):
        return text  # the compiler says where it is wrong


def _fill_schemas(node: Any, is_structure: bool = False) -> bool:
    """Whether any was missing."""
    if isinstance(node, list):
        return True in [_fill_schemas(item, is_structure) for item in node]
    if not isinstance(node, dict):
        return False
    if is_structure or node.get("type") in ("json_schema", "qwen_xml_parameter"):
        key = "schema" if is_structure else "json_schema"
        is_missing = node.get(key) is None
        if is_missing:
            node[key] = {}
        return is_missing
    return True in [_fill_schemas(value, key == "structures") for key, value in node.items()]
