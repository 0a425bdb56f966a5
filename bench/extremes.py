"""Cases far past the usual: long texts, and large grammars."""

import json
from collections.abc import Callable
from random import Random

from corpus import Case
from grammar_corpus import NOUNS, PROSE

# Steps are timed in a window that starts at each of these numbers of tokens.
POSITIONS = (1_000, 100_000)
WINDOW = 1_000


def long_texts() -> list[Case]:
    """Each text repeats a short stretch, so that every window holds the same work."""
    tokens = POSITIONS[-1] + WINDOW
    words = " ".join(PROSE * (tokens // len(PROSE) + 1))
    row = {"name": "Oslo", "count": 12}
    schema = {"type": "array", "items": record({"name": "string", "count": "integer"})}
    left = 'start: list\nlist: list " " WORD | WORD\nWORD: /[A-Za-z]+/\n'
    right = 'start: list\nlist: WORD " " list | WORD\nWORD: /[A-Za-z]+/\n'
    return [
        Case("Regex", "regex", "[A-Za-z]+( [A-Za-z]+)*", [words]),
        Case("Schema", "json_schema", json.dumps(schema), [json.dumps([row] * (tokens // 12))]),
        Case("Left recursion", "lark", left, [words]),
        Case("Right recursion", "lark", right, [words]),
    ]


def record(types: dict[str, str]) -> dict[str, object]:
    return {
        "type": "object",
        "properties": {name: {"type": kind} for name, kind in types.items()},
        "required": list(types)[:1],
        "additionalProperties": False,
    }


def names(count: int) -> list[str]:
    rng = Random(0)
    return [f"{rng.choice(PROSE)}_{rng.choice(NOUNS)}_{number}" for number in range(count)]


def schema_case(title: str, schema: object, values: list[object]) -> Case:
    return Case(title, "json_schema", json.dumps(schema), [json.dumps(value) for value in values])


def enum(count: int) -> Case:
    values = names(count)
    return schema_case(f"{count:,} enum values", {"enum": values}, [*values[:: count // 20]])


def properties(count: int) -> Case:
    keys = names(count)
    value = dict.fromkeys(keys[:: count // 20], "mild weather")
    return schema_case(f"{count:,} properties", record(dict.fromkeys(keys, "string")), [value])


def tools(count: int) -> Case:
    tags, calls = [], []
    for name in names(count):
        schema = record({f"{name}_query": "string", "limit": "integer", "exact": "boolean"})
        content = {"type": "json_schema", "json_schema": schema}
        tags.append({"begin": f"<function={name}>", "content": content, "end": "</function>"})
        arguments = json.dumps({f"{name}_query": "mild weather", "limit": 3})
        calls.append(f"We look for more.\n<function={name}>{arguments}</function>")
    form = {"type": "triggered_tags", "triggers": ["<function="], "tags": tags}
    grammar = json.dumps({"type": "structural_tag", "format": form})
    return Case(f"{count:,} tools", "structural_tag", grammar, calls[:: count // 10])


def max_length(count: int) -> Case:
    schema = {"type": "string", "maxLength": count}
    return schema_case(f"`maxLength` {count:,}", schema, [" ".join(PROSE * 20)])


def large_grammars() -> list[Case]:
    sizes: list[tuple[Callable[[int], Case], int]] = [
        (enum, 10_000),
        (properties, 1_000),
        (tools, 500),
        (max_length, 100_000),
    ]
    return [make(count) for make, size in sizes for count in (size // 10, size)]
