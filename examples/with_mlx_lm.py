"""Streams JSON that fits a schema, with mlx-lm. Needs toksieve[mlx]."""

import mlx.core as mx
from mlx_lm import load, stream_generate

import toksieve as ts
from toksieve.mlx_lm import LogitsProcessor, Sampler, load_vocab

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}

model, tokenizer = load("HuggingFaceTB/SmolLM2-135M-Instruct")
model.set_dtype(mx.float32)  # much the fastest on a CPU
vocab = load_vocab(model, tokenizer)
grammar = ts.Grammar.json_schema(vocab, PERSON, closed=True, separators=(", ", ": "))
messages = [{"role": "user", "content": "As JSON: Ada Lovelace died at 36."}]
for response in stream_generate(
    model,
    tokenizer,
    tokenizer.apply_chat_template(messages, add_generation_prompt=True),
    logits_processors=[LogitsProcessor(grammar, max_tokens=60)],
    sampler=Sampler(temperature=0.5, top_p=0.95, seed=1),
    max_tokens=60,
):
    print(response.text, end="", flush=True)
print()
