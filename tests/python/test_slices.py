"""Masks inside patterns, over words in several scripts: exact, and cheap when cold."""

import json
import random
from string import ascii_lowercase, punctuation

import pytest
from schema_cases import SCALE
from walks import allowed_tokens, naive_tokens

import toksieve as ts

SCRIPTS = [
    *[ascii_lowercase] * 4,
    "aeinost",
    "aeéèßñ",
    "абвгдеёжилмнор",
    "東京世界こんは\u3000",
    "कखगािे",
]
CLASSES = [
    *[r"[a-z]", r"[A-Z]", r"[a-zA-Z]", r"\w", r"\d", r"\S", r"\s", ".", r"[\s\S]", r"[0-9a-f]"],
    *[r"\p{L}", r"\p{Lu}", r"\p{Ll}", r"[\p{L}\p{M} ]", r"\P{L}", "[а-я]", "[a-zé東]", r"[^\n]"],
    *["[^aeiou]", "[^,.]", "[^st]", r"[\w.-]", "[ -~]", "[^ -~]", '[^"]'],
]
LITERALS = [" ", "-", r"\.", ", ", r"\n", "a", "st", "net", "é", "мир", '"', r"\\", "/"]
COUNTS = ["", "", "?", "*", "+", "+", "{2}", "{1,3}", "{0,8}", "{4,20}", "{1,40}"]


def wordy_vocab(size):
    """Every byte, then mostly words, as in a real vocabulary. The last token is EOS."""
    rng = random.Random(size)
    pieces = [bytes([byte]) for byte in range(256)] + [b"\xed\xa0", b"\xed\xa0\x80", b"\xe0\x80"]
    pieces += [mark * length for mark in (b" ", b"-", b"a") for length in (2, 5, 32, 33, 60)]
    pieces += [text.encode() for text in ("\U00020000", " 東\U00020000", "🙂", "a🙂")]
    while len(pieces) < size:
        word = "".join(
            rng.choices(rng.choice(SCRIPTS), k=rng.choice([1, 2, 3, 4, 5, 6, 8, 12, 16]))
        )
        word = rng.choice([word] * 6 + [word.title()] * 3 + [word.upper(), word + word.title()])
        text = rng.choices(["", " ", *'._-(\t"\\'], [120, 120, 12, 12, 6, 6, 3, 1, 1])[0] + word
        if rng.random() < 0.04:
            marks = rng.choice([punctuation, "0123456789", '",:]} \n.', '-=/. \\"n'])
            text = word[: rng.choice([0, 0, 0, 1])] + "".join(
                rng.choices(marks, k=rng.randint(2, 5))
            )
        piece = text.encode()
        pieces.append(piece[: len(piece) - (not text.isascii() and rng.random() < 0.03)])
    return ts.Vocab([*pieces, b"<end>"], eos_ids=[size])


@pytest.fixture(scope="module")
def vocab():
    return wordy_vocab(5000)


def random_pattern(rng):
    def sequence():
        atoms = (rng.choice(CLASSES if rng.random() < 0.7 else LITERALS) for _ in range(3))
        return "".join(
            f"(?:{atom}){rng.choice(COUNTS)}" for atom in list(atoms)[: rng.randint(1, 3)]
        )

    return rng.choice(
        [
            sequence(),
            sequence(),
            f"{sequence()}|{sequence()}",
            f"(?:{sequence()}{rng.choice(LITERALS)}){rng.choice(['+', '{1,4}'])}",
            f"(?!.*(?:{rng.choice(LITERALS)}|ion|sea|tin)){sequence()}",
        ]
    )


def random_grammar(rng, vocab):
    """A pattern alone, or in strings that may have length bounds and may have to differ."""
    while True:
        pattern = random_pattern(rng)
        text = {"type": "string", "pattern": f"^(?:{pattern})$"}
        if rng.random() < 0.5:
            text["minLength"] = rng.choice([0, 0, 3, 9])
            text["maxLength"] = text["minLength"] + rng.choice([1, 2, 6, 30])
        schema = {"type": "array", "items": text, "uniqueItems": rng.random() < 0.4}
        try:
            if rng.random() < 0.3:
                return pattern, "", ts.Grammar.regex(vocab, pattern, max_states=3000)
            grammar = ts.Grammar.json_schema(vocab, schema, max_states=3000)
        except ts.Error:
            continue
        if ts.Matcher(grammar).accept_text('["'):
            return schema, '["', grammar


