"""Grammars and texts made to be costly. Each works or is refused by name, on a 256 KB stack."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from walks import allowed_tokens, tangled_vocab

import toksieve as ts

# A sanitizer's frames are several times as large.
STACK_BYTES = (256 << 10) * (16 if "ASAN_OPTIONS" in os.environ else 1)


def chain(length, link, last):
    """Definitions that each use the next."""
    parts = {f"d{n}": link(n, {"$ref": f"#/$defs/d{n + 1}"}) for n in range(length)}
    return {"$ref": "#/$defs/d0", "$defs": {**parts, f"d{length}": last}}


def wrapped(depth, opening, inner, closing):
    return opening * depth + inner + closing * depth


def required(key, value=True):
    return {"type": "object", "required": [key], "properties": {key: value}}


TREE = {"type": "object", "properties": {"a": {"$ref": "#"}}}
SCHEMAS = {
    "doubling allOf": chain(40, lambda n, rest: {"allOf": [rest, rest]}, {"type": "integer"}),
    "doubling anyOf": chain(
        40, lambda n, rest: {"anyOf": [{**rest, **required(f"{side}{n}")} for side in "ab"]}, {}
    ),
    "a product of unions": {
        "allOf": [{"anyOf": [required(f"a{n}"), required(f"b{n}")]} for n in range(60)]
    },
    "nested oneOf": chain(30, lambda n, rest: {"oneOf": [rest, required(f"a{n}", rest)]}, {}),
    "a long chain of references": chain(5000, lambda n, rest: rest, {}),
    "a long chain of members": chain(20_000, lambda n, rest: required("a", rest), {}),
    "a chain of probes": chain(
        500, lambda n, rest: {"oneOf": [required("a", rest), required("a", {"not": rest})]}, {}
    ),
    "a cycle of references": chain(3, lambda n, rest: rest, {"$ref": "#"}),
    "recursion through negation": {
        "oneOf": [
            TREE,
            {"not": TREE, "properties": {"a": {"not": {"$ref": "#"}}}},
            {"properties": {"a": {"allOf": [TREE, {"not": {"$ref": "#"}}]}}},
        ]
    },
    "deep not": wrapped(500, '{"not":', "{}", "}"),
    "deep allOf": wrapped(250, '{"allOf":[', "{}", "]}"),
    "a deep constant": '{"const":' + wrapped(500, "[", "1", "]") + "}",
    "open brackets": "[" * 100_000,
    "a huge bound": '{"minimum": 1e999999999}',
    "a tiny step": '{"multipleOf": 1e-999999999}',
    "huge counts": {"minItems": 2**31 - 1, "minLength": 2**31 - 1, "minProperties": 2**31 - 1},
    "a huge length that a pattern skips": {
        "pattern": "^(ab)*$",
        "minLength": 10**9,
        "maxLength": 10**9,
    },
    "many key patterns": {"patternProperties": {chr(97 + n): {"minimum": n} for n in range(26)}},
    "many constants": {"oneOf": [{"const": f"value{n}"} for n in range(3000)]},
    "many members": {"properties": {f"key{n}": {"maximum": n % 9} for n in range(20_000)}},
    "a long tuple, negated": {"not": {"prefixItems": [{"type": "integer"}] * 1000}},
    "deep ids": wrapped(500, '{"$id":"a/","items":', '{"$ref":"#y","$anchor":"y"}', "}"),
}
OTHERS = {
    "an exponential automaton": ("regex", "(a|b)*a(a|b){30}"),
    "nested counts": ("regex", "((a{1,100}b?){1,100}c?){1,100}"),
    "deep groups": ("regex", wrapped(100_000, "(", "a", ")")),
    "deep rule groups": ("gbnf", "root ::= " + wrapped(100_000, "(", '"a"', ")")),
    "a long chain of rules": (
        "gbnf",
        "root ::= r0\n"
        + "".join(f'r{n} ::= "a" r{n + 1} "b"\n' for n in range(20_000))
        + 'r20000 ::= "c"',
    ),
    "doubling rules": (
        "lark",
        "start: r0\n" + "".join(f"r{n}: r{n + 1} r{n + 1}\n" for n in range(60)) + 'r60: "a"',
    ),
    "deep tags": (
        "structural_tag",
        '{"format":' + wrapped(500, '{"type":"star","content":', '{"type":"any_text"}', "}") + "}",
    ),
}
GRAMMARS = {**{name: ("json_schema", schema) for name, schema in SCHEMAS.items()}, **OTHERS}
TEXTS = {
    "open brackets": ("json_schema", "{}", "[" * 100_000),
    "open brackets of an ambiguous union": (
        "json_schema",
        json.dumps({"anyOf": [{"items": {"$ref": "#"}, "minItems": n} for n in range(3)]}),
        "[" * 10_000,
    ),
    "every way to split": ("gbnf", 'root ::= root root | "a" | "(" root ")"', "a" * 300),
    "palindromes": ("gbnf", 'root ::= "a" root "a" | "b" root "b" | ""', "a" * 600),
    "words without gaps": ("lark", 'start: (W | "(" start ")")+\nW: /[a-z]{3,20}/', "a" * 2000),
}


@pytest.fixture(scope="module")
def on_a_small_stack():
    before = threading.stack_size(STACK_BYTES)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        threading.stack_size(before)
        yield lambda function: pool.submit(function).result()


@pytest.fixture(scope="module")
def vocab():
    return tangled_vocab(size=600)


@pytest.mark.parametrize(("kind", "source"), GRAMMARS.values(), ids=GRAMMARS)
def test_grammars(on_a_small_stack, vocab, kind, source):
    text = source if isinstance(source, str) else json.dumps(source)
    try:
        grammar = on_a_small_stack(lambda: getattr(ts.Grammar, kind)(vocab, text))
    except ts.GrammarError as error:
        assert error.status in ("limit", "unsupported"), error
        assert error.status != "limit" or "limit" in str(error)
    else:
        assert on_a_small_stack(lambda: allowed_tokens(ts.Matcher(grammar)))


@pytest.mark.parametrize(("kind", "source", "text"), TEXTS.values(), ids=TEXTS)
def test_texts(on_a_small_stack, vocab, kind, source, text):
    matcher = ts.Matcher(getattr(ts.Grammar, kind)(vocab, source))
    assert on_a_small_stack(lambda: all(map(matcher.accept, text.encode())))
    assert ord(text[0]) in on_a_small_stack(lambda: allowed_tokens(matcher))
