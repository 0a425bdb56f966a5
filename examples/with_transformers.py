"""From a sentence to a typed object, with transformers. Needs toksieve[transformers]."""

from pydantic import BaseModel, Field
from transformers import AutoModelForCausalLM, AutoTokenizer

from toksieve.transformers import generate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Person(BaseModel):
    name: str = Field(max_length=30)
    age: int = Field(ge=0, le=120)


model = AutoModelForCausalLM.from_pretrained(MODEL)
tokenizer = AutoTokenizer.from_pretrained(MODEL)
print(repr(generate(model, tokenizer, "As JSON: Ada Lovelace died at 36.", Person)))
