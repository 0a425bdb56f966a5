"""What the tests of batches, drafts and beams share: a toy model, and decoding the slow way."""

import zlib

import numpy as np

import toksieve as ts

CITY = {
    "type": "object",
    "properties": {"city": {"const": "Oslo"}},
    "required": ["city"],
    "additionalProperties": False,
}
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 6},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
        "tags": {"type": "array", "items": {"enum": ["math", "poetry"]}, "maxItems": 2},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}
SUMS = 'root ::= sum\nsum ::= sum "+" term | term\nterm ::= [0-9] | "(" sum ")"'


class ToyModel:
    """Logits that are a fixed function of the tokens so far."""

    def __init__(self, width, spread=2.0, seed=0):
        self.table = np.random.default_rng(seed).normal(0, spread, (509, width)).astype(np.float32)

    def __call__(self, tokens):
        return self.table[zlib.crc32(np.array(tokens, np.int32)) % len(self.table)]

    def after_drafts(self, tokens, drafts, parents=None):
        """A row for each position of a chain or a tree."""
        paths = [list(tokens)]
        for index, draft in enumerate(drafts):
            paths.append([*paths[parents[index] + 1 if parents else index], draft])
        return [self(path) for path in paths]


def small_vocab(*pieces):
    """Token 0 is EOS, and the pieces follow."""
    return ts.Vocab([b"<end>", *(piece.encode() for piece in pieces)], eos_ids=[0])


def mask_of(matcher):
    mask = np.zeros(matcher.grammar.vocab.mask_words, np.int32)
    matcher.fill(mask)
    return mask


def allowed(mask):
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()


def is_open(masks):
    return bool((masks == -1).all())


def decode_alone(model, matcher, sampler, limit):
    """With no batch: fill, sample and accept, up to token 0."""
    tokens = []
    while len(tokens) < limit and tokens[-1:] != [0]:
        tokens.append(sampler.sample(model(tokens), mask_of(matcher) if matcher else None))
        assert not matcher or matcher.accept(tokens[-1])
        sampler.accept(tokens[-1])
    return tokens


def grammars_of_each_kind(vocab):
    rng = np.random.default_rng(0)
    pops, pushes = rng.integers(0, 3, (2, len(vocab))).tolist()
    return [
        ts.Grammar.json_schema(vocab, PERSON, separators=(", ", ": ")),
        ts.Grammar.json_schema(vocab, {"type": "array"}, max_whitespace=1),
        ts.Grammar.regex(vocab, r"[a-z]{2,9}@(example|dog)\.com"),
        ts.Grammar.gbnf(vocab, SUMS),
        ts.Grammar.stack_machine(vocab, pops, pushes, pops),
    ]
