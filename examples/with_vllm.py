"""One batch with a schema, a regex and a free request, in vLLM. Needs toksieve[vllm]."""

from pydantic import BaseModel, Field
from vllm import LLM, SamplingParams

from toksieve.vllm import request_args


class Person(BaseModel):
    name: str = Field(max_length=30)
    age: int = Field(ge=0, le=120)


if __name__ == "__main__":  # vLLM's workers import this file again
    llm = LLM(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        logits_processors=["toksieve.vllm:LogitsProcessor"],
        # These let it start quickly, and in little memory.
        dtype="float32",
        enforce_eager=True,
        kv_cache_memory_bytes=1 << 28,
        max_model_len=256,
        max_num_seqs=4,
    )
    requests = {
        "As JSON: Ada Lovelace died at 36.": request_args("json_schema", Person),
        "In which year did the Berlin Wall fall?": request_args("regex", "[0-9]{4}"),
        "Say hello.": None,
    }
    chats = [[{"role": "user", "content": prompt}] for prompt in requests]
    params = [
        SamplingParams(temperature=0, max_tokens=32, extra_args=each) for each in requests.values()
    ]
    for result in llm.chat(chats, params):
        print(result.outputs[0].text)
