"""Fixtures for every test: small vocabularies and tokenizers, the command, and public test sets."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

import toksieve as ts

ROOT = Path(__file__).resolve().parents[2]
END = "<|end|>"

# Seeded and quick. `pytest --hypothesis-profile=deep` searches further, with fresh examples.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "deep", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile("quick")

# What the small tokenizers learn from, so that their tokens cross quotes and split characters.
CORPUS = [
    '{"name": "Ada Lovelace", "age": 36, "tags": ["math", "poetry"], "alive": false}',
    '{"city":"Tromsø","population":77544,"area":2521.27,"capital":null,"coastal":true}',
    '{\n  "items": [\n    {"id": 1, "price": -0.5e10},\n    {"id": 20, "text": "a\\"b\\n"}\n  ]\n}',
    '[[1, 2], [], {}, "", "2024-02-29T12:30:00Z", "ada@example.com", "\\u00e9"]',
    "The quick brown fox jumps over the lazy dog, and then the dog jumps over the fox.",
    "naïve café — 東京 は 日本 の 首都 です。 Привет, мир! 🙂🙃🙂",
    "SELECT name, age FROM people WHERE age >= 18 AND (x + 1) * 2 < 100;",
] * 4


def skip_locally(reason):
    """Skips a test for something that this machine lacks, but that CI must have."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def require():
    """`require(condition, reason)` skips a test locally, and fails it in CI."""
    return lambda condition, reason: condition or skip_locally(reason)


@pytest.fixture(scope="session")
def byte_vocab():
    """Token b is the byte b, and token 256 is EOS."""
    return ts.Vocab([bytes([byte]) for byte in range(256)] + [END.encode()], eos_ids=[256])


@pytest.fixture(scope="session")
def bpe_tokenizer():
    """Byte-level BPE, as in Llama 3 and Qwen. Token 0 is EOS."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=[END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


@pytest.fixture(scope="session")
def sentencepiece_tokenizer():
    """BPE with byte fallback and a dropped leading space, as in Llama 2. Token 0 is EOS."""
    metaspace = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = metaspace
    reserved = [END, *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=550, special_tokens=reserved, show_progress=False)
    learner.train_from_iterator(CORPUS, trainer)
    # A second tokenizer over the same model, in which the byte tokens are not special.
    tokenizer = Tokenizer(learner.model)
    tokenizer.model.byte_fallback = True
    tokenizer.pre_tokenizer = metaspace
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", left=1),
        ]
    )
    tokenizer.add_special_tokens([END])
    return tokenizer


@pytest.fixture(scope="session")
def bpe_file(bpe_tokenizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("bpe") / "tokenizer.json"
    bpe_tokenizer.save(str(path))
    return path


@pytest.fixture(scope="session")
def bpe_vocab(bpe_file):
    return ts.Vocab.from_file(bpe_file, eos_ids=[0])


@pytest.fixture(scope="session")
def sentencepiece_vocab(sentencepiece_tokenizer):
    return ts.Vocab.from_transformers(sentencepiece_tokenizer, eos_ids=[0])


@pytest.fixture(scope="session")
def build_folder():
    """The CMake build folder that the package was imported from."""
    folder = Path(ts.__file__).parents[2]
    if not (folder / "CMakeCache.txt").exists():
        skip_locally("toksieve was not imported from a build folder: run `make test`")
    return folder


@pytest.fixture(scope="session")
def cli():
    """The path of the `toksieve` command: the one built with the package, or one installed."""
    found = shutil.which("toksieve", path=Path(ts.__file__).parents[2]) or shutil.which("toksieve")
    if not found:
        skip_locally("the toksieve command is not built")
    return Path(found)


@pytest.fixture(scope="session")
def shared():
    """The folder of public test sets beside the checkout."""
    folder = Path(os.environ.get("TOKSIEVE_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip("there is no ../shared")
    return folder
