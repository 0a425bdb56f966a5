"""The back end inside SGLang's own code for batches, drafts and reasoning, without a model."""

import json

import pytest
import torch
from engine_cases import MODEL, OTHER_MODEL
from sglang.srt.constrained.base_grammar_backend import InvalidGrammarObject, create_grammar_backend
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_context
from sglang.srt.sampling.grammar_mask import build_grammar_mask, traverse_tree
from transformers import AutoTokenizer

import toksieve as ts
from toksieve.sglang import _GrammarBackend

EOS, WIDTH = 256, 300
VOCAB = ts.Vocab([bytes([byte]) for byte in range(256)] + [b""], [EOS], width=WIDTH)
FREE = list(range(WIDTH))


def compiled(kind, source, backend=None, reasoning=False):
    backend = backend or _GrammarBackend(VOCAB)
    return backend.get_cached_or_future_value((kind, source), reasoning)[0].result()


def allowed(grammars, width=WIDTH):
    logits = torch.zeros(len(grammars), width, dtype=torch.bfloat16)
    build_grammar_mask(grammars, vocab_size=width, device="cpu").apply(logits)
    return [row.isfinite().nonzero().flatten().tolist() for row in logits]


def matches(grammar, text):
    return grammar.copy().try_accept_tokens([*text.encode(), EOS])


def backend_for(model=MODEL, **flags):
    load_plugins()
    tokenizer = AutoTokenizer.from_pretrained(model)
    with get_context().override_server_args(grammar_backend="toksieve", **flags) as arguments:
        return create_grammar_backend(arguments, tokenizer, 49152, {2}), tokenizer


def test_a_batch_with_free_and_finished_rows():
    first, second, third, done = (compiled("regex", text) for text in ("ab", "c?", "[de]", ""))
    first.accept_token(97)
    done.accept_token(EOS)
    expected = [[98], [99, EOS], FREE, FREE, [100, 101], [97]]
    assert allowed([first, second, None, done, third, first.copy()]) == expected


def test_a_tree_of_drafts_leaves_the_grammar_where_it_was():
    grammar = compiled("regex", "ab|cd")
    drafts, children, siblings = [0, 97, 120, 99, 98], [1, 4, -1, -1, -1], [-1, 2, 3, -1, -1]
    masks = grammar.allocate_vocab_mask(WIDTH, len(drafts), "cpu")
    traverse_tree(*map(torch.tensor, (children, siblings, drafts)), grammar, masks, WIDTH)
    logits = torch.zeros(len(drafts), WIDTH)
    grammar.apply_vocab_mask(logits, masks)
    rows = [row.isfinite().nonzero().flatten().tolist() for row in logits]
    assert rows == [[97, 99], [98], FREE, [100], [EOS]] and allowed([grammar]) == [[97, 99]]


def test_refused_tokens_change_nothing():
    grammar = compiled("regex", "ab")
    for token in (98, -1, 10**6):
        with pytest.raises(ValueError, match="toksieve"):
            grammar.accept_token(token)
    assert not grammar.try_accept_tokens([97, 97])
    assert not grammar.try_accept_tokens([97, 98, EOS, 97])
    assert allowed([grammar]) == [[97]] and grammar.current_token is None


def test_a_mask_that_fails_aborts_its_request_alone():
    backend = _GrammarBackend(ts.Vocab([b"", b"a", b"c"], [0]))
    stuck, fine = compiled("regex", "ab|c", backend), compiled("regex", "c", backend)
    stuck.accept_token(1)
    assert allowed([stuck, fine], 3) == [[0], [2]]
    with pytest.raises(ValueError, match="no token"):
        stuck.accept_token(0)
    stuck.rollback(1)
    stuck.accept_token(2)


def test_sglangs_own_spellings():
    assert matches(compiled("json", "$$ANY$$"), "[1, {}]")
    for grammar in ('root ::= "a"+', 'start: "a"+'):
        assert matches(compiled("ebnf", grammar), "aa")
    call = {"begin": "<f>", "end": "</f>"}
    for tag in (
        {"structures": [call | {"schema": None}], "triggers": ["<f"], "at_least_one": True},
        {"format": call | {"type": "tag", "content": {"type": "json_schema", "json_schema": None}}},
    ):
        grammar = compiled("structural_tag", json.dumps(tag))
        assert matches(grammar, '<f>{"a": 1}</f>') and not matches(grammar, "prose")


@pytest.mark.parametrize(
    ("kind", "source", "cause"),
    [
        ("json", '{"type": "text"}', "/type"),
        ("regex", "(", "column 1"),
        ("ebnf", "root ::= x", "as GBNF"),
        ("structural_tag", "{", "line 1"),
    ],
)
def test_a_bad_grammar_is_an_invalid_object(kind, source, cause):
    grammar = compiled(kind, source)
    assert isinstance(grammar, InvalidGrammarObject) and cause in grammar.error_message


def test_the_grammar_waits_for_the_end_of_thinking():
    backend, tokenizer = backend_for(reasoning_parser="deepseek-r1")
    assert isinstance(backend, ReasonerGrammarBackend)
    thinker, plain = (
        compiled("regex", "7", backend, True),
        compiled("regex", "7", backend.grammar_backend),
    )
    seven = tokenizer.encode("7")
    assert [len(row) for row in allowed([plain, thinker], 49152)] == [1, 49152]
    for token in tokenizer.encode("Hm") + tokenizer.encode("</think>"):
        thinker.accept_token(token)
    assert allowed([plain, thinker], 49152) == allowed([thinker, plain], 49152) == [seven, seven]


def test_the_servers_whitespace_flags():
    for flags, expected in [
        ({}, [True, True, True]),
        ({"constrained_json_max_whitespace_cnt": 1}, [True, True, False]),
        ({"constrained_json_disable_any_whitespace": True}, [False, True, False]),
    ]:
        backend, tokenizer = backend_for(**flags)
        grammar = compiled("json", '{"type": "array"}', backend)
        texts = map(tokenizer.encode, ("[1,2]", "[1, 2]", "[1,  2]"))
        assert [grammar.copy().try_accept_tokens(tokens) for tokens in texts] == expected
    with pytest.raises(ts.ArgumentError, match="whitespace-pattern"):
        backend_for(constrained_json_whitespace_pattern=" ?")


def test_another_models_tokenizer_stops_the_start():
    with pytest.raises(ts.TokenizerError, match="does not match"):
        backend_for(OTHER_MODEL)


def test_the_cache_is_charged_for_a_large_grammar():
    backend = _GrammarBackend(VOCAB)
    key = ("regex", "[ab]*a[ab]{14}")
    backend.set_cache(key, compiled(*key, backend))
    assert backend.cache_size_bytes > backend.NOMINAL_GRAMMAR_BYTES + 2**15 * 4


def test_the_operators_limits_hold(monkeypatch):
    monkeypatch.setenv("TOKSIEVE_LIMITS", '{"max_states": 50}')
    refusal = compiled("regex", "[ab]*a[ab]{8}", backend_for()[0])
    assert "max_states (50)" in refusal.error_message
