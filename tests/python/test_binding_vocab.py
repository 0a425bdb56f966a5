"""Vocab: each way to make one, and what it tells."""

import copy
import json
from types import SimpleNamespace

import numpy as np
import pytest
from tokenizers import AddedToken

import toksieve as ts


def test_pieces_may_be_bytes_or_text():
    pieces = iter([b"", "é", bytearray(b"\xff\0"), b"<s>"])
    vocab = ts.Vocab(pieces, eos_ids=np.array([0]), control_ids={3}, width=40)
    assert vocab.pieces() == (b"", "é".encode(), b"\xff\0", b"<s>")
    assert (len(vocab), vocab.width, vocab.mask_words, vocab.eos_ids) == (4, 40, 2, (0,))
    assert vocab.is_control(3) and not vocab.is_control(1)
    assert vocab.piece(39) == b"" and list(vocab.new_mask()) == [0, 0]
    assert [ts.mask_words(width) for width in (0, 32, 33)] == [0, 1, 2]


def test_the_leading_space_is_a_choice():
    assert not ts.Vocab([b"", b" a"], [0]).drops_leading_space
    assert ts.Vocab([b"", b" a"], [0], leading_space="drop").drops_leading_space


def test_a_path_its_contents_and_the_live_tokenizer_agree(bpe_tokenizer, bpe_file, bpe_vocab):
    assert len(bpe_vocab) == bpe_tokenizer.get_vocab_size()
    for vocab in (
        ts.Vocab.from_file(str(bpe_file), [0]),
        ts.Vocab.from_bytes(bpe_file.read_bytes(), eos_ids=[0]),
        ts.Vocab.from_transformers(bpe_tokenizer, eos_ids=[0]),
    ):
        assert vocab.pieces() == bpe_vocab.pieces()


def test_live_pieces_spell_the_text(sentencepiece_tokenizer, sentencepiece_vocab):
    ids = sentencepiece_tokenizer.encode("the fox in 大阪").ids
    assert b"".join(map(sentencepiece_vocab.piece, ids)).decode() == " the fox in 大阪"
    assert sentencepiece_vocab.drops_leading_space


def test_tokens_added_to_a_live_tokenizer_count(bpe_tokenizer):
    backend = copy.deepcopy(bpe_tokenizer)
    backend.add_tokens(["<think>"])
    backend.add_special_tokens([AddedToken("<|turn|>", special=True)])
    think, turn = backend.token_to_id("<think>"), backend.token_to_id("<|turn|>")
    tokenizer = SimpleNamespace(backend_tokenizer=backend, eos_token_id=0)
    model = SimpleNamespace(
        generation_config=SimpleNamespace(eos_token_id=[turn, 0]),
        config=SimpleNamespace(get_text_config=lambda: SimpleNamespace(vocab_size=1024)),
    )
    assert ts.Vocab.from_transformers(tokenizer).eos_ids == (0,)
    vocab = ts.Vocab.from_transformers(tokenizer, model)
    assert (set(vocab.eos_ids), vocab.width) == ({0, turn}, 1024)
    assert vocab.piece(think) == b"<think>"
    assert vocab.is_control(turn) and not vocab.is_control(think)


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: ts.Vocab([b"a"]), ts.ArgumentError, "(?i)eos"),
        (lambda: ts.Vocab([b"a"], [5]), ts.ArgumentError, "5"),
        (lambda: ts.Vocab([b"a"], [1 << 40]), ts.ArgumentError, "eos_ids: .* out of range"),
        (lambda: ts.Vocab([b"a"], 0), TypeError, "eos_ids must be a list"),
        (lambda: ts.Vocab([b"a"], [0.0]), TypeError, "each of eos_ids must be an integer"),
        (lambda: ts.Vocab([b"a", None], [0]), TypeError, "each of pieces must be a str or bytes"),
        (lambda: ts.Vocab("tokenizer.json", [0]), TypeError, "pieces must be a list"),
        (lambda: ts.Vocab([b"a"], [0], width=-1), ts.ArgumentError, "width must be from 0"),
        (lambda: ts.Vocab([b"a"], [0], leading_space="no"), ts.ArgumentError, "'auto', 'keep'"),
        (lambda: ts.Vocab(), TypeError, "missing the argument 'pieces'"),
        (lambda: ts.Vocab([b"a"], [0], eos_ids=[0]), TypeError, "multiple values .* 'eos_ids'"),
        (lambda: ts.Vocab([b"a"], eos=[0]), TypeError, "unexpected keyword argument 'eos'"),
        (lambda: ts.Vocab([b"a"], [0], (), 1, 2), TypeError, "at most 4 positional"),
        (lambda: ts.Vocab([b"a"], [0]).piece(1), ts.ArgumentError, "token 1 is out of range"),
        (lambda: ts.Vocab([b"a"], [0]).is_control(-1), ts.ArgumentError, "out of range"),
        (lambda: ts.Vocab.from_file("no-such.json", [0]), OSError, "no-such.json"),
        (lambda: ts.Vocab.from_bytes(json.dumps({"a": 1}), [0]), ts.TokenizerError, "model"),
        (lambda: ts.Vocab.from_transformers("gpt2"), ts.TokenizerError, "str is not backed"),
    ],
)
def test_bad_input_is_named(make, kind, message):
    with pytest.raises(kind, match=message):
        make()


def test_clearing_the_cache_changes_no_mask(bpe_vocab):
    def mask_of(grammar):
        matcher, mask = ts.Matcher(grammar), bpe_vocab.new_mask()
        assert matcher.accept_text('"a')
        matcher.fill(mask)
        return mask

    schema = {"type": "string", "pattern": "^[a-m]+$"}
    living = ts.Grammar.json_schema(bpe_vocab, schema)
    before = mask_of(living)
    bpe_vocab.clear_cache()
    assert mask_of(living) == before
    assert mask_of(ts.Grammar.json_schema(bpe_vocab, schema)) == before
