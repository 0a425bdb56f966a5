"""Each style of arguments, written and read in plain Python from the models' documented formats."""

import json
import re
from dataclasses import dataclass, field

from schema_cases import exact_number, parse

SPACE = re.compile(r"[ \t\r\n]*")
NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?", re.ASCII)
ENTITIES = {"&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;"}
TYPES = ["null", "boolean", "number", "string", "array", "object"]
DECODER = json.JSONDecoder(parse_float=exact_number)


class UnwritableError(Exception):
    """The style has no text for the value."""


def type_of(value):
    kinds = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), "number")


def skip(text, at):
    return SPACE.match(text, at).end()


@dataclass
class Tags:
    """A member is `key` with the key in it, `opener` for its type, the value, and `closer`."""

    key: str
    closer: str
    openers: dict = field(default_factory=dict)
    item: tuple = ()
    escapes: str = ""
    trims: bool = False
    spaced: bool = False
    excluded: str = ""

    def opener(self, kind):
        return self.openers.get(kind, self.openers.get("other", ""))

    def write_value(self, value, closer, rng):
        kind = type_of(value)
        if kind == "string":
            if closer in value or (self.excluded and self.excluded in value):
                raise UnwritableError
            lead, trail = (
                "\n" * (self.trims and (edge == "\n" or rng.random() < 0.5))
                for edge in (value[:1], value[-1:])
            )
            body = lead + value + trail
        elif kind == "object" and self.item:
            body = self.write(value, rng)
        elif kind == "array" and self.item:
            body = "".join(self.item[0] + self.write_value(v, self.item[1], rng) for v in value)
        else:
            body = rng.choice(["", "\n"]) + json.dumps(value) + rng.choice(["", " "])
        return self.opener(kind) + body + closer

    def write(self, value, rng):
        text = ""
        for key, member in value.items():
            name = "".join(ENTITIES[c] if c in self.escapes else c for c in key)
            text += rng.choice(["", "\n"]) + self.key.replace("%", name) + "\n" * self.spaced
            text += self.write_value(member, self.closer.replace("%", name), rng)
        return text + rng.choice(["", "\n"])

    def read_value(self, text, at, closer):
        for kind in TYPES:
            if not text.startswith(self.opener(kind), at):
                continue
            start = at + len(self.opener(kind))
            if kind == "string":
                end = text.find(closer, start)
                raw = text[start:end]
                if end >= 0 and not (self.excluded and self.excluded in raw):
                    trimmed = raw.removeprefix("\n").removesuffix("\n") if self.trims else raw
                    yield trimmed, end + len(closer)
                continue
            if self.item and kind in ("array", "object"):
                readings = (self.read if kind == "object" else self.read_items)(text, start)
            else:
                readings = read_json(text, skip(text, start))
            for value, end in readings:
                if type_of(value) == kind and text.startswith(closer, skip(text, end)):
                    yield value, skip(text, end) + len(closer)

    def read_items(self, text, at):
        yield [], skip(text, at)
        if text.startswith(self.item[0], skip(text, at)):
            for item, end in self.read_value(
                text, skip(text, at) + len(self.item[0]), self.item[1]
            ):
                yield from (([item, *rest], last) for rest, last in self.read_items(text, end))

    def read(self, text, at=0):
        """Every reading of a prefix, with where it ends."""
        at = skip(text, at)
        yield {}, at
        before, after = self.key.split("%")
        end = text.find(after, at + len(before))
        if not text.startswith(before, at) or end < 0:
            return
        key = name = text[at + len(before) : end]
        for character in reversed(self.escapes):
            key = key.replace(ENTITIES[character], character)
        at = skip(text, end + len(after)) if self.spaced else end + len(after)
        for value, end in self.read_value(text, at, self.closer.replace("%", name)):
            yield from (({key: value, **rest}, last) for rest, last in self.read(text, end))


def read_json(text, at):
    try:
        yield DECODER.raw_decode(text, at)
    except ValueError:
        return


