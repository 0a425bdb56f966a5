"""What bench/gpu.py decodes: a vocabulary, a schema with a text that fits, and rows of logits."""

import itertools
import json
import random
import string
from pathlib import Path

import numpy as np
import numpy.typing as npt

import toksieve as ts

WIDTH = 128_256

SCHEMA = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "role": {"enum": ["engineer", "designer", "manager"]},
            "age": {"type": "integer", "minimum": 0},
            "active": {"type": "boolean"},
            "skills": {"type": "array", "items": {"type": "string"}},
            "summary": {"type": "string"},
        },
        "required": ["name", "role", "age", "active", "summary"],
        "additionalProperties": False,
    },
}

PEOPLE = [
    {
        "name": "First Person",
        "role": "engineer",
        "age": 36,
        "active": True,
        "skills": ["compilers", "numerical methods"],
        "summary": "Writes the programs that turn a table of numbers into a plan for the week.",
    },
    {
        "name": "Second Person",
        "role": "manager",
        "age": 52,
        "active": False,
        "summary": "Keeps the budget, and answers the questions that nobody else will.",
    },
]
TEXT = json.dumps(PEOPLE * 4)


def synthetic_vocab() -> ts.Vocab:
    """Bytes, numbers, runs of punctuation, the text's words, and random words for the rest."""
    chance = random.Random(0)
    pieces = dict.fromkeys(["", *map(str, range(1000))])
    for length in (2, 3):
        pieces |= dict.fromkeys(map("".join, itertools.product('",:{}[] \n', repeat=length)))
    for word in "".join(c if c.isalpha() else " " for c in TEXT).split():
        pieces |= dict.fromkeys([word, " " + word])
    while len(pieces) < WIDTH - 256:
        word = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 10)))
        pieces[chance.choices(["", " ", '"'], [40, 60, 0.3])[0] + word] = None
    encoded = [piece.encode() for piece in pieces] + [bytes([byte]) for byte in range(256)]
    return ts.Vocab(encoded, eos_ids=[0])


def tokenize(vocab: ts.Vocab, text: str) -> list[int]:
    """The longest piece each time."""
    ids = {vocab.piece(token): token for token in range(len(vocab))}
    rest = text.encode()
    tokens = []
    while rest:
        length = max(n for n in range(1, 32) if rest[:n] in ids)
        tokens.append(ids[rest[:length]])
        rest = rest[length:]
    return tokens


def logit_rows(path: Path | None, width: int) -> npt.NDArray[np.float32]:
    """Rows from bench/record_logits.py, widened by repeating those outside the top 1%, or else
    normal noise under a few dozen likely tokens."""
    chance = np.random.default_rng(0)
    if path is None:
        rows = chance.normal(0, 2, (64, width)).astype(np.float32)
        for row in rows:
            likely = (width * chance.random(60) ** 4).astype(int)
            row[likely] = 21 - chance.uniform(1.2, 3) * np.log(np.arange(1, 61))
        return rows
    recorded = np.fromfile(path, np.float32)
    rows = recorded[1:].reshape(-1, int(recorded[:1].view(np.int32)[0]))
    tails = [np.resize(row[row < np.quantile(row, 0.99)], width) for row in rows]
    return np.concatenate([rows, tails], axis=1)[:, :width]