def check_random_grammar(seed, vocab, reference):
    rng = random.Random(seed)
    source, start, grammar = random_grammar(rng, vocab)
    matcher = ts.Matcher(grammar)
    assert matcher.accept_text(start)
    taken = []
    for _ in range(12):
        tokens = allowed_tokens(matcher)
        wrong = set(tokens) ^ set(reference(matcher))
        assert not wrong, (source, [*map(vocab.piece, taken)], [*map(vocab.piece, wrong)][:5])
        # Taking earlier tokens again leads along the texts that an item must differ from.
        liked = [token for token in tokens if token in taken or vocab.piece(token)[:1] in b'",']
        taken.append(rng.choice(liked if liked and rng.random() < 0.5 else tokens))
        assert matcher.accept(taken[-1])
        if matcher.terminated:
            break


@pytest.mark.parametrize("seed", range(120 * SCALE))
def test_random_patterns(vocab, seed):
    check_random_grammar(seed, vocab, naive_tokens)


@pytest.mark.parametrize(
    ("item", "seen", "start", "refused"),
    [
        ({"maxLength": 2}, ["ab", "aé"], "a", ["b", "é", 'b"', "\\u0062"]),
        ({"pattern": "^a[bc]$|^x+$"}, ["ab", "ac"], "", ["a", "ab", "\\u0061"]),
        ({}, ["a.", "a"], "a", ['"', '."', '",']),
        ({}, [], "a", ['","a"', 'b","ab"']),
    ],
)
def test_tokens_that_lead_to_a_seen_item(item, seen, start, refused):
    texts = [*refused, *"abcdefghijx", '."', '!"', '","b"', '","a', "è", "\\u0078"]
    pieces = [bytes([byte]) for byte in range(256)] + [text.encode() for text in texts]
    schema = {"type": "array", "uniqueItems": True, "items": {"type": "string", **item}}
    matcher = ts.Matcher(
        ts.Grammar.json_schema(ts.Vocab([*pieces, b""], eos_ids=[len(pieces)]), schema)
    )
    assert matcher.accept_text(json.dumps([*seen, start])[:-2])
    tokens = allowed_tokens(matcher)
    assert tokens == naive_tokens(matcher)
    assert not {text.encode() for text in refused} & {pieces[token] for token in tokens}


@pytest.fixture(scope="module")
def large_vocab():
    return wordy_vocab(40_000)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ({}, "the ferry"),
        ({"pattern": r"^(\p{L}{1,20} ){1,30}$"}, "the паром left "),
        ({"pattern": r"^(\w+ ){1,50}$"}, "the ferry "),
        ({"pattern": r"^[^\n]{1,80}(\n[^\n]{1,80}){0,20}$"}, "the ferry\\nleft"),
        ({"pattern": "^[а-я]+$"}, "паром"),
        ({"pattern": "^(?!.*ferry)"}, "the ferr"),
        ({"pattern": "^(?!.*(?:ferry|boats|sailing|wind))"}, "the boat"),
        ({"pattern": r"^[a-z]+@[a-z]+\.[a-z]{2,}$", "maxLength": 12}, "ferry@sea.no"),
        ({"pattern": "^[a-z]{6}$"}, "ferrie"),
    ],
)
def test_a_mask_takes_far_fewer_steps_than_there_are_tokens(large_vocab, rule, text):
    schema = {"type": "array", "uniqueItems": True, "items": {"type": "string", **rule}}
    grammar = ts.Grammar.json_schema(large_vocab, schema, max_step_work=len(large_vocab) // 4)
    matcher = ts.Matcher(grammar)
    assert matcher.accept_text("[")
    for character in f'"{text}","{text[:-1]}':
        assert allowed_tokens(matcher)
        assert matcher.accept_text(character)


@pytest.mark.parametrize("rule", [{}, {"minLength": 3}, {"maxLength": 9}])
@pytest.mark.parametrize("words", ["nest", "sat|tea|ion", "tin|sin|мир|é", "tt|on.e|a[io]+s"])
def test_forbidden_sequences(vocab, words, rule):
    schema = {"type": "string", "not": {"pattern": words}, **rule}
    matcher = ts.Matcher(ts.Grammar.json_schema(vocab, schema))
    for character in '"nesim':
        assert matcher.accept_text(character)
        assert allowed_tokens(matcher) == naive_tokens(matcher)


def test_words_may_have_more_letters_than_sixteen_bits_can_number():
    letters = [chr(c) for c in range(0x80, 0x11800) if not 0xD800 <= c <= 0xDFFF]
    pieces = [bytes([byte]) for byte in range(256)] + [f"a{c}".encode() for c in letters]
    vocab = ts.Vocab([*pieces, b"<end>"], eos_ids=[len(pieces)])
    item = {"type": "string", "pattern": "^([^\u4e01\U00011001]|\U00011001x)*$", "maxLength": 2}
    matcher = ts.Matcher(ts.Grammar.json_schema(vocab, item))
    assert matcher.accept_text('"')
    refused = set(range(256, len(pieces))) - set(allowed_tokens(matcher))
    assert {pieces[token].decode() for token in refused} == {"a\u4e01", "a\U00011001"}
