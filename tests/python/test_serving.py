"""What the back ends for vLLM and SGLang share, without either server."""

import json
import sys
import types

import numpy as np
import pytest

import toksieve as ts
from toksieve._defaults import CLOSED_OBJECTS
from toksieve._draft_trees import put_first
from toksieve._hooks import wrap
from toksieve._serving import Answer, ReasoningLimit, ServerCompiler
from toksieve._vllm_plugin import register

EOS, STOP, END = 256, 257, 258
VOCAB = ts.Vocab([*(bytes([byte]) for byte in range(256)), b"", b"<stop>", b""], [EOS], [STOP])
TWO_KEYS = {"type": "object", "properties": {"a": {}, "b": {}}, "required": ["b"]}
PROSE = {"format": {"type": "any_text"}}


def takes(grammar, text):
    matcher = ts.Matcher(grammar)
    return matcher.accept_text(text) and matcher.is_complete


def answer_to(kind, source, room=None, stop_ids=(EOS,)):
    answer = Answer(ServerCompiler(VOCAB).compile(kind, source), kind)
    answer.set_limits(room, stop_ids)
    return answer


def allowed(fill):
    mask = np.full(VOCAB.mask_words, -1, np.int32)
    fill(mask)
    bits = np.unpackbits(mask.view(np.uint8), bitorder="little")
    return np.flatnonzero(bits[: VOCAB.width]).tolist()


@pytest.mark.parametrize("kind", ["json_schema", "structural_tag"])
def test_the_defaults_hold_inside_tags_too(kind):
    tag = {"format": {"type": "json_schema", "json_schema": TWO_KEYS}}
    grammar = ServerCompiler(VOCAB, **CLOSED_OBJECTS).compile(
        kind, TWO_KEYS if kind == "json_schema" else tag
    )
    assert takes(grammar, '{"b": 1, "a": 2}')
    assert not takes(grammar, '{"b": 1, "c": 2}') and not takes(grammar, f'{{"b":{" " * 60}1}}')


def test_objects_stay_open_where_the_schema_needs_that():
    compiler = ServerCompiler(VOCAB, **CLOSED_OBJECTS)
    for schema in ({"type": "object"}, TWO_KEYS | {"minProperties": 3}):
        assert takes(compiler.compile("json_schema", schema), '{"a": 1, "b": 1, "c": 2}')


def test_grammars_mean_what_they_do_in_xgrammar():
    compiler = ServerCompiler(VOCAB)
    assert takes(compiler.compile("dot_all_regex", "(?i)^a.b|c$"), "A\nb")
    with pytest.raises(ts.GrammarError, match=r"column 2\)"):
        compiler.compile("dot_all_regex", "a(")
    assert ts.Matcher(compiler.compile("structural_tag", PROSE)).accept(STOP)
    string = ts.Matcher(compiler.compile("json_schema", {"type": "string"}))
    assert string.accept(ord('"')) and not string.accept(STOP)


def test_the_operators_options_come_last(monkeypatch):
    options = {"closed": False, "max_whitespace": 0, "close_in_time": False}
    monkeypatch.setenv("TOKSIEVE_OPTIONS", json.dumps(options))
    compiler = ServerCompiler(VOCAB, max_whitespace=5, **CLOSED_OBJECTS)
    grammar = compiler.compile("json_schema", TWO_KEYS)
    assert takes(grammar, '{"b":1,"c":2}') and not takes(grammar, '{"b": 1}')
    assert not compiler.closes_in_time


@pytest.mark.parametrize(
    "text",
    ["{", '{"max_work": 1}', '{"key_order": "no"}', '{"separators": 1}', '{"close_in_time": 0}'],
)
def test_malformed_options_stop_the_start(monkeypatch, text):
    monkeypatch.setenv("TOKSIEVE_OPTIONS", text)
    with pytest.raises(ts.ArgumentError, match="TOKSIEVE_OPTIONS"):
        ServerCompiler(VOCAB)


def test_the_budget_is_what_reasoning_left():
    answer = answer_to("regex", "a*", 10)
    answer.begin_after(3)
    assert answer.accept(97)
    answer.rollback(1)  # a draft that ended the reasoning failed
    answer.begin_after(7)
    assert answer.accept_prefix(b"aaaa") == 2 and allowed(answer.fill) == [EOS]


@pytest.mark.parametrize(
    ("room", "stop_ids", "cause"), [(3, [], "after its 3 tokens"), (9, [ord("b")], "which is text")]
)
def test_a_budget_that_cannot_be_kept_is_logged(caplog, room, stop_ids, cause):
    assert answer_to("regex", "a{5,}", room, stop_ids).accept_prefix(b"a" * 20) == 20
    assert cause in caplog.text


def test_one_token_is_never_forced_to_be_the_end():
    assert allowed(answer_to("regex", "a*", 1).fill) == [97, EOS]


def test_prose_runs_into_the_limit_and_stays_whole():
    answer = answer_to("structural_tag", PROSE, 4)
    assert answer.accept_prefix(b"abc") == 3
    assert {97, EOS} <= {*allowed(answer.fill)} and not answer.accept("é".encode()[0])


