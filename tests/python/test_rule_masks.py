"""Masks for grammars with rules: equal to the naive mask, in time under a budget, and cheap."""

import functools
import json
import random

import pytest
from grammar_checks import lark_oracle
from random_grammars import BRACKETS, SEPARATORS, WORDS, RandomGrammar
from walks import allowed_tokens, naive_tokens

import toksieve as ts

ALPHABETS = ["abdefinort", "abdefinort", "ABENOT", "aAeEnN", "aeéñ", "дом", "東京、", "a\u00a0"]
MARKS = [*SEPARATORS, *WORDS, *(mark for pair in BRACKETS for mark in pair), "1", "{", '{"', "}"]
SCHEMAS = [{"type": "object"}, {"type": "integer"}, {"type": ["boolean", "string"]}]
SPACES = ["keep", "drop"]


@functools.cache
def wordy_vocab(size=3000, missing=b"", **options):
    """Every byte, large groups of words behind a few heads, and tokens that cross terminals."""
    rng = random.Random(size)
    pieces = [bytes([byte]) * (byte not in missing) for byte in range(256)]
    pieces += [b"a", b"the", b"the", b" " * 70, b"ab" * 140, b"\n" * 30, b"a," * 30, b"true"]
    while len(pieces) < size:
        letters = rng.choices(rng.choice(ALPHABETS), k=rng.choice([1, 2, 3, 3, 4, 5, 7, 9, 19, 36]))
        word = "".join(letters)
        text = rng.choice(["", "", " ", " ", "(", rng.choice(MARKS)])
        text += rng.choice(
            [word] * 3
            + [word.capitalize(), rng.choice(WORDS) + word]
            + ["".join(rng.choices(MARKS, k=rng.randint(1, 4)))] * 2
        )
        piece = text.encode()
        pieces.append(piece[rng.random() < 0.03 : len(piece) - (rng.random() < 0.05)])
    return ts.Vocab([*pieces, b"<end>"], eos_ids=[size], **options)


def generate(rng, matcher, steps, check=True):
    """The text of a random walk, or None if it had not ended after `steps`."""
    vocab, text = matcher.grammar.vocab, b""
    for _ in range(steps):
        tokens = allowed_tokens(matcher)
        if check:
            assert tokens == naive_tokens(matcher), text
        marks = [token for token in tokens[:400] if not vocab.piece(token).isalpha()]
        token = rng.choice(marks if marks and rng.random() < 0.4 else tokens)
        assert matcher.accept(token)
        if matcher.terminated:
            return text
        text += vocab.piece(token)
    return None


