"""mlx-lm: a logits processor that holds a grammar, and a sampler."""

from toksieve._versions import require

require("mlx-lm", "0.32")

from collections.abc import Mapping
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import make_prompt_cache

from toksieve import _native
from toksieve._calls import frames_of
from toksieve._follower import Follower
from toksieve._native import Grammar, Vocab
from toksieve._transformers import matching_vocab

__all__ = ["LogitsProcessor", "Sampler", "load_vocab"]


def load_vocab(model: Any, tokenizer: Any) -> Vocab:
    """The vocabulary of what `mlx_lm.load` gave. Raises TokenizerError if the two don't match."""
    # Models keep their width under many names. MLX is lazy, so this computes nothing.
    width = model(mx.zeros((1, 1), mx.int32), cache=make_prompt_cache(model)).shape[-1]
    # The ids that mlx-lm stops at, also for a tokenizer that it has yet to wrap.
    eos_ids = getattr(tokenizer, "eos_token_ids", None)
    return matching_vocab(tokenizer, width, sorted(eos_ids) if isinstance(eos_ids, set) else [])


def _current_call() -> object:
    """What mlx-lm made for this sequence alone: a batch's token buffer, or a generator's step."""
    for frame in frames_of("mlx_lm.generate"):
        names = frame.f_locals
        if frame.f_code.co_name.endswith("generate_step"):
            return names.get("_step")
        if hasattr(names.get("self"), "_token_context") and "e" in names:
            return names["self"]._token_context[names["e"]]
    return None


class LogitsProcessor:
    """Keeps each reply inside a grammar. With `max_tokens`, it ends within that many, EOS included.

    One processor may serve many calls, and all the sequences of a batch.
    """

    def __init__(self, grammar: Grammar, *, max_tokens: int | None = None) -> None:
        self._follower = Follower([grammar], max_tokens)

    def reset(self) -> None:
        """Starts new texts. Only a decoding loop of your own needs it, before its next prompts."""
        self._follower.reset()

    def __call__(self, tokens: mx.array, logits: mx.array) -> mx.array:
        width = logits.shape[-1]
        masks, [over] = self._follower.masks(np.asarray(tokens)[None], width, call=_current_call())
        # Only the packed words reach the device, and nothing here waits for the logits.
        bits = mx.array(masks)[..., None] >> mx.arange(32) & 1
        allowed = bits.reshape(1, -1)[:, :width]
        return mx.where(allowed, mx.zeros_like(logits) if over else logits, -mx.inf)


class Sampler:
    """Draws tokens with `toksieve.Sampler`, whose settings these are. Each row drawn is one step.

    mlx-lm shows a sampler no tokens, so penalties stay with its own logits processors.
    """

    def __init__(
        self,
        temperature: float = 1.0,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        seed: int | None = None,
        *,
        temperature_last: bool = False,
        typical_p: float | None = None,
        top_n_sigma: float | None = None,
        logit_bias: Mapping[int, float] | None = None,
        xtc_probability: float | None = None,
        xtc_threshold: float | None = None,
    ) -> None:
        self._sampler = _native.Sampler(
            temperature,
            top_k,
            top_p,
            min_p,
            seed,
            temperature_last=temperature_last,
            typical_p=typical_p,
            top_n_sigma=top_n_sigma,
            logit_bias=logit_bias,
            xtc_probability=xtc_probability,
            xtc_threshold=xtc_threshold,
        )

    def reset(self) -> None:
        """Goes back to step 0, so that the same logits give the same tokens again."""
        self._sampler.reset()

    def __call__(self, logprobs: mx.array) -> mx.array:
        rows = np.ascontiguousarray(logprobs.astype(mx.float32)).reshape(-1, logprobs.shape[-1])
        tokens = [self._sampler.sample(row) for row in rows]
        return mx.array(tokens, mx.uint32).reshape(logprobs.shape[:-1])
