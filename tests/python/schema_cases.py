"""Seeded random schemas and values, and the validator that judges them as the manual does."""

import json
import os
import re
from fractions import Fraction

import jsonschema

# More seeds search further: TOKSIEVE_SEEDS=20 runs twenty times as many.
SCALE = int(os.environ.get("TOKSIEVE_SEEDS", "1"))

KEYS = ["a", "b", "ab", "c", "é", 'q"', ""]
STRINGS = ["", "a", "b", "ab", "abc", "ba", "aaaa", "é", "a\n", '"', "🙂", "2024-02-29", "12"]
NUMBERS = [0, 1, 2, 3, -1, -4, 6, 10, 12, 0.5, 1.5, -2.25]
PATTERNS = [
    "^a",
    "b",
    "^[ab]*$",
    "^(ab)+$",
    "^.{1,2}$",
    "^[^b]{2,9}$",
    r"^\d+$",
    "é|🙂",
    "^(a|ba)$",
]
KEY_PATTERNS = ["^a", "b", "^[ab][ab]", "[^ab]"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(rng, depth=2):
    kind = rng.randrange(7 if depth else 4)
    if kind == 0:
        return rng.choice([None, True, False])
    if kind == 1:
        return rng.choice(NUMBERS)
    if kind in (2, 3):
        return rng.choice(STRINGS if kind == 2 else STRINGS[:3] + NUMBERS[:3])
    if kind == 4:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {key: random_value(rng, depth - 1) for key in rng.sample(KEYS, rng.randrange(4))}


def keyword_makers(rng, depth):
    """For each family of keywords, a function for each keyword that makes a value for it."""

    def child():
        if rng.random() < 0.08:
            return {"$ref": rng.choice(["#", "#/$defs/part"])}
        return random_subschema(rng, depth - 1)

    def same():
        return random_subschema(rng, depth - 1)

    def some(make, most=3):
        return [make() for _ in range(rng.randint(1, most))]

    def keyed(keys, make):
        return {key: make() for key in rng.sample(keys, rng.randint(1, 2))}

    def names():
        return rng.sample(KEYS[:5], rng.randint(1, 2))

    def count():
        return rng.randrange(4)

    return {
        "any": {
            "type": lambda: rng.sample(TYPES, rng.randint(1, 3)),
            "enum": lambda: some(lambda: random_value(rng, 1), 5),
            "const": lambda: random_value(rng, 1),
        },
        "number": {
            **dict.fromkeys(
                ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
                lambda: rng.choice(NUMBERS),
            ),
            "multipleOf": lambda: rng.choice([1, 2, 3, 0.5, 0.25]),
        },
        "string": {
            "minLength": count,
            "maxLength": count,
            "pattern": lambda: rng.choice(PATTERNS),
        },
        "array": {
            "items": child,
            "prefixItems": lambda: some(child, 2),
            "contains": child,
            "unevaluatedItems": child,
            "uniqueItems": lambda: True,
            **dict.fromkeys(["minItems", "maxItems", "minContains", "maxContains"], count),
        },
        "object": {
            "properties": lambda: keyed(KEYS, child),
            "required": names,
            "additionalProperties": child,
            "unevaluatedProperties": child,
            "patternProperties": lambda: keyed(KEY_PATTERNS, child),
            "propertyNames": lambda: random_subschema(rng, 1, "string"),
            "dependentRequired": lambda: keyed(KEYS[:4], names),
            "dependentSchemas": lambda: keyed(KEYS[:4], same),
            **dict.fromkeys(["minProperties", "maxProperties"], count),
        },
        "logic": {
            **dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: some(same)),
            **dict.fromkeys(["not", "if", "then", "else"], same),
        },
    }


def random_subschema(rng, depth, family=None):
    if rng.random() < 0.1:
        return rng.random() < 0.6
    makers = keyword_makers(rng, depth)
    families = ["any", "number", "string"] + ["array", "object", "object"] * (depth > 0)
    family = family or rng.choice(families)
    schema = {}
    if family != "any" and rng.random() < 0.6:
        schema["type"] = rng.choice(["integer", "number"]) if family == "number" else family
    for keyword in rng.sample(list(makers[family]), 1 if family == "any" else rng.randint(1, 3)):
        schema[keyword] = makers[family][keyword]()
    if schema.get("uniqueItems") and rng.random() < 0.8:
        schema["items"] = {"type": rng.sample(TYPES[:5], 2), "allOf": [random_subschema(rng, 0)]}
    while depth > 0 and rng.random() < 0.45:
        keyword = rng.choice(list(makers["logic"]))
        schema[keyword] = makers["logic"][keyword]()
    return schema


def random_schema(rng):
    schema = random_subschema(rng, rng.randint(1, 3))
    part = {"anyOf": [random_subschema(rng, 0), {"items": {"$ref": "#"}, "maxItems": 2}]}
    return {**schema, "$defs": {"part": part}} if isinstance(schema, dict) else schema


def exact_number(text):
    """Only unbounded numbers are written with exponents, so a huge one can be cut short."""
    return Fraction(re.sub(r"([eE][+-]?\d{1,3})\d*", r"\1", text))


def parse(text):
    return json.loads(text, parse_float=exact_number)


def whole_text_pattern(validator, pattern, instance, schema):
    """Python's `$` also matches before a final newline, and its `.` takes more than ECMA's."""
    ecma = pattern.replace("$", r"\Z").replace("^.", "^[^\n\r\u2028\u2029]")
    if validator.is_type(instance, "string") and not re.search(ecma, instance, re.ASCII):
        yield jsonschema.ValidationError(f"{instance!r} does not match {pattern!r}")


def is_integer(checker, instance):
    return checker.is_type(instance, "number") and instance == int(instance)


Validator = jsonschema.validators.extend(
    jsonschema.Draft202012Validator,
    {"pattern": whole_text_pattern},
    type_checker=jsonschema.Draft202012Validator.TYPE_CHECKER.redefine("integer", is_integer),
)


def validator_for(schema):
    return Validator(parse(json.dumps(schema)))
