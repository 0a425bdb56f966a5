"""Writes JSON that fits a schema, with llama-cpp-python: with_llama_cpp.py MODEL.gguf"""

import sys

from llama_cpp import Llama

import toksieve as ts
from toksieve.llama_cpp import LogitsProcessor, load_vocab

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}

if len(sys.argv) != 2:
    sys.exit(__doc__)
llm = Llama(sys.argv[1], verbose=False)
grammar = ts.Grammar.json_schema(load_vocab(llm), PERSON, closed=True, separators=(", ", ": "))
messages = [{"role": "user", "content": "As JSON: Ada Lovelace died at 36."}]
with LogitsProcessor(llm, grammar, max_tokens=60) as processor:
    response = llm.create_chat_completion(messages, logits_processor=[processor], max_tokens=60)
print(response["choices"][0]["message"]["content"])
