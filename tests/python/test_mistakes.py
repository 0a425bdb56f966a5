"""Slips in a source or its options, each refused with its cause."""

import re

import pytest

import toksieve as ts


def tag(format_):
    return {"type": "structural_tag", "format": format_}


@pytest.mark.parametrize(
    ("kind", "source", "message"),
    [
        ("choice", '{"a": 1}', "choices must be an array, not an object"),
        ("choice", [], "there is no choice"),
        ("choice", ["a", 1], "a choice must be a string, not a number at /1"),
        ("json_schema", {"uniqueItems": 1}, "uniqueItems: expected true or false"),
        ("json_schema", {"items": [{}], "prefixItems": [{}]}, "prefixItems"),
        ("json_schema", {"minItems": 2**40}, "past the limit"),
        ("gbnf", '::= "a"', "expected a rule's name"),
        ("gbnf", 'root ::= "a"{x}', "expected a number"),
        ("gbnf", 'root ::= Regex("a", flags="x")', "only the flags i, s and u"),
        ("gbnf", 'root ::= Regex("a", json_string=maybe)', "expected true or false"),
        ("gbnf", 'root ::= Regex("a", colour="red")', "expected flags or json_string"),
        ("gbnf", 'root ::= TagDispatch(("", a))\na ::= "a"', "cannot be empty"),
        ("lark", 'start: "z".."a"', "the character range runs backwards"),
        ("lark", "start: /a/l", "the regex flag 'l'"),
        ("lark", "start: <[9-3]>", "the token range runs backwards"),
        ("lark", "start: <think", "never closed with '>'"),
        ("lark", 'start[]: "a"', "expected an attribute"),
        ("lark", 'start: A\nA{x}: "a"', "cannot be a template"),
        ("lark", 'start: a{"b"}\na{x}: x\na{x}: x', "'a' is defined twice"),
        ("lark", "start: A\nA: ~", "a terminal after '~'"),
        ("structural_tag", {"type": "object"}, "the root's type must be"),
        ("structural_tag", tag({"type": "grammar", "grammar": "", "syntax": "c"}), '"syntax" must'),
    ],
)
def test_a_slip_in_a_source_has_its_cause_and_place(byte_vocab, kind, source, message):
    with pytest.raises(ts.GrammarError, match=re.escape(message)) as caught:
        getattr(ts.Grammar, kind)(byte_vocab, source)
    assert caught.value.line


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separators": (";", ":")}, "item_separator must be ','"),
        ({"separators": (",", ":x")}, "key_separator must be ':'"),
        ({"max_whitespace": 65536}, "65535 at most"),
    ],
)
def test_a_slip_in_the_options_is_named(byte_vocab, options, message):
    with pytest.raises(ts.GrammarError, match=message):
        ts.Grammar.json_schema(byte_vocab, {}, **options)


@pytest.mark.parametrize(
    ("table", "message"), [([0, -1], r"pops\[1\] is -1"), ([0], "1 entries for 2 tokens")]
)
def test_a_slip_in_a_stack_machine_is_named(table, message):
    with pytest.raises(ts.GrammarError, match=message):
        ts.Grammar.stack_machine(ts.Vocab(["", "a"], eos_ids=[0]), table, table, table)
