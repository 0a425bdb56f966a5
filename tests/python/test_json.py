"""The JSON reader against Python's, reached through the members of a tokenizer.json."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toksieve as ts

# The loader builds a tree of an unknown member, and only checks the merges.
MEMBERS = ["other", "merges"]

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=10,
)
texts = st.builds(
    json.dumps, values, ensure_ascii=st.booleans(), indent=st.sampled_from([None, 9, "\t", "\r"])
)
FRAGMENTS = [
    *(bytes([byte]) for byte in b"{}[],:\"\\/'0123-+.eEu \t\n\x00\x0c\x1f\x7f\x80\xc3\xed\xf4\xff"),
    *b"true null NaN Infinity \\u \\ud83d \\ude00 \\u0000 \xc3\xa9 \xed\xa0\x80 //".split(),
    b"",
]


def tokenizer_with(member, text):
    head = b'{"decoder": {"type": "Fuse"}, "model": {"vocab": {"a": 0}, "%s": ' % member.encode()
    return head + text + b"}}"


def python_accepts(document):
    """Python's verdict, less its two liberties: NaN and the like, and lone surrogates."""

    def refuse(name):
        raise ValueError(name)

    try:
        value = json.loads(document.decode(), parse_constant=refuse, object_pairs_hook=list)
        json.dumps(value, ensure_ascii=False).encode()
    except ValueError:
        return False
    return True


def reader_accepts(document):
    try:
        ts.Vocab.from_bytes(document, eos_ids=[0])
    except ts.TokenizerError as error:
        assert "invalid JSON" in str(error)
        assert error.line == document.count(b"\n", 0, error.offset) + 1
        return False
    return True


@pytest.mark.parametrize("member", MEMBERS)
@given(text=texts)
def test_what_python_writes_is_read(member, text):
    assert reader_accepts(tokenizer_with(member, text.encode()))


@settings(max_examples=200)
@given(text=texts, random=st.randoms(use_true_random=True))
def test_damaged_texts_get_pythons_verdict(text, random):
    for _ in range(20):
        damaged = bytearray(text.encode())
        at = random.randint(0, len(damaged))
        damaged[at : at + random.randint(0, 2)] = random.choice(FRAGMENTS)
        for member in MEMBERS:
            document = tokenizer_with(member, damaged)
            assert reader_accepts(document) == python_accepts(document), damaged


@given(strings=st.lists(st.text(), min_size=1, unique=True), escaped=st.booleans())
def test_keys_and_strings_decode_as_in_python(strings, escaped):
    as_keys = {string: token for token, string in enumerate(strings)}
    as_values = [[string, 0] for string in strings]
    for vocab in (as_keys, as_values):
        document = {"decoder": {"type": "Fuse"}, "model": {"vocab": vocab}}
        loaded = ts.Vocab.from_bytes(json.dumps(document, ensure_ascii=escaped), eos_ids=[0])
        assert [piece.decode() for piece in loaded.pieces()] == strings
