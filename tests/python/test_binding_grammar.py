"""Grammar and Matcher: each kind of source, each option, and the fields of an error."""

import copy
import enum
import json
from decimal import Decimal
from types import MappingProxyType

import pydantic
import pytest

import toksieve as ts

EOS = 256
PAIR = {"properties": {"a": {"const": 1}, "b": {"const": 2}}, "type": "object"}


class Size(enum.Enum):
    SMALL = "small"


class Address(pydantic.BaseModel):
    city: str


class Person(pydantic.BaseModel):
    age: int = pydantic.Field(ge=0)
    home: Address


def fits(grammar, text):
    matcher = ts.Matcher(grammar)
    return matcher.accept_text(text) and matcher.is_complete


@pytest.mark.parametrize(
    ("kind", "source", "good", "bad"),
    [
        ("json_schema", '{"type": "null"}', "null", "1"),
        ("json_schema", b'\xef\xbb\xbf{"type": "null"}\r\n', "null", "1"),
        ("json_schema", True, "[{}]", "["),
        ("json_schema", MappingProxyType({"enum": (1, Size.SMALL)}), '"small"', "2"),
        ("json_schema", {"const": "Tromsø 🙂"}, '"Tromsø 🙂"', '"Tromso"'),
        ("json_schema", {"const": 10**30 + 1}, str(10**30 + 1), str(10**30)),
        ("json_schema", {"maximum": 0.1}, "0.1", "0.100000000000000001"),
        (
            "json_schema",
            {"maximum": Decimal("0.1" + "0" * 30 + "1")},
            "0.1" + "0" * 30 + "1",
            "0.11",
        ),
        ("json_schema", {"enum": [Decimal("1.5"), "2.5"]}, "1.5", '"1.5"'),
        ("json_schema", Person, '{"age":3,"home":{"city":"x"}}', '{"age":-3,"home":{"city":"x"}}'),
        ("json_schema", pydantic.TypeAdapter(list[int]), "[1]", '["1"]'),
        ("regex", "é+", "éé", "e"),
        ("gbnf", 'root ::= "a"+', "aa", "b"),
        ("lark", 'start: "a"+', "aa", "b"),
        ("choice", ["yes", "nö"], "nö", "ye"),
        ("choice", {"yes": 1}.keys(), "yes", "no"),
        ("choice", Size, "small", "SMALL"),
        (
            "structural_tag",
            {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": Address}},
            '{"city":"x"}',
            "{}",
        ),
    ],
)
def test_each_kind_of_source_compiles(byte_vocab, kind, source, good, bad):
    grammar = getattr(ts.Grammar, kind)(byte_vocab, source)
    assert grammar.vocab is byte_vocab
    assert fits(grammar, good) and not fits(grammar, bad)


@pytest.mark.parametrize(
    ("schema", "options", "text", "by_default"),
    [
        (PAIR, {"key_order": "any"}, '{"b":2,"a":1}', False),
        (PAIR, {"closed": True}, '{"c":3}', True),
        (PAIR, {"max_whitespace": 0}, '{"a": 1}', True),
        (PAIR, {"separators": (", ", ": ")}, '{"a":1}', True),
        (Person, {"closed": False}, '{"age":3,"home":{"city":"x","zip":1}}', False),
    ],
)
def test_each_option_takes_effect(byte_vocab, schema, options, text, by_default):
    assert fits(ts.Grammar.json_schema(byte_vocab, schema), text) == by_default
    assert fits(ts.Grammar.json_schema(byte_vocab, schema, **options), text) != by_default


def test_documents_may_be_text_or_values(byte_vocab):
    schema = {"anyOf": [{"$ref": "urn:one"}, {"$ref": "urn:two"}]}
    documents = {"urn:one": {"const": 1}, "urn:two": '{"const": 2}'}
    grammar = ts.Grammar.json_schema(byte_vocab, schema, documents=documents)
    assert [fits(grammar, text) for text in "123"] == [True, True, False]


@pytest.mark.parametrize("default", ["inf", "-inf", "nan"])
def test_a_default_need_not_be_finite(byte_vocab, default):
    grammar = ts.Grammar.json_schema(byte_vocab, {"type": "number", "default": float(default)})
    assert fits(grammar, "1.5") and not fits(grammar, "null")


def test_lenient_lists_its_drops(byte_vocab):
    schema = {"type": "string", "pattern": r"(a)\1"}
    with pytest.raises(ts.GrammarError) as caught:
        ts.Grammar.json_schema(byte_vocab, schema)
    assert (caught.value.status, caught.value.pointer) == ("unsupported", "/pattern")
    (drop,) = ts.Grammar.json_schema(byte_vocab, schema, lenient=True).drops
    assert "/pattern" in drop
    assert ts.Grammar.json_schema(byte_vocab, True).drops == ()


def test_an_error_has_its_place(byte_vocab):
    with pytest.raises(ts.GrammarError) as caught:
        ts.Grammar.json_schema(byte_vocab, '{\n "é": nope}')
    error = caught.value
    assert (error.status, error.line, error.column, error.offset) == ("syntax", 2, 7, 9)


def circular():
    schema = {}
    schema["items"] = schema
    return schema


@pytest.mark.parametrize(
    ("schema", "options", "kind", "message"),
    [
        (False, {}, ts.GrammarError, "."),
        (PAIR, {"max_work": 1}, ts.GrammarError, "max_work"),
        ({"maximum": float("nan")}, {}, ts.GrammarError, "."),
        ({"maximum": Decimal("Infinity")}, {}, ts.GrammarError, "."),
        ({"const": "\ud800"}, {}, ts.GrammarError, "UTF-8"),
        ({"const": b"x"}, {}, ts.GrammarError, "b'x' has no JSON form"),
        (circular(), {}, ts.GrammarError, "Circular"),
        (Address(city="x"), {}, ts.GrammarError, "give the class Address"),
        (True, {"key_order": "sorted"}, ts.ArgumentError, "key_order must be one of"),
        (True, {"closed": "false"}, TypeError, "closed must be a bool"),
        (True, {"separators": (",",)}, ts.ArgumentError, "separators must be a pair"),
        (True, {"separators": (",\0", ":")}, ts.ArgumentError, "NUL"),
        (True, {"documents": ["urn:a"]}, TypeError, "documents must be a mapping"),
    ],
)
def test_bad_input_is_named(byte_vocab, schema, options, kind, message):
    with pytest.raises(kind, match=message):
        ts.Grammar.json_schema(byte_vocab, schema, **options)


def test_handles_are_checked_for_their_type(byte_vocab):
    with pytest.raises(TypeError, match=r"vocab must be a toksieve\.Vocab"):
        ts.Grammar.regex("a", byte_vocab)
    with pytest.raises(TypeError, match=r"grammar must be a toksieve\.Grammar"):
        ts.Matcher(byte_vocab)
    with pytest.raises(TypeError):
        ts.Grammar()


def test_a_stack_machine_takes_its_tables():
    vocab = ts.Vocab([b"", b"1", b"+"], eos_ids=[0])
    tables = {"pops": [0, 0, 2], "pushes": [0, 1, 1], "min_depth": [0, 0, 2]}
    matcher = ts.Matcher(ts.Grammar.stack_machine(vocab, **tables, final_depth=1))
    assert [matcher.accept(t) for t in (1, 2, 1, 0, 2, 0)] == [True, False, True, False, True, True]
    assert ts.Matcher(ts.Grammar.stack_machine(vocab, **tables)).accept(0)
    with pytest.raises(ts.GrammarError, match="equally long, not 3, 1 and 3"):
        ts.Grammar.stack_machine(vocab, **tables | {"pushes": [0]})


def test_a_matcher_tells_where_it_is(byte_vocab):
    grammar = ts.Grammar.regex(byte_vocab, "abc[xy]")
    matcher = ts.Matcher(grammar)
    assert matcher.grammar is grammar
    assert (matcher.forced_bytes(), matcher.forced_bytes(limit=2)) == (b"abc", b"ab")
    assert not matcher.accept_text("abd") and matcher.accept_text(b"abc")
    assert matcher.next_bytes() == b"xy" and not matcher.accept(EOS)
    copies = [matcher.copy(), copy.copy(matcher), copy.deepcopy(matcher)]
    assert matcher.accept(ord("x")) and matcher.is_complete and not matcher.terminated
    assert matcher.accept(EOS) and matcher.terminated and not matcher.fill(byte_vocab.new_mask())
    assert all(other.next_bytes() == b"xy" and other.grammar is grammar for other in copies)
    matcher.rollback(2)
    assert matcher.next_bytes() == b"xy"
    matcher.reset()
    assert matcher.next_bytes() == b"a"


def test_expect_text_says_where_a_text_stops(byte_vocab):
    matcher = ts.Matcher(ts.Grammar.regex(byte_vocab, "a*"))
    for length in (0, 3, 10_000):
        with pytest.raises(ts.RefusedError) as caught:
            matcher.expect_text("a" * length + "b")
        assert caught.value.offset == length
    matcher.expect_text("aa")


def test_a_matcher_refuses_bad_numbers_and_goes_on(byte_vocab):
    matcher = ts.Matcher(ts.Grammar.regex(byte_vocab, "a*"), max_rollback=1)
    assert matcher.accept(97) and matcher.accept(97)
    for call, value in [(matcher.accept, 257), (matcher.accept, 1 << 32), (matcher.rollback, -1)]:
        with pytest.raises(ts.ArgumentError, match=str(value)):
            call(value)
    with pytest.raises(ts.Error, match="rollback"):
        matcher.rollback(2)
    with pytest.raises(TypeError, match="token must be an integer"):
        matcher.accept("a")
    assert matcher.accept(EOS)


def test_a_dead_end_has_its_own_error():
    vocab = ts.Vocab([b"", b"a"], eos_ids=[0])
    with pytest.raises(ts.DeadEndError) as caught:
        ts.Matcher(ts.Grammar.regex(vocab, "b")).fill(vocab.new_mask())
    assert (caught.value.status, caught.value.line) == ("dead_end", None)


def test_a_budget_reaches_the_matcher(byte_vocab):
    grammar = ts.Grammar.json_schema(byte_vocab, json.dumps({"const": "abc"}))
    assert ts.Matcher(grammar, max_tokens=grammar.min_tokens).accept(ord('"'))
    with pytest.raises(ts.BudgetError):
        ts.Matcher(grammar, max_tokens=grammar.min_tokens - 1)
