"""The model and the schemas that every engine is tested with, and the judge of their output."""

import json
import re
from pathlib import Path

from jsonschema import Draft202012Validator

ROOT = Path(__file__).resolve().parents[2]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OTHER_MODEL = "distilbert/distilgpt2"
SEEDS = range(5)
BUDGET = 32


def record(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def text(**limits):
    return {"type": "string", **limits}


INTEGER = {"type": "integer", "minimum": 1, "maximum": 120}
LIST = {"anyOf": [{"type": "null"}, record(n={"$ref": "#"})]}
CASES = [
    ("Name a city.", record(city=text(maxLength=12))),
    ("Ada is 36. How old is she?", record(age=INTEGER)),
    ("Is the sky blue?", record(ok={"type": "boolean"})),
    ("Pick a colour.", {"enum": ["red", "grön", "青", None]}),
    ("List some numbers.", {"type": "array", "items": INTEGER, "minItems": 2, "maxItems": 3}),
    ("When did the Berlin Wall fall?", text(format="date")),
    ("Invent a flight number.", text(pattern="^[A-Z]{2}[0-9]{3}$")),
    ("Give a probability.", record(p={"type": "number", "exclusiveMinimum": 0, "maximum": 1})),
    ("Nest something.", LIST),
    ("Pick two.", {"type": "array", "items": {"enum": ["a", "b", "c"]}, "uniqueItems": True}),
]


def check(reply, schema):
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    validator.validate(json.loads(reply))


def chat(tokenizer, prompt):
    turns = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)


def snippets(page, language):
    """The code blocks of a page of the manual."""
    source = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", source, re.MULTILINE | re.DOTALL)
    assert found
    return found
