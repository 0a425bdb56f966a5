"""Records a model's logits as it writes, for bench/sampling.c. It needs mlx-lm, as the demo does.

The file holds the width as a 32-bit integer, then rows of f32, all little-endian.
"""

import argparse
from pathlib import Path

import mlx.core as mx
import numpy as np
from mlx_lm import load
from mlx_lm.models.cache import make_prompt_cache

import toksieve as ts

PROMPTS = ["Tell a short story about a lighthouse.", "Describe Paris as a JSON object."]
ROWS_PER_PROMPT = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    model, tokenizer, *_ = load(args.model)
    model.set_dtype(mx.float32)
    sampler = ts.Sampler(temperature=0.8, top_p=0.95, seed=0)
    rows = []
    for prompt in PROMPTS:
        cache = make_prompt_cache(model)
        chat = [{"role": "user", "content": prompt}]
        tokens = tokenizer.apply_chat_template(chat, add_generation_prompt=True)
        for _ in range(ROWS_PER_PROMPT):
            rows.append(np.array(model(mx.array([tokens]), cache=cache)[0, -1], dtype="<f4"))
            tokens = [sampler.sample(rows[-1])]
    args.output.write_bytes(len(rows[0]).to_bytes(4, "little") + np.array(rows).tobytes())


if __name__ == "__main__":
    main()
