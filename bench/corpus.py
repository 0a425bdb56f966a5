"""The benchmarks' inputs: vocabularies, and grammars with texts that they accept or reject."""

import json
import lzma
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, normalizers

# Each vocabulary's title, a model that has it, and its end-of-sequence token.
VOCABULARIES = {
    "llama3": ("Llama 3", "unsloth/Meta-Llama-3.1-8B-Instruct", 128009),
    "qwen3": ("Qwen 3", "Qwen/Qwen3-0.6B", 151645),
    "gemma3": ("Gemma 3", "unsloth/gemma-3-1b-it", 1),
}


@dataclass(frozen=True)
class Case:
    id: str
    kind: str  # the method of Grammar that compiles it
    grammar: str
    accept: list[str]
    reject: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Vocabulary:
    title: str
    path: Path
    eos: int


def find_vocabulary(name: str, folder: Path | None, scratch: Path) -> Vocabulary:
    """From NAME.json or NAME.json.xz in `folder`, or without one from Hugging Face."""
    title, model, eos = VOCABULARIES[name]
    if folder is None:
        return Vocabulary(title, Path(hf_hub_download(model, "tokenizer.json")), eos)
    path = folder / f"{name}.json"
    if not path.exists():
        packed, path = folder / f"{name}.json.xz", scratch / path.name
        path.write_bytes(lzma.decompress(packed.read_bytes()))
    return Vocabulary(title, path, eos)


@dataclass
class Speller:
    """Tokenizes texts as they are: without Unicode composition or control tokens."""

    vocabulary: Vocabulary

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer: Tokenizer = Tokenizer.from_file(str(self.vocabulary.path))
        tokenizer.encode_special_tokens = True
        if isinstance(tokenizer.normalizer, normalizers.NFC):
            tokenizer.normalizer = normalizers.Sequence([])
        return tokenizer

    def spell(self, case: Case) -> list[tuple[list[int], bool]]:
        """The tokens and the validity of each text that the tokenizer can spell."""
        spelled = []
        for texts, valid in ((case.accept, True), (case.reject, False)):
            for text in texts:
                tokens = self.tokenizer.encode(text, add_special_tokens=False).ids
                if self.tokenizer.decode(tokens) == text:
                    spelled.append(([*tokens, self.vocabulary.eos], valid))
        return spelled


def read_maskbench_file(path: Path) -> Case:
    record = json.loads(path.read_bytes())
    texts: dict[bool, list[str]] = {True: [], False: []}
    for test in record.get("tests", []):
        text = json.dumps(test["data"], ensure_ascii=False)
        # A lone surrogate has no UTF-8, so it stays an escape.
        texts[test["valid"]].append(text.encode(errors="backslashreplace").decode())
    return Case(path.stem, "json_schema", json.dumps(record["schema"]), texts[True], texts[False])


def read_corpus(path: Path) -> list[Case]:
    """From a JSONSchemaBench checkout, or a .jsonl or .jsonl.xz file with a Case on each line."""
    if path.is_dir():
        files = sorted(path.glob("maskbench/data/*.json"))
        if not files:
            raise FileNotFoundError(f"{path} has no maskbench/data/*.json")
        return [read_maskbench_file(file) for file in files]
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    records = (json.loads(line) for line in data.splitlines() if line.strip())
    return [Case(r["id"], r["kind"], r["grammar"], r["accept"], r["reject"]) for r in records]
