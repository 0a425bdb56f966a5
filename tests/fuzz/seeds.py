"""Writes a starting corpus and a dictionary for each fuzzer: python tests/fuzz/seeds.py FOLDER"""

import json
import random
import re
import struct
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/python"))
import schema_cases  # noqa: E402
import test_masks  # noqa: E402
import test_schema  # noqa: E402
import test_structural_tags  # noqa: E402


def examples(pattern):
    return [path.read_text() for path in sorted((ROOT / "examples/grammars").glob(pattern))]


def gguf():
    def text(value):
        return struct.pack("<Q", len(value)) + value

    pieces = [b"</s>", b"<0x0A>", "\u2581a".encode()]
    fields = [
        text(b"tokenizer.ggml.model") + struct.pack("<I", 8) + text(b"llama"),
        text(b"tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 3) + b"".join(map(text, pieces)),
        text(b"tokenizer.ggml.token_type") + struct.pack("<IIQ3i", 9, 5, 3, 3, 6, 1),
        text(b"tokenizer.ggml.eos_token_id") + struct.pack("<II", 4, 0),
    ]
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(fields)) + b"".join(fields)


def tokenizers():
    added = [{"id": 0, "content": "<e>", "special": True}]
    bpe = {"type": "BPE", "vocab": {"<e>": 0, "Ġa": 1, "<0x41>": 2}, "merges": [["a", "b"]]}
    unigram = {"type": "Unigram", "vocab": [["<e>", 0], ["▁a", -1]], "byte_fallback": True}
    replace = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    sequence = {"type": "Sequence", "decoders": [replace, {"type": "ByteFallback"}]}
    for model in (bpe, unigram):
        for decoder in ({"type": "ByteLevel"}, {"type": "Metaspace", "replacement": "▁"}, sequence):
            yield {"added_tokens": added, "model": model, "decoder": decoder}
    yield from ("YQ== 0\nw6k= 1\n", gguf())


CORPORA = {
    "json_schema": [
        *(schema_cases.random_schema(random.Random(seed)) for seed in range(300)),
        *(case[0] for case in test_schema.CASES.values()),
        *test_masks.SCHEMAS,
    ],
    "regex": [*test_masks.PATTERNS, r"(?i)\ba(?<=a)(?=.{2,9}$)[^\W\d]\u{e9}|(?P<x>\p{Lu}){12}?"],
    "gbnf": [
        *examples("*.gbnf"),
        'root ::= <c> !<[1]> ("a" root | [^b]{2,9})* x?\nx ::= x "b" | .',
    ],
    "lark": [
        *examples("*.lark"),
        'start: (A | "b"i)~2..9 <c> %json {}\nA: /a+/ & ~"aa"\n%ignore " "',
    ],
    "structural_tag": [
        {"type": "structural_tag", "format": case[0]}
        for case in test_structural_tags.FORMATS.values()
    ],
    "tokenizer": list(tokenizers()),
}

for name, seeds in CORPORA.items():
    folder = Path(sys.argv[1]) / name
    folder.mkdir(parents=True, exist_ok=True)
    words = set()
    for index, seed in enumerate(seeds):
        text = seed if isinstance(seed, str | bytes) else json.dumps(seed, default=float)
        data = text if isinstance(text, bytes) else text.encode()
        (folder / f"seed{index}").write_bytes(data)
        words.update(re.findall(rb'"[$\w]{2,24}":|%\w+', data))
    entries = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in [b"|", *words])
    folder.with_suffix(".dict").write_text("".join(sorted(entries)))