@dataclass
class Brackets:
    """Like JSON, but for bare keys, its words, and strings that are raw between quotes."""

    marks: str
    quote: str
    words: tuple
    nested: bool

    def write_value(self, value, rng):
        kind = type_of(value)
        if kind == "string":
            fits = self.quote not in value and (self.nested or not re.search(r"[\\\r\n]", value))
            if self.nested and not fits:
                raise UnwritableError
            raw = fits and (self.nested or rng.random() < 0.5)
            return self.quote + value + self.quote if raw else json.dumps(value)
        if kind == "array":
            return "[" + ", ".join(self.write_value(item, rng) for item in value) + "]"
        if kind == "object" and self.nested:
            return self.write(value, rng)
        if kind == "object":
            members = (json.dumps(k) + ":" + self.write_value(v, rng) for k, v in value.items())
            return "{" + ",".join(members) + "}"
        return (
            json.dumps(value) if kind == "number" else self.words[[None, False, True].index(value)]
        )

    def write(self, value, rng):
        members = (key + self.marks[1] + self.write_value(v, rng) for key, v in value.items())
        return self.marks[0] + rng.choice([",", ", "]).join(members) + self.marks[2]

    def read_list(self, text, at, close, read_one):
        parts, at = [], skip(text, at + 1)
        while text[at] != close:
            assert not parts or text[at] == ","
            part, at = read_one(skip(text, at + bool(parts)))
            parts, at = [*parts, part], skip(text, at)
        return parts, at + 1

    def read_object(self, text, at, bare):
        def member(at):
            if bare:
                end = text.index(self.marks[1], at)
                key = text[at:end]
            else:
                key, end = DECODER.raw_decode(text, at)
            value, end = self.read_value(text, skip(text, skip(text, end) + 1))
            return (key, value), end

        members, end = self.read_list(text, at, self.marks[2] if bare else "}", member)
        return dict(members), end

    def read_value(self, text, at):
        if text.startswith(self.quote, at):
            end = text.index(self.quote, at + len(self.quote))
            return text[at + len(self.quote) : end], end + len(self.quote)
        if text[at] == "[":
            return self.read_list(text, at, "]", lambda at: self.read_value(text, at))
        if text[at] == "{":
            return self.read_object(text, at, self.nested)
        if text[at] == '"' and not self.nested:
            return DECODER.raw_decode(text, at)
        for word, value in zip(self.words, [None, False, True], strict=True):
            if text.startswith(word, at):
                return value, at + len(word)
        number = NUMBER.match(text, at)
        return parse(number[0]), number.end()

    def read(self, text):
        assert text[0] == self.marks[0]
        yield self.read_object(text, 0, bare=True)


M3 = "]<]minimax[>["
DSML = "\uff5cDSML\uff5c"
IS_STRING = {"string": ' string="true">', "other": ' string="false">'}
COHERE_TYPES = {"string": "raw", "array": "list", "object": "dict", "other": "json"}
STYLES = {
    "qwen_xml": Tags("<parameter=%>", "</parameter>", trims=True),
    "minimax_xml": Tags('<parameter name="%">', "</parameter>"),
    "glm_xml": Tags("<arg_key>%</arg_key>", "</arg_value>", {"other": "<arg_value>"}, spaced=True),
    "deepseek_xml": Tags(f'<{DSML}parameter name="%"', f"</{DSML}parameter>", IS_STRING),
    "deepseek_v4_1_xml": Tags(f'<{DSML} parameter name="%"', f"</{DSML} parameter>", IS_STRING),
    "kimi_k3_xml": Tags(
        '<|open|>argument key="%"',
        "<|close|>argument<|sep|>",
        {kind: f' type="{kind}"<|sep|>' for kind in TYPES},
        escapes='&"',
    ),
    "cohere_xml": Tags(
        '<cofl:value name="%"',
        "</cofl:value>",
        {kind: f' type="{name}">' for kind, name in COHERE_TYPES.items()},
        item=("<cofl:value", "</cofl:value>"),
        escapes='&"<>',
    ),
    "minimax_m3_xml": Tags(
        M3 + "<%>", M3 + "</%>", item=(M3 + "<item>", M3 + "</item>"), excluded=M3
    ),
    "gemma": Brackets("{:}", '<|"|>', ("null", "false", "true"), nested=True),
    "pythonic": Brackets("(=)", "'", ("None", "False", "True"), nested=False),
    # Markers so short that one token holds several.
    "short": Tags("<%=", ";;", {"string": "s", "array": "[", "object": "{"}, item=("**", ";;")),
    "short, with keys in closers": Tags(
        "<%=", ";%>", {"array": "[", "object": "{"}, item=("**", ";;"), excluded=";"
    ),
}
DESCRIPTIONS = {
    "short": {
        "key_open": "<",
        "key_close": "=",
        "value_open": {"string": "s", "array": "[", "object": "{"},
        "value_close": ";;",
        "nested": True,
        "item_open": "**",
    }
}
DESCRIPTIONS["short, with keys in closers"] = {
    **DESCRIPTIONS["short"],
    "value_open": {"array": "[", "object": "{"},
    "value_close": ";{key}>",
    "item_close": ";;",
}


def readings(style, text):
    return (value for value, end in STYLES[style].read(text) if end == len(text))
