"""A language model from Hugging Face, run on the CPU by mlx-lm: tokens in, rows of logits out."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
import numpy.typing as npt
from huggingface_hub import snapshot_download
from mlx_lm.models import gpt2
from mlx_lm.models.cache import make_prompt_cache, trim_prompt_cache
from mlx_lm.utils import load_config, load_model, load_tokenizer

import toksieve as ts

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FALLBACK_MODEL = "distilbert/distilgpt2"
MODEL_FILES = ["*.json", "*.jinja", "*.txt", "model*.safetensors", "tokenizer.model"]

Logits = npt.NDArray[np.float32]


class _Gpt2(gpt2.Model):  # type: ignore[misc]
    """Also reads checkpoints such as distilgpt2's, whose names start with "transformer."."""

    def sanitize(self, weights: dict[str, Any]) -> Any:
        return super().sanitize({k.removeprefix("transformer."): v for k, v in weights.items()})


def _folder_of(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    return Path(snapshot_download(name, allow_patterns=MODEL_FILES, ignore_patterns="*/*"))


def _download(name: str | None) -> tuple[str, Path]:
    """The named model, or else the default one, or the fallback if the hub won't serve that."""
    if name:
        return name, _folder_of(name)
    try:
        return DEFAULT_MODEL, _folder_of(DEFAULT_MODEL)
    except OSError as error:
        reason = str(error).strip().partition("\n")[0]
        print(f"The hub won't serve {DEFAULT_MODEL}: {reason}", file=sys.stderr)
        print(f"Using {FALLBACK_MODEL}, which follows no instructions.", file=sys.stderr)
        return FALLBACK_MODEL, _folder_of(FALLBACK_MODEL)


class Model:
    """One sequence. `feed` extends it, and `rewind` takes tokens back."""

    def __init__(self, name: str | None = None) -> None:
        """Load a model by its name on the hub or its folder."""
        self.name, folder = _download(name)
        mx.set_default_device(mx.cpu)
        is_gpt2 = load_config(folder).get("model_type") == "gpt2"
        classes = {"get_model_classes": lambda config: (_Gpt2, gpt2.ModelArgs)} if is_gpt2 else {}
        self._network, config = load_model(folder, **classes)
        # On a CPU, MLX hands only float32 products to BLAS.
        self._network.set_dtype(mx.float32)
        self._tokenizer = load_tokenizer(folder, eos_token_ids=config.get("eos_token_id"))
        self._cache = make_prompt_cache(self._network)
        self.length = 0
        self.vocab = ts.Vocab.from_transformers(
            self._tokenizer,
            eos_ids=sorted(self._tokenizer.eos_token_ids),
            width=config.get("text_config", config).get("vocab_size"),
        )

    def encode(self, text: str) -> list[int]:
        """The tokens of a text, with none added."""
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def encode_prompt(self, prompt: str) -> list[int]:
        """The tokens after which the model answers, in its chat template if it has one."""
        if not self._tokenizer.chat_template:
            return list(self._tokenizer.encode(prompt + "\n"))
        turns = [{"role": "user", "content": prompt}]
        return self.encode(
            self._tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        )

    def feed(self, tokens: Sequence[int]) -> Logits:
        """One forward pass. Row i holds the logits for the token after tokens[i]."""
        logits = self._network(mx.array([list(tokens)]), cache=self._cache)[0]
        self.length += len(tokens)
        return np.asarray(logits, dtype=np.float32)

    def rewind(self, length: int) -> None:
        """Keep only the first `length` tokens."""
        extra = self.length - length
        if extra and trim_prompt_cache(self._cache, extra) != extra:
            raise ValueError(f"the cache of {self.name} cannot take tokens back")
        self.length = length
