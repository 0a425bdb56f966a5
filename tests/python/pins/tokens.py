"""The tokens of a table of seeds, for each sampler setting and each way to draw. Other tests hold
the back ends equal, and test_sample_recipe.c pins tokens on each of them, Arm's included."""

import ml_dtypes
import numpy as np

import toksieve as ts

WIDTH, STEPS = 3000, 10
SEEDS = [0, 1, 2**32, 2**64 - 1]
PROMPT = [7, 300, 2999, 7, 300]
# These make the same few tokens come again and again, so that the history matters.
FAVOURED = {"logit_bias": {7: 14, 300: 13.75, 2999: 13.5}}
PENALIZED = FAVOURED | {"frequency_penalty": 2}
REPEATED = FAVOURED | {"dry_multiplier": 3}
SETTINGS = {
    "plain": {},
    "greedy": {"temperature": 0},
    "temperature": {"temperature": 0.7},
    "top_k": {"top_k": 40},
    "top_p": {"top_p": 0.9},
    "min_p": {"min_p": 0.05},
    "all filters": {"temperature": 1.5, "top_k": 500, "top_p": 0.9, "min_p": 0.05},
    "temperature_last": {"temperature": 1.5, "top_p": 0.9, "temperature_last": True},
    "typical_p": {"typical_p": 0.5},
    "top_n_sigma": {"top_n_sigma": 0.5},
    "xtc": {"xtc_probability": 0.5, "xtc_threshold": 0.001},
    "mirostat": {"mirostat_tau": 5, "mirostat_eta": 0.5},
    "logit_bias": FAVOURED,
    "banned_ids": FAVOURED | {"banned_ids": [7]},
    "min_tokens": FAVOURED | {"min_tokens": 3, "eos_ids": [7, 300]},
    "repetition_penalty": FAVOURED | {"repetition_penalty": 1.5},
    "frequency_penalty": PENALIZED,
    "presence_penalty": FAVOURED | {"presence_penalty": 4},
    "count_prompt": PENALIZED | {"count_prompt": True},
    "penalty_window": PENALIZED | {"penalty_window": 1},
    "dry": REPEATED,
    "dry_base": REPEATED | {"dry_base": 8, "dry_allowed_length": 1},
    "dry_window": REPEATED | {"dry_allowed_length": 1, "dry_window": 3},
    "dry_breaker_ids": REPEATED | {"dry_allowed_length": 1, "dry_breaker_ids": [7]},
}


def logits_at(step, width=WIDTH):
    """Exact in float32, and from no library's generator."""
    ids = np.arange(width, dtype=np.uint32) + np.uint32(step * 7919)
    return (ids * np.uint32(2654435761) >> 16).astype(np.float32) / 8192 - 4


def decode(seed, settings, dtype=np.float32, width=WIDTH, mask=None, first_step=0):
    sampler = ts.Sampler(seed=seed, **settings)
    sampler.set_prompt(PROMPT)
    for step in range(STEPS):
        token = sampler.sample(logits_at(step, width).astype(dtype), mask, first_step + step)
        sampler.accept(token)
        yield token


def verify_drafts(seed):
    """Rejection sampling, against a draft model that is sure of a wrong token, or of none."""
    sampler, batch = ts.Sampler(seed=seed, top_k=4), ts.Batch()
    for step in range(0, 3 * STEPS, 3):
        logits = np.stack([logits_at(step + position) for position in range(3)])
        drafts = logits[:2].argmax(axis=1)
        probabilities = np.zeros((2, WIDTH), np.float32)
        probabilities[[0, 1], drafts] = probabilities[:, 0] = 0.5
        result = batch.step(logits, None, [sampler], [drafts], draft_probabilities=[probabilities])
        result.check()
        yield from result.tokens[0]


def search_beams():
    search = ts.BeamSearch(beams=3, eos_ids=[1])
    for step in range(STEPS):
        search.step(np.stack([logits_at(step * 3 + beam) for beam in range(3)]))
    return [token for beam in search.live for token in beam.tokens]


def read(build_folder):
    nucleus = {"temperature": 0.8, "top_p": 0.95}
    mask = np.full(ts.mask_words(WIDTH), 0x01100401, np.int32)
    runs = {"beams": search_beams()}
    for seed in SEEDS:
        ways = {name: decode(seed, settings) for name, settings in SETTINGS.items()} | {
            "float16": decode(seed, nucleus, dtype=np.float16),
            "bfloat16": decode(seed, nucleus, dtype=ml_dtypes.bfloat16),
            "wide": decode(seed, nucleus, width=262_400),
            "masked": decode(seed, nucleus, mask=mask),
            "late steps": decode(seed, nucleus, first_step=2**32 - 3),
            "draft probabilities": verify_drafts(seed),
        }
        runs |= {f"{name}, seed {seed}": tokens for name, tokens in ways.items()}
    return {name: " ".join(map(str, tokens)) for name, tokens in runs.items()}