def random_grammar(vocab, seed):
    made = RandomGrammar(seed)
    if seed % 3 == 2:
        tag = made.structural_tag(SCHEMAS[seed // 3 % 3], ["end", "<b>"][seed % 2])
        return ts.Grammar.structural_tag(vocab, tag)
    return ts.Grammar.lark(vocab, made.lark()) if seed % 3 else ts.Grammar.gbnf(vocab, made.gbnf())


@pytest.mark.parametrize("seed", range(90))
def test_masks_equal_the_naive_mask(seed):
    grammar = random_grammar(wordy_vocab(leading_space=SPACES[seed % 5 == 0]), seed)
    for walk in range(2):  # the second meets what the first left in the cache
        generate(random.Random(seed + walk), ts.Matcher(grammar), 6)


# The three left out call themselves at every character, and pass a limit on the longest token.
@pytest.mark.parametrize("seed", sorted(set(range(100, 190)) - {125, 136, 184}))
def test_masks_equal_the_naive_mask_under_a_budget(seed):
    vocab = wordy_vocab(missing=b"\xa9\xb4" * (seed % 7 == 0), leading_space=SPACES[seed % 5 == 0])
    grammar = random_grammar(vocab, seed)
    rng = random.Random(seed)
    try:
        least = grammar.min_tokens
    except ts.Error:
        assert seed % 7 == 0  # only a missing byte may rule a budget out
        return
    for spare in (0, 2, 5):
        generate(rng, ts.Matcher(grammar, max_tokens=least + spare), 6)


@pytest.mark.parametrize("seed", range(40))
def test_budgeted_texts_are_valid_and_on_time(seed):
    parses = lark_oracle(RandomGrammar(seed).lark_in_small_rules())
    grammar = ts.Grammar.gbnf(wordy_vocab(), RandomGrammar(seed).gbnf())
    for spare in (0, 1, 4):
        budget = grammar.min_tokens + spare
        text = generate(random.Random(seed), ts.Matcher(grammar, max_tokens=budget), budget, False)
        assert text is not None
        assert len(text) > 24 or parses(text.decode())  # lark's time is cubic


def test_an_ambiguous_text_keeps_its_place_through_collections_and_copies():
    source = 'root ::= span+\nspan ::= [a-z ]+ | "*" span+ "*"'
    matcher = ts.Matcher(ts.Grammar.gbnf(wordy_vocab(), source, max_step_work=50_000))
    for stars in range(1, 1500):
        assert all(map(matcher.accept, b"*a"))
        assert matcher.is_complete == (stars % 2 == 0)
        matcher = matcher.copy() if stars % 100 == 0 else matcher
    assert ord("*") in allowed_tokens(matcher)


def test_control_tokens_count_against_a_budget():
    pieces = [bytes([byte]) for byte in range(256)] + [b"<end>", b"<a>", b"<b>"]
    vocab = ts.Vocab(pieces, eos_ids=[256], control_ids=[256, 257, 258])
    grammar = ts.Grammar.lark(vocab, 'start: <[257]> "xyz" | <[258]> "x"')
    assert grammar.min_tokens == 3
    assert allowed_tokens(ts.Matcher(grammar, max_tokens=4)) == [258]
    assert allowed_tokens(ts.Matcher(grammar, max_tokens=5)) == [257, 258]


@pytest.mark.parametrize(("low", "high"), [(0, 2), (2, 2), (3, 9), (17, 40), (35, None), (70, 70)])
@pytest.mark.parametrize("nullable", [False, True])
def test_counted_rules_take_exactly_their_counts(low, high, nullable):
    item = '"a" | "(" item ")" | "aaa"' + ' | ""' * nullable
    source = f'root ::= item{{{low},{high or ""}}} ";"\nitem ::= {item}'
    matcher = ts.Matcher(ts.Grammar.gbnf(wordy_vocab(), source))
    for count in range(80):
        # "aaa" is one item or three, and "(a)" only ever one.
        fits = (nullable or count >= low) and (high is None or count <= high)
        assert (ord(";") in allowed_tokens(matcher)) == fits
        if count == high:
            assert ord("(") not in allowed_tokens(matcher)
            break
        if count % 8 == 0:
            assert allowed_tokens(matcher) == naive_tokens(matcher)
        matcher.accept_text("(a)")
    for length in range(1, 3 * (high or low) + 3):
        counts = [n for n in range(length, 0, -2) if 3 * n >= length]
        fits = any((nullable or n >= low) and (high is None or n <= high) for n in counts)
        matcher.reset()
        assert all(map(matcher.accept, b"a" * length + b";")) == fits, length


def test_a_token_can_close_more_rules_than_any_level_keeps():
    pieces = [bytes([byte]) for byte in range(256)] + [b")" * n for n in (40, 41)] + [b"<end>"]
    vocab = ts.Vocab(pieces, eos_ids=[258])
    matcher = ts.Matcher(ts.Grammar.gbnf(vocab, 'root ::= "(" root ")" | "x"'))
    matcher.accept_text("(" * 40 + "x")
    assert allowed_tokens(matcher) == [ord(")"), 256]


# With the text's length, the ways to read it grow, but the work must not.
AMBIGUOUS = {
    "touching words": 'root ::= form\nform ::= [a-z]+ | "(" " "* (form " "*)* ")"',
    "counted rows": 'root ::= row{1,2000}\nrow ::= [^\\n]+ "\\n"?',
    "counted rows of counted text": 'root ::= row{1,2000}\nrow ::= [^\\n]{1,200} "\\n"?',
    "exactly counted rows": 'root ::= row{900}\nrow ::= [^\\n]{1,200} "\\n"?',
    "nested emphasis": 'root ::= span+\nspan ::= [^*]+ | "*" span+ "*"',
    "operators": 'root ::= root " "* [a-z] " "* root | "(" root ")" | [a-z]+ | "(" root',
    "sums of sums": 'root ::= [a-z()]+ | root (" "* root)+',
    "a repeat of itself": 'root ::= [a-z()]+ | (root " "*){1,20}',
    "counts inside counts": 'root ::= ([^\\n]{1,20} " "?){1,30}{1,40}',
}


@pytest.mark.parametrize("source", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_ambiguity_takes_little_work(source):
    vocab = wordy_vocab(20_000)
    grammar = ts.Grammar.gbnf(vocab, source, max_step_work=200_000, max_stacks=64)
    for budget in (None, grammar.min_tokens + 3000):
        matcher = ts.Matcher(grammar, max_tokens=budget)
        for byte in b"(the tide ran out " + b"before (it ran) in " * 40:
            assert byte in allowed_tokens(matcher)[:128]
            assert matcher.accept(byte)


@pytest.mark.parametrize("seed", range(60))
def test_random_grammars_take_little_work(seed):
    grammar = ts.Grammar.gbnf(
        wordy_vocab(20_000), RandomGrammar(seed).gbnf(), max_step_work=500_000
    )
    generate(random.Random(seed), ts.Matcher(grammar), 15, check=False)


@pytest.mark.parametrize("budget", [None, 5, 9])
def test_a_name_that_is_no_keyword_is_judged_by_whole_words(budget):
    words = "|".join(
        "".join(random.Random(i).choices("abdefinort", k=i % 5 + 1)) for i in range(40)
    )
    source = f'start: N ("," N)+\nN: /[a-z]+/ & ~/{words}/'
    grammar = ts.Grammar.lark(wordy_vocab(), source)
    for seed in range(5):
        generate(random.Random(seed), ts.Matcher(grammar, max_tokens=budget), 9)


@pytest.mark.parametrize("spare", [None, 0, 1, 3])
@pytest.mark.parametrize("name", ["[a-z]{3,7}", "[a-z]{20,40}", "[a-z]{0,33}0", "[^,]{1,9}e[^,]?"])
def test_words_are_judged_by_length_inside_a_counted_terminal(name, spare):
    grammar = ts.Grammar.lark(wordy_vocab(), f'start: N | "(" start "," N ")"\nN: /{name}/')
    budget = None if spare is None else grammar.min_tokens + spare
    for seed in range(3):
        generate(random.Random(seed), ts.Matcher(grammar, max_tokens=budget), 7)


def test_json_after_ignored_text_is_exact():
    schema = json.dumps({"type": ["boolean", "string", "integer"]})
    source = f'start: (value /[a-z]+/ | "," value)+\nvalue: %json {schema}\n%ignore " "'
    grammar = ts.Grammar.lark(wordy_vocab(), source)
    for seed in range(6):
        generate(random.Random(seed), ts.Matcher(grammar, max_tokens=[None, 9][seed % 2]), 9)


@pytest.mark.parametrize("ways", [2, 30])
def test_a_token_that_is_half_a_character_can_also_be_named(ways):
    texts = " | ".join(f'/[^<]{{{low},99}}/ "<{low}" start' for low in range(2, 2 + ways))
    matcher = ts.Matcher(ts.Grammar.lark(wordy_vocab(), f'start: <[195]> "x" | {texts}'))
    assert matcher.accept(195)
    assert allowed_tokens(matcher) == naive_tokens(matcher)
    assert [token for token in allowed_tokens(matcher) if token < 128] == [ord("x")]


@pytest.mark.parametrize("budget", [None, 30_002])
def test_a_mask_takes_no_more_work_under_a_deep_stack(budget):
    pieces = [bytes([byte]) for byte in range(256)] + [b"(1", b"(1)", b"(x", b")" * 60, b"<end>"]
    source = 'start: "(" start ")" | value\nvalue: %json {"type": "integer"}'
    grammar = ts.Grammar.lark(ts.Vocab(pieces, eos_ids=[260]), source, max_step_work=50_000)
    matcher = ts.Matcher(grammar, max_tokens=budget)
    for text, token in [("(" * 29_995, 257), ("(", 257), ("1", 259)]:
        assert matcher.accept_text(text)
        assert token in allowed_tokens(matcher)
        assert allowed_tokens(matcher) == naive_tokens(matcher)


def test_a_small_limit_on_memory_leaves_room_for_masks():
    source = 'root ::= "(" root ")" | [a-z]+'
    grammar = ts.Grammar.gbnf(wordy_vocab(), source, max_matcher_memory=16_384)
    unlimited = ts.Grammar.gbnf(wordy_vocab(), source)
    assert allowed_tokens(ts.Matcher(grammar)) == naive_tokens(ts.Matcher(unlimited))


def test_a_long_text_in_two_terminals_at_once_takes_no_memory():
    source = 'root ::= [^<]+ "<" root | [^>]+ ">" root "." | "x"'
    matcher = ts.Matcher(ts.Grammar.gbnf(wordy_vocab(), source, max_matcher_memory=1 << 20))
    assert matcher.accept_text("a" * 100_000 + "<x")
    assert matcher.is_complete