def test_a_tag_that_just_closed_ends_in_time():
    tag = {"type": "tag", "begin": "<", "content": {"type": "any_text"}, "end": ">"}
    calls = {"format": {"type": "triggered_tags", "triggers": ["<"], "tags": [tag]}}
    answer = answer_to("structural_tag", calls, 4)
    assert answer.accept_prefix(b"<a>") == 3 and allowed(answer.fill) == [EOS]


@pytest.mark.parametrize(("pattern", "is_prose"), [(r"\s*", False), (r"[\sa-z]*", True)])
def test_whitespace_after_a_call_is_prose_only_if_words_may_follow(pattern, is_prose):
    elements = [{"type": "const_string", "value": "<>"}, {"type": "regex", "pattern": pattern}]
    answer = answer_to("structural_tag", {"format": {"type": "sequence", "elements": elements}}, 5)
    assert answer.accept_prefix(b"<> \n") == 4 and (allowed(answer.fill) != [EOS]) == is_prose


def test_a_draft_of_prose_leaves_no_extra_token_behind():
    tag = {"type": "tag", "begin": "<", "content": {"type": "any_text"}, "end": ">"}
    calls = {"format": {"type": "triggered_tags", "triggers": ["<"], "tags": [tag]}}
    answer = answer_to("structural_tag", calls, 4)
    assert answer.accept_prefix(b"abc") == 3
    answer.rollback(3)
    assert answer.accept_prefix(b"<a") == 2 and allowed(answer.fill) == [ord(">")]


def test_rollback_has_no_limit():
    answer = answer_to("regex", "a{200}b", 300)
    assert answer.accept_prefix(b"a" * 200) == 200
    answer.rollback(150)
    assert answer.accept_prefix(b"a" * 200) == 150


def test_a_fault_allows_only_an_end_that_is_then_refused(caplog):
    answer = answer_to("regex", "ab?", stop_ids=[ord("a")])
    assert allowed(answer.fill) == [EOS] and not answer.accept(EOS)
    assert isinstance(answer.fault, ts.DeadEndError) and "dead end" in caplog.text


def test_reasoning_leaves_the_answer_a_share_of_the_spare_tokens():
    def masks(pattern, room, positions):
        limit = ReasoningLimit(answer_to("regex", pattern, room, [EOS, STOP]), [10, END], [])
        return [allowed(lambda mask, at=at: limit.narrow(mask, at)) for at in positions]

    everything = list(range(VOCAB.width))
    no_stop = [token for token in everything if token not in (EOS, STOP)]
    # The marker takes 2 tokens and the shortest answer 4. A quarter of the other 40 is kept.
    assert masks("abc+", 46, range(29, 33)) == [no_stop, [10], [END], everything]
    assert masks("abc+", 5006, [4743, 4744]) == [no_stop, [10]]
    assert masks("a*", 46, [0]) == masks("abc+", 5, [0]) == [everything]


def test_a_path_joins_a_tree_of_drafts():
    rng = np.random.default_rng(0)

    def paths(tokens, ancestors):
        assert not np.triu(ancestors, 1).any() and ancestors[:, 0].all()
        return [tokens[row].tolist()[1:] for row in ancestors]

    for _ in range(100):
        tokens, ancestors = rng.integers(1, 4, 6), np.eye(6, dtype=bool)
        for node in range(1, 6):
            ancestors[node] |= ancestors[rng.integers(node)]
        path = rng.integers(1, 4, rng.integers(1, 6)).tolist()
        forced = [path[:length] for length in range(len(path) + 1)]
        others = [each for each in paths(tokens, ancestors) if each not in forced]
        put_first(path, tokens, ancestors)
        merged = [each for each in paths(tokens, ancestors) if each != [0]]
        assert merged[: len(forced)] == forced and len({*map(tuple, merged)}) == len(merged)
        assert all(each in others for each in merged[len(forced) :])
        assert len(merged) == 6 or all(each in merged for each in others)


def test_a_method_is_checked_and_then_wrapped_once():
    class Server:
        def add(self, number, more=0):
            return number + more

    def double(add, self, number, **named):
        return 2 * add(self, number, **named)

    wrap(Server, "add", double)
    wrap(Server, "add", double)
    assert Server().add(1, more=2) == 6
    with pytest.raises(ts.BackendError, match=r"Server\.sum, which is gone"):
        wrap(Server, "sum", double)
    with pytest.raises(ts.BackendError, match=r"\(self, text\), which now takes \(self, number"):
        wrap(Server, "add", lambda add, self, text: None)


def test_the_vllm_plug_in_does_nothing_unless_asked(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", types.ModuleType("vllm"))
    monkeypatch.setattr("toksieve._versions.version", lambda package: "0.36.0")
    for value in ("", "0"):
        monkeypatch.setenv("TOKSIEVE_VLLM", value)
        register()
    monkeypatch.setenv("TOKSIEVE_VLLM", "on please")
    with pytest.raises(ts.ArgumentError, match="must be 0 or 1"):
        register()
    monkeypatch.setenv("TOKSIEVE_VLLM", "1")
    with pytest.raises(ts.BackendError, match="a part of vLLM that has moved"):
        register()
    monkeypatch.setattr("toksieve._versions.version", lambda package: "0.35.0")
    with pytest.raises(ts.BackendError, match=r"needs vllm 0\.36"):
        register()
