"""Each limit has a setting, an error that names it, and an outcome that no cache changes."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from walks import allowed_tokens, naive_tokens, tangled_vocab

import toksieve as ts

MANUAL = Path(__file__).resolve().parents[2] / "docs/reference/limits.md"


def wrapped(depth, opening, inner, closing):
    return opening * depth + inner + closing * depth


def references(count):
    parts = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(count - 1)}
    return json.dumps({"$ref": "#/$defs/d0", "$defs": {**parts, f"d{count - 1}": {"const": 1}}})


def templates(count):
    calls = "".join(f"t{n}{{x}}: t{n + 1}{{x}}\n" for n in range(count - 1))
    return f'start: t0{{"a"}}\n{calls}t{count - 1}{{x}}: x'


def ranges(count):
    parts = [{"type": "integer", "minimum": 3 * n, "maximum": 3 * n + 1} for n in range(count)]
    return json.dumps({"anyOf": parts})


def arrays(count):
    return json.dumps({"anyOf": [{"type": "array", "maxItems": n + 1} for n in range(count)]})


def tags(depth):
    inner = '{"type":"const_string","value":"a"}'
    return '{"format":' + wrapped(depth - 2, '{"type":"optional","content":', inner, "}") + "}"


# The setting, the kind, a source that needs exactly n of it, and an n that is past the default.
EXACT = {
    "source": ("max_source_bytes", "json_schema", lambda n: "{}".ljust(n), 17 << 20),
    "JSON": ("max_nesting", "json_schema", lambda n: wrapped(n - 1, '{"items":', "{}", "}"), 5000),
    "regex groups": ("max_nesting", "regex", lambda n: wrapped(n, "(", "a", ")"), 300),
    "GBNF groups": ("max_nesting", "gbnf", lambda n: "root ::= " + wrapped(n, "(", ".", ")"), 300),
    "Lark groups": ("max_nesting", "lark", lambda n: "start: " + wrapped(n, "(", '"a"', ")"), 300),
    "formats": ("max_nesting", "structural_tag", tags, 300),
    "references": ("max_ref_depth", "json_schema", references, 150),
    "templates": ("max_ref_depth", "lark", templates, 500),
    "alternatives": ("max_alternatives", "json_schema", ranges, 1100),
    "states": ("max_states", "regex", lambda n: "ab" * (n // 2 - 1) + "cde"[: 1 + n % 2], 260_000),
}
AMBIGUOUS = 'root ::= root root | "a" | "(" root ")"'
NESTED_COUNTS = 'root ::= "a" | (root{1,5} " "?){2,50}'
PATTERNS = json.dumps({"pattern": "^(a|b)*a(a|b){7}$", "format": "hostname", "minLength": 12})
UNIQUE = json.dumps(
    {"uniqueItems": True, "items": {"type": "integer", "minimum": 0, "maximum": 999}}
)
NUMBERS = "[" + "".join(f"{n}," for n in range(110))
# The setting, a grammar and a text that ordinary settings take, and a value that does not.
LOWERED = {
    "work": ("max_work", "json_schema", PATTERNS, "", 10_000),
    "memory": ("max_memory", "json_schema", PATTERNS, "", 50_000),
    "a divisor's states": ("max_states", "json_schema", '{"multipleOf": 997}', "", 4000),
    "stacks": ("max_stacks", "json_schema", arrays(9), "[", 8),
    "Earley items": ("max_earley_items", "gbnf", NESTED_COUNTS, "a" * 20, 50),
    "work in a parser": ("max_step_work", "gbnf", NESTED_COUNTS, "a" * 20, 1000),
    "work in a mask": ("max_step_work", "json_schema", "{}", '["', 20),
    "work on distinct items": ("max_step_work", "json_schema", UNIQUE, NUMBERS, 40),
    "a matcher's heap": ("max_matcher_memory", "json_schema", "{}", "[" * 2000, 100_000),
    "a matcher's history": ("max_matcher_memory", "json_schema", arrays(40), "[" + " " * 60, 10**5),
}
CASES = {
    **LOWERED,
    **{name: (limit, kind, make(20), "", 19) for name, (limit, kind, make, _) in EXACT.items()},
}


@pytest.fixture(scope="module")
def vocab():
    return tangled_vocab(size=1000)


def use(grammar, text):
    matcher = ts.Matcher(grammar)
    assert all(map(matcher.accept, text.encode()))
    return allowed_tokens(matcher)


def outcome(vocab, kind, source, text, **limits):
    try:
        return use(getattr(ts.Grammar, kind)(vocab, source, **limits), text)
    except ts.Error as error:
        assert error.status == "limit", error
        return str(error)


@pytest.mark.parametrize(("limit", "kind", "source", "text", "low"), CASES.values(), ids=CASES)
def test_lowering_refuses_by_name(vocab, limit, kind, source, text, low):
    mask = outcome(vocab, kind, source, text)
    assert isinstance(mask, list)
    assert f"limit {limit} ({low})" in outcome(vocab, kind, source, text, **{limit: low})
    assert outcome(vocab, kind, source, text, **{limit: 1000 * low}) == mask
    assert outcome(vocab, kind, source, text, **{limit: 2**32 - 1}) == mask


@pytest.mark.parametrize(("limit", "kind", "make", "large"), EXACT.values(), ids=EXACT)
def test_raising_accepts_what_the_default_refuses(vocab, limit, kind, make, large):
    source = make(large)
    assert f"limit {limit} " in outcome(vocab, kind, source, "")
    assert f"limit {limit} " in outcome(vocab, kind, source, "", **{limit: large - 1})
    assert isinstance(outcome(vocab, kind, source, "", **{limit: large}), list)


@pytest.mark.parametrize(("limit", "kind", "source", "text", "low"), LOWERED.values(), ids=LOWERED)
def test_caches_do_not_move_a_limit(limit, kind, source, text, low):
    warm, uncached = tangled_vocab(size=1000), tangled_vocab(size=1000, cache_bytes=0)
    outcome(warm, kind, source, text)
    high = 1000 * low
    while high - low > 1:
        middle = (low + high) // 2
        found = outcome(warm, kind, source, text, **{limit: middle})
        assert outcome(uncached, kind, source, text, **{limit: middle}) == found
        low, high = (middle, high) if isinstance(found, str) else (low, middle)


@pytest.mark.parametrize(("limit", "kind", "source", "text", "low"), CASES.values(), ids=CASES)
def test_a_compiler_keeps_settings_apart(vocab, limit, kind, source, text, low):
    compiler = ts.Compiler(vocab)
    assert use(compiler.compile(kind, source), text)
    with pytest.raises(ts.Error, match=limit):
        use(compiler.submit(kind, source, **{limit: low}).result(), text)
    assert use(compiler.compile(kind, source), text)


@pytest.mark.parametrize(("limit", "kind", "source", "text", "low"), CASES.values(), ids=CASES)
def test_the_command_has_each_setting(cli, limit, kind, source, text, low):
    low = 5 if limit == "max_step_work" else low  # a text has an allowance, and bytes are few
    words = [cli, "mask", "--kind", kind.replace("_", "-"), "--inline", source, "--json"]
    words += ["--tokens", ",".join(map(str, text.encode()))] if text else []
    assert subprocess.run(words, capture_output=True).returncode == 0
    result = subprocess.run([*words, f"--{limit.replace('_', '-')}={low}"], capture_output=True)
    assert result.returncode and f"limit {limit} ({low})" in result.stdout.decode()


def test_the_manual_lists_every_setting():
    listed = re.findall(r"^\| `(max_\w+)`", MANUAL.read_text().split("## Fixed")[0], re.M)
    assert set(listed) == {case[0] for case in CASES.values()}


def test_documents_count_as_source(vocab):
    with pytest.raises(ts.GrammarError, match="documents have 103 bytes"):
        ts.Grammar.json_schema(vocab, "{}", documents={"a": "{}".ljust(100)}, max_source_bytes=102)


def test_our_own_patterns_are_no_nesting(vocab):
    assert use(ts.Grammar.json_schema(vocab, {"format": "uri"}, max_nesting=1), '"')
    assert use(ts.Grammar.lark(vocab, "start: NUMBER\n%import common.NUMBER", max_nesting=1), "1")


@pytest.mark.parametrize(
    ("schema", "work"),
    [
        ({"allOf": [{"pattern": "^(.{61})*$"}, {"pattern": "^([a-z]{59})*$"}]}, 195_000),
        ({"allOf": [{"pattern": letter} for letter in "abcdefghij"]}, 275_000),
        ({"pattern": "^(ab|cde)*$", "minLength": 500, "maxLength": 501}, 150_000),
    ],
)
def test_small_combinations_of_patterns_take_little_work(vocab, schema, work):
    ts.Grammar.json_schema(vocab, {"type": "string", **schema}, max_work=work)


@pytest.mark.parametrize("limit", ["max_work", "max_memory"])
def test_lenient_drops_nothing_for_want_of_work_or_memory(vocab, limit):
    assert limit in outcome(vocab, "json_schema", PATTERNS, "", lenient=True, **{limit: 30_000})


@pytest.mark.parametrize(
    ("parts", "pointer"),
    [
        ({"pattern": "^(ab)*$", "minLength": 999}, "/minLength"),
        (
            {"pattern": "^(ab)*$", "allOf": [{"minLength": 999}, {"minLength": 5}]},
            "/allOf/0/minLength",
        ),
    ],
)
def test_a_length_that_needs_too_many_states_is_blamed(vocab, parts, pointer):
    schema = {"items": {**parts, "maxLength": 1000}}
    with pytest.raises(ts.GrammarError, match=r"^minLength: .* max_states") as caught:
        ts.Grammar.json_schema(vocab, schema, max_states=500)
    assert caught.value.pointer == "/items" + pointer
    assert len(ts.Grammar.json_schema(vocab, schema, max_states=500, lenient=True).drops) == 1


def test_a_matcher_goes_on_after_a_limit(vocab):
    matcher = ts.Matcher(ts.Grammar.json_schema(vocab, "{}", max_matcher_memory=200_000))
    depths = []
    for _ in range(2):
        depths.append(0)
        with pytest.raises(ts.LimitError, match="max_matcher_memory"):
            while matcher.accept(ord("[")):
                depths[-1] += 1
        matcher.rollback(60)
        assert allowed_tokens(matcher) == naive_tokens(matcher)
        assert all(matcher.accept(ord("]")) for _ in range(depths[-1] - 60)) and matcher.is_complete
        matcher.reset()
    assert depths[0] == depths[1] > 100


def test_garbage_does_not_count_as_memory(vocab):
    matcher = ts.Matcher(ts.Grammar.json_schema(vocab, "{}", max_matcher_memory=50_000))
    assert all(map(matcher.accept, b"[" * 200 + b'{"a":[1]},' * 2000))


def test_length_alone_does_not_pass_the_limit_on_work(vocab):
    matcher = ts.Matcher(ts.Grammar.gbnf(vocab, AMBIGUOUS, max_step_work=100))
    assert matcher.accept_text("(a)" * 10_000)


def test_a_token_budget_counts_as_work(vocab):
    keys = [f"{n:x}" for n in range(3000)]
    schema = {
        "type": "object",
        "properties": {key: {"const": key * 9} for key in keys},
        "minProperties": 200,
    }
    grammar = ts.Grammar.json_schema(
        vocab, schema, key_order="any", closed=True, max_step_work=5000
    )
    assert allowed_tokens(ts.Matcher(grammar))
    matcher = ts.Matcher(grammar, max_tokens=grammar.min_tokens)
    assert matcher.accept_text("{")
    with pytest.raises(ts.LimitError, match="max_step_work"):
        allowed_tokens(matcher)


def test_a_limit_in_one_row_leaves_the_others(vocab):
    grammars = [ts.Grammar.json_schema(vocab, "{}", max_step_work=n) for n in (None, 1, None)]
    masks = np.zeros((3, vocab.mask_words), dtype=np.int32)
    results = ts.Batch().fill(masks, [ts.Matcher(grammar) for grammar in grammars])
    assert {row: error.status for row, error in results.errors.items()} == {1: "limit"}
    assert masks[0].any() and (masks[0] == masks[2]).all()


def test_fixed_separators_cost_a_budget_little_work(vocab):
    schema = {"type": "object", "required": ["a", "b"]}
    grammar = ts.Grammar.json_schema(vocab, schema, separators=(", ", ": "), max_step_work=10**5)
    matcher = ts.Matcher(grammar, max_tokens=100)
    for byte in b'{"a": 1, "b": 2}':
        assert byte in allowed_tokens(matcher) and matcher.accept(byte)
