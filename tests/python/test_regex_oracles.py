"""Patterns against Python's `re`, and Unicode tables against `regex` and `unicodedata`."""

import itertools
import json
import random
import re
import unicodedata

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import regex
import toksieve as ts

SHORT_TEXTS = ["".join(t) for size in range(1, 5) for t in itertools.product("ab ", repeat=size)]
LONG_TEXTS = [
    head + unit * count + tail
    for head, unit, tail in itertools.product(["", "b"], ["a", "ab", " "], ["", "b"])
    for count in range(6, 11)
]
CHARACTERS = ["a", "b", " ", "[ab]", "[^a]", ".", r"\w", r"\s", ""]
ASSERTIONS = ["^", "$", r"\b", r"\B", "(?<=a)", "(?<![ab] )", "(?<=a(?<!ba))"]


def accepts(grammar, text):
    matcher = ts.Matcher(grammar)
    return matcher.accept_text(text) and matcher.is_complete


def compiled(make, vocab, source):
    """A test of texts, which is always false if the grammar is refused for having none."""
    try:
        grammar = make(vocab, source)
    except ts.GrammarError as error:
        assume(error.status != "limit")  # a few searches for counted lookaheads are that large
        assert error.status == "unsatisfiable", error
        return lambda text: False
    return lambda text: accepts(grammar, text)


def combinations(parts):
    return st.one_of(
        st.lists(parts, min_size=2, max_size=3).map("".join),
        st.lists(parts, min_size=2, max_size=9).map(lambda choices: f"(?:{'|'.join(choices)})"),
        st.builds("(?:{}){}".format, parts, st.sampled_from(["?", "??", "{2}", "{1,2}"])),
        st.builds("(?{}{})".format, st.sampled_from("=!"), parts),
    )


# Long repeats have small bodies, or the oracle's backtracking would take for ever.
repeats = st.builds(
    "(?:{}){}".format,
    st.sampled_from(["a", "[ab]", ".", "ab", "a|b ", r"a\b|b", "(?!ab).", "^a|b", " ?a"]),
    st.sampled_from(["*", "+", "*?", "{2,}", "{8}", "{0,8}", "{1,9}", "{8,}"]),
)
patterns = st.recursive(
    st.sampled_from(CHARACTERS) | st.sampled_from(ASSERTIONS) | repeats, combinations, max_leaves=6
)


def texts_for(pattern):
    # Before 3.14, Python finds no \B in the empty text.
    return SHORT_TEXTS + LONG_TEXTS + ([] if r"\B" in pattern else [""])


@settings(max_examples=4 * settings.default.max_examples)
@given(pattern=patterns)
def test_a_regex_grammar_matches_the_whole_text(byte_vocab, pattern):
    has = compiled(ts.Grammar.regex, byte_vocab, pattern)
    for text in texts_for(pattern):
        assert has(text) == bool(re.fullmatch(pattern, text)), text


@settings(max_examples=4 * settings.default.max_examples)
@given(pattern=patterns)
def test_a_schema_pattern_is_searched_for(byte_vocab, pattern):
    has = compiled(ts.Grammar.json_schema, byte_vocab, {"type": "string", "pattern": pattern})
    for text in texts_for(pattern):
        assert has(json.dumps(text)) == bool(re.search(pattern, text)), text


@pytest.fixture(scope="module")
def old_characters():
    """Characters whose category has not changed since Unicode 3.2, so that versions agree."""
    stable = [
        character
        for character in map(chr, range(0x30000))
        if unicodedata.ucd_3_2_0.category(character) == unicodedata.category(character)
        and unicodedata.category(character) not in ("Cn", "Cs")
        and regex.match(rf"\p{{{unicodedata.category(character)}}}", character)
    ]
    alphabets = [character for character in stable if character < "\u3400"]
    return random.Random(0).sample(stable, 500) + alphabets[::3]


@pytest.mark.parametrize(
    "name",
    [
        *("L", "Lu", "Ll", "Lm", "LC", "M", "Nd", "Number", "P", "Sc", "Zs", "gc=Cc"),
        *("Script=Latin", "sc=Grek", "Cyrillic", "sc=Han", "scx=Hiragana", "sc=Common"),
        *("White_Space", "Uppercase", "Hex_Digit", "ID_Start", "Emoji", "ASCII", "Any"),
        *("Lo", "Po", "So", "Mn", "Assigned", "XID_Start"),
    ],
)
def test_unicode_properties(byte_vocab, old_characters, name):
    grammar = ts.Grammar.regex(byte_vocab, rf"\+\p{{{name}}}|-\P{{{name}}}")
    oracle = regex.compile(rf"\p{{{name}}}")
    for character in old_characters:
        inside = bool(oracle.match(character))
        assert accepts(grammar, "+" + character) == inside, ascii(character)
        assert accepts(grammar, "-" + character) != inside, ascii(character)


def test_ignoring_case_follows_simple_folding(byte_vocab, old_characters):
    cased = [c for c in old_characters if c.swapcase() != c and len(c.casefold()) == 1]
    assert len(cased) > 300
    for character, neighbour in itertools.pairwise(cased):
        grammar = ts.Grammar.regex(byte_vocab, f"(?i){character}")
        for other in (character.upper(), character.lower(), character.title(), neighbour):
            expected = len(other) == 1 and other.casefold() == character.casefold()
            assert accepts(grammar, other) == expected, ascii((character, other))
