"""Arguments in styles other than JSON, against jsonschema and a plain writer and reader of each."""

import json
import random

import pytest
from schema_cases import FOCUSED, SCALE, random_subschema, random_value, validator_for
from style_cases import DESCRIPTIONS, DSML, M3, STYLES, UnwritableError, readings
from walks import FRAGMENTS, allowed_tokens, naive_tokens

import toksieve as ts

CONTROLS = ["<end>", '<|"|>', "<|open|>", "<|sep|>", "<arg_value>", "</arg_value>", DSML, M3]
EOS, QUOTE, OPEN, SEP, VALUE, END_VALUE = range(256, 262)
PARTS = [
    *[
        "</",
        "<",
        ">",
        "parameter",
        "=",
        "arg_key>",
        "<|",
        "|>",
        "\n",
        "\n",
        "'",
        ")",
        "(",
        "cofl:value",
    ],
    *[";;", ";", "**", "s", "a", "b", "None", " type=", "]<]", "</parameter>", "<parameter=", "1"],
]


def marked_vocab():
    """Every byte, control tokens for markers, and tokens that run across markers and values."""
    rng = random.Random(0)
    pieces = [bytes([byte]) for byte in range(256)] + [text.encode() for text in CONTROLS]
    for _ in range(900):
        parts = [
            rng.choice(rng.choice([PARTS, PARTS, FRAGMENTS])) for _ in range(rng.randint(1, 4))
        ]
        pieces.append("".join(parts).encode())
    return ts.Vocab(pieces, eos_ids=[EOS], control_ids=range(256, 256 + len(CONTROLS)))


VOCAB = marked_vocab()


def compiled(schema, style, options=(), **fields):
    style = DESCRIPTIONS.get(style, style) if isinstance(style, str) else style
    format_ = {"type": "json_schema", "json_schema": schema, "style": style, **fields}
    return ts.Grammar.structural_tag(VOCAB, {"format": format_}, **dict(options))


def takes(grammar, *parts):
    matcher = ts.Matcher(grammar)
    for part in parts:
        if isinstance(part, int):
            assert (part in allowed_tokens(matcher)) == (part in naive_tokens(matcher))
        if not (matcher.accept if isinstance(part, int) else matcher.accept_text)(part):
            return False
    return EOS in allowed_tokens(matcher)


def arguments(**properties):
    return {"properties": properties, "additionalProperties": False}


def random_arguments(rng):
    if rng.random() < 0.1:
        focused = rng.choice(FOCUSED)(rng)
        if '"$ref"' not in json.dumps(focused):
            is_object = focused["type"] == "object" and rng.random() < 0.5
            return focused if is_object else {**arguments(a=focused), "required": ["a"]}
    schema = random_subschema(rng, 2, "object")
    if rng.random() < 0.6 or not isinstance(schema, dict):
        members = {key: random_subschema(rng, rng.randint(0, 2)) for key in ("a", "ab", 'q"')}
        schema = {"properties": members, "required": rng.sample(["a", "ab"], rng.randrange(3))}
        schema["additionalProperties"] = rng.random() < 0.3
    return {**schema, "$defs": {"part": {"items": {"$ref": "#"}, "maxItems": 2}}}


def random_grammars(style, count, **fields):
    """Those of some random schemas that compile, as JSON too."""
    for seed in range(count * SCALE):
        rng = random.Random(f"{style}{seed}")
        schema = random_arguments(rng)
        try:
            compiled(schema, "json")
            yield rng, schema, compiled(schema, style, **{"any_order": seed % 2 == 0, **fields})
        except ts.GrammarError as error:
            assert error.status in ("unsatisfiable", "unsupported", "limit"), error


def has_plain_keys(value):
    if isinstance(value, list):
        return all(map(has_plain_keys, value))
    return not isinstance(value, dict) or all(
        key.isascii() and key.isalpha() and has_plain_keys(member) for key, member in value.items()
    )


@pytest.mark.parametrize("style", STYLES)
def test_a_style_takes_what_json_does_and_nothing_invalid(style):
    outcomes = {True: 0, False: 0}
    for rng, schema, grammar in random_grammars(style, 60, any_order=True):
        as_json, validator = compiled(schema, "json", any_order=True), validator_for(schema)
        for _ in range(30):
            value = {
                key: random_value(rng) for key in rng.sample(["a", "ab", "c"], rng.randrange(4))
            }
            try:
                text = STYLES[style].write(value, rng)
            except UnwritableError:
                continue
            taken = takes(grammar, text)
            outcomes[taken] += 1
            if taken:
                assert any(map(validator.is_valid, readings(style, text))), (schema, text)
            elif has_plain_keys(value):
                assert not takes(as_json, json.dumps(value)), (schema, text)
    assert min(outcomes.values()) > 50


@pytest.mark.parametrize("style", STYLES)
def test_random_texts_have_exact_masks_end_in_time_and_are_valid(style):
    walks = 0
    for rng, schema, grammar in random_grammars(style, 24):
        try:
            budget = (
                grammar.min_tokens
                + rng.choice([0, 3, 30, 60, 90])
                + 270 * ("%" in getattr(STYLES[style], "closer", ""))
            )
        except ts.Error as error:
            assert error.status == "unsupported", error
            continue
        matcher, free, text = ts.Matcher(grammar, max_tokens=budget), ts.Matcher(grammar), b""
        for _ in range(budget):
            tokens = allowed_tokens(matcher)
            if rng.random() < 0.3:
                assert tokens == naive_tokens(matcher), (schema, text)
                assert allowed_tokens(free) == naive_tokens(free), (schema, text)
            solid = [t for t in tokens if t != EOS and VOCAB.piece(t).strip()]
            token = rng.choice(solid if solid and rng.random() < 0.9 else tokens)
            assert matcher.accept(token)
            assert free.accept(token)
            if matcher.terminated:
                break
            text += CONTROLS[token - 256].encode() if 0 < token - 256 < 8 else VOCAB.piece(token)
        assert matcher.terminated, (schema, text)
        assert any(map(validator_for(schema).is_valid, readings(style, text.decode()))), (
            schema,
            text,
        )
        walks += 1
    assert walks > 10


def qwen(**values):
    return "".join(f"<parameter={key}>{value}</parameter>" for key, value in values.items())


@pytest.mark.parametrize(
    "string", [{}, {"maxLength": 30}, {"minLength": 1}, {"pattern": "^a"}, {"not": {"const": "b"}}]
)
def test_a_raw_string_never_holds_its_closer(string):
    grammar = compiled(arguments(s={"type": "string", **string}), "qwen_xml")
    assert takes(grammar, qwen(s='a</parameter "\\<'))
    assert not takes(grammar, qwen(s="a</parameter>b"))


def test_an_enum_loses_only_the_values_that_hold_the_closer():
    grammar = compiled(arguments(s={"enum": ["a</parameter>", "a<", "", "\0", "\n"]}), "qwen_xml")
    assert all(takes(grammar, qwen(s=text)) for text in ["a<", "", "\0", "\n\n\n"])
    assert not any(takes(grammar, qwen(s=text)) for text in ["a</parameter>", '"a<"', " a<"])


def test_a_json_string_inside_a_tag_may_hold_the_closer():
    grammar = compiled(arguments(s={"type": "array"}), "qwen_xml")
    assert takes(grammar, qwen(s='["</parameter>"]'))


def test_a_string_does_not_end_with_what_makes_its_closer_come_early():
    grammar = compiled(arguments(s={"type": "string", "minLength": 2}), "short")
    assert takes(grammar, "<s=s;a;;")
    assert not takes(grammar, "<s=sa;;;")


@pytest.mark.parametrize("string", [{"minLength": 2, "maxLength": 2}, {"pattern": "^[a\n]{2}$"}])
def test_one_newline_at_each_end_is_not_part_of_the_string(string):
    grammar = compiled(arguments(s={"type": "string", **string}), "qwen_xml")
    for length in range(6):
        for bits in range(1 << length):
            text = "".join("a\n"[bits >> at & 1] for at in range(length))
            wanted = len(text.removeprefix("\n").removesuffix("\n")) == 2
            assert takes(grammar, qwen(s=text)) == wanted, text


def test_keys_in_any_order_come_once_and_none_is_missing():
    schema = {"properties": {"a": True, "b": True}, "required": ["a"]}
    grammar = compiled(schema, "qwen_xml", any_order=True)
    assert takes(grammar, qwen(b=1, **{"x-y": 2}, a=3))
    assert not takes(grammar, qwen(b=1))
    assert not takes(grammar, qwen(a=1) + qwen(a=1))
    assert not takes(compiled(schema, "qwen_xml"), qwen(b=1, a=3))


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("key", ["a-b", "a b", "é", 'a"b', "a&b", "a\\b", "a!"])
def test_declared_keys_need_not_be_identifiers(style, key):
    schema = {**arguments(**{key: {"const": 1}, "a": {"const": 2}}), "required": [key, "a"]}
    if key == 'a"b' and style.startswith("deepseek"):
        with pytest.raises(ts.GrammarError, match="no object that the style can write"):
            compiled(schema, style)
        return
    assert takes(compiled(schema, style), STYLES[style].write({key: 1, "a": 2}, random.Random(0)))


@pytest.mark.parametrize("key", ["", "a:b", " a", "a ", "}a", '<|"|>a'])
def test_a_key_that_would_be_read_as_another_is_not_offered(key):
    grammar = compiled(arguments(**{key: True, "b": True}), "gemma")
    assert takes(grammar, "{b:1}")
    assert not takes(grammar, "{" + key + ":1}")


@pytest.mark.parametrize("style", STYLES)
def test_unique_items_run_out_without_a_dead_end(style):
    items = {"type": "array", "items": {"enum": ["a", "ab", 7]}, "uniqueItems": True, "minItems": 3}
    schema = {**arguments(s=items), "required": ["s"]}
    grammar, rng = compiled(schema, style, max_whitespace_cnt=1), random.Random(0)
    assert takes(grammar, STYLES[style].write({"s": [7, "ab", "a"]}, rng))
    assert not takes(grammar, STYLES[style].write({"s": ["a", 7, "a"]}, rng))
    for spare in [0, 1, 2, 5] * 3 + [500] * 8:
        matcher = ts.Matcher(grammar, max_tokens=grammar.min_tokens + spare)
        while not matcher.terminated:
            assert matcher.next_bytes() or EOS in allowed_tokens(matcher)
            assert matcher.accept(rng.choice(allowed_tokens(matcher)))


def items(**keywords):
    return {"type": "array", "uniqueItems": True, "items": {"type": "string", **keywords}}


class Members(dict):
    """An object that may repeat a key."""

    def __init__(self, keys):
        super().__init__(dict.fromkeys(keys, 1))
        self.items = lambda: [(key, 1) for key in keys]


COUNTS = {"type": "object", "additionalProperties": {"type": "integer"}}
# Schemas, and the parts of a value: the later ones repeat earlier ones.
REPEATS = [
    (items(), ['a"b', "c", 'a"b', "c"]),
    (items(minLength=1), ["a\nb", "\\é", "\\é", "a\nb"]),
    (items(pattern="^[a-c]$"), ["a", "b", "c", "c"]),
    (items() | {"items": {"type": "number"}}, [1, 25, 25.0, 1]),
    ({"type": "object", "minProperties": 4}, ["ab", "c", "c", "ab"]),
    ({"type": "object", "minProperties": 3, "properties": {'a"': {}}}, ["a", "b", "b"]),
    (items() | {"items": COUNTS}, [{"a": 1, "b": 2}, {"c": 1}, {"b": 2, "a": 1}]),
    (items() | {"items": COUNTS}, [{"ab": 1}, Members(["ab", "c", "d", "c"])]),
    (items() | {"items": {"type": "array"}}, [['a"', "b"], ["c"], ["c"]]),
]


@pytest.mark.parametrize(
    "style", ["json", "qwen_xml", "cohere_xml", "gemma", "pythonic", *DESCRIPTIONS]
)
@pytest.mark.parametrize("schema, parts", REPEATS)
def test_a_token_cannot_repeat_the_text_that_it_ends(style, schema, parts):
    rng, value = random.Random(0), parts if schema["type"] == "array" else Members(parts)
    if schema["type"] == "array":
        schema, value = arguments(k=schema), {"k": value}
    text = (json.dumps(value) if style == "json" else STYLES[style].write(value, rng)).encode()
    spans = sorted({text[start:end] for end in range(len(text) + 1) for start in range(end - 1)})
    pieces = [*(bytes([byte]) for byte in range(256)), *rng.sample(spans, min(len(spans), 900))]
    vocab = ts.Vocab([*pieces, b"<end>"], eos_ids=[len(pieces)])
    format_ = {
        "type": "json_schema",
        "json_schema": schema,
        "style": DESCRIPTIONS.get(style, style),
    }
    grammar = ts.Grammar.structural_tag(vocab, {"format": format_})
    for budget in [None, *(grammar.min_tokens + rng.randrange(len(text)) for _ in range(4))]:
        matcher = ts.Matcher(grammar, max_tokens=budget)
        for read, byte in enumerate(text):
            assert allowed_tokens(matcher) == naive_tokens(matcher), (text[:read], budget)
            if not matcher.accept(byte):
                break
        assert budget or (read > len(text) / 3 and not ts.Matcher(grammar).accept_text(text))


def test_a_type_marker_matches_the_value():
    grammar = compiled(arguments(s={"enum": ["1", 2]}), "deepseek_xml")
    member = f'<{DSML}parameter name="s" string="{{}}">{{}}</{DSML}parameter>'.format
    assert takes(grammar, member("true", 1))
    assert takes(grammar, member("false", 2))
    assert not takes(grammar, member("false", 1))
    assert not takes(grammar, member("true", 2))


@pytest.mark.parametrize("schema", [arguments(b=True, a=True), True, {"minProperties": 2}])
def test_a_closer_repeats_its_key(schema):
    grammar = compiled(schema, "minimax_m3_xml")
    first = f"{M3}<b>{M3}<é-a>x{M3}</é-a>{M3}</b>"
    assert takes(grammar, first, f"{M3}<a>{M3}<item>1{M3}</item>{M3}</a>")
    assert not takes(grammar, first, f"{M3}<a>1{M3}</b>")
    assert not takes(grammar, first, f"{M3}</a>1{M3}<//a>")


def test_one_token_may_hold_a_key_and_its_closer():
    words = [b"b=1;ab>", b"b=1;b>", b"b=1;a", b"b=1;b", b"=;a><b=;b>", b"=;a><b=;a>"]
    vocab = ts.Vocab([*(bytes([byte]) for byte in range(256)), b"<end>", *words], eos_ids=[256])
    style = DESCRIPTIONS["short, with keys in closers"]
    matcher = ts.Matcher(
        ts.Grammar.structural_tag(vocab, {"format": {"json_schema": True, "style": style}})
    )
    assert matcher.accept_text("<x=;x><a")
    assert [vocab.piece(token) for token in allowed_tokens(matcher) if token > 256] == words[::2]


def test_a_marker_may_be_a_control_token_but_a_string_may_not():
    gemma = compiled(True, "gemma")
    assert takes(gemma, "{a:[", QUOTE, "x", QUOTE, ',<|"|>', QUOTE, "]}")
    assert not takes(gemma, "{a:", QUOTE, OPEN, QUOTE, "}")
    glm = compiled(True, "glm_xml")
    assert takes(glm, "<arg_key>a</arg_key>", VALUE, "1", END_VALUE)
    assert not takes(glm, "<arg_key>a</arg_key>", VALUE, VALUE, END_VALUE)
    kimi = compiled(True, "kimi_k3_xml")
    assert takes(kimi, OPEN, 'argument key="a" type="null"', SEP, "null<|close|>argument", SEP)


def test_forced_bytes_stop_where_a_control_token_may_come():
    matcher = ts.Matcher(
        compiled({**arguments(a={"const": "x"}), "required": ["a"]}, "kimi_k3_xml")
    )
    assert matcher.accept(OPEN)
    assert matcher.forced_bytes() == b'argument key="a" type="string"'


@pytest.mark.parametrize("style", ["json", "gemma", "qwen_xml", "pythonic"])
def test_excludes_hold_for_keys_and_strings_beside_any_keyword(style):
    schema = {"properties": {"p": {"type": "string", "pattern": "^a", "maxLength": 4}, "xy": True}}
    grammar = compiled(schema, style, excludes=["xy", "é"])

    def text(value):
        return (
            json.dumps(value) if style == "json" else STYLES[style].write(value, random.Random(0))
        )

    assert takes(grammar, text({"p": "ayx", "x": [{"y": "x"}]}))
    for value in [{"p": "axy"}, {"p": "aaaaa"}, {"p": "aé"}, {"xy": 1}, {"axy": 1}]:
        assert not takes(grammar, text(value)), value


def test_no_arguments_are_an_empty_text_or_empty_brackets():
    assert takes(compiled(arguments(), "qwen_xml"), "")
    assert takes(compiled(arguments(a=True), "qwen_xml"), "\n")
    assert takes(compiled(arguments(), "pythonic"), "()")
    assert not takes(compiled({"minProperties": 1}, "qwen_xml"), "")


def test_fixed_separators_leave_a_line_break_between_tags():
    grammar = compiled(arguments(a={"type": "array"}), "qwen_xml", {"separators": (", ", ": ")})
    assert takes(grammar, "\n" + qwen(a="[1, 2]") + "\n")
    assert not takes(grammar, qwen(a="[1,2]"))


def test_the_old_name_of_qwen_xml():
    format_ = {"type": "qwen_xml_parameter", "json_schema": arguments(a={"type": "integer"})}
    grammar = ts.Grammar.structural_tag(VOCAB, {"format": format_})
    assert takes(grammar, qwen(a=1))
    assert not takes(grammar, qwen(a="x"))


def test_a_style_may_start_from_another():
    assert takes(compiled(True, {"like": "gemma", "quote": "<escape>"}), "{a:<escape>x<escape>}")
    olmo = compiled(True, {"like": "pythonic", "words": ["null", "false", "true"]})
    assert takes(olmo, "(a=[true])")
    assert not takes(olmo, "(a=True)")


def test_many_keys_in_any_order_take_linear_work():
    keys = [f"key{number}" for number in range(3000)]
    schema = {**arguments(**{key: {"type": "integer"} for key in keys}), "required": keys}
    grammar = compiled(schema, "qwen_xml", {"max_step_work": 100_000}, any_order=True)
    matcher = ts.Matcher(grammar, max_tokens=grammar.min_tokens + 5)
    for key in reversed(keys):
        assert EOS not in allowed_tokens(matcher)
        assert matcher.accept_text(qwen(**{key: 1}))
    assert EOS in allowed_tokens(matcher)


@pytest.mark.parametrize(
    ("style", "message", "place"),
    [
        ("xml", "use json, qwen_xml", ""),
        (7, "expected a string", ""),
        ({"like": "gemma", "quot": "'"}, 'no field "quot"', "/quot"),
        ({"like": "gemma", "nested": 1}, "true or false", "/nested"),
        ({"like": "gemma", "quote": "\0"}, "no NUL", "/quote"),
        ({"like": "gemma", "quote": "q"}, "punctuation", ""),
        ({"like": "gemma", "words": ["a", "a", "b"]}, "differs", "/words/1"),
        ({"like": "gemma", "close": ""}, '"open" and "close"', ""),
        ({"like": "gemma", "raw_excludes": [""]}, "cannot be empty", "/raw_excludes/0"),
        ({"like": "glm_xml", "value_open": {"text": "<"}}, "JSON type", "/value_open/text"),
        ({"like": "glm_xml", "nested": True}, "item_open", ""),
        ({}, "key_close", ""),
    ],
)
def test_a_faulty_style_is_named_with_its_place(style, message, place):
    with pytest.raises(ts.GrammarError, match=message) as caught:
        compiled(True, style)
    assert caught.value.pointer == "/format/style" + place


def random_description(rng):
    def marker():
        return rng.choice("<;=(\"'[,}") + "".join(rng.choices("<;=a1 \n", k=rng.randrange(3)))

    style = {"key_close": marker(), rng.choice(["key_open", "separator"]): marker()}
    for field in ["key_open", "separator", "value_close", "value_close", "quote"]:
        if rng.random() < 0.4:
            style[field] = marker() + "{key}>" * (field == "value_close" and rng.random() < 0.3)
    if rng.random() < 0.7:
        style |= {"open": marker(), "close": marker()}
    for flag in ["nested", "json_strings", "trim_newlines", "space_after_key"]:
        style[flag] = rng.random() < 0.3
    if "value_close" in style and rng.random() < 0.5:
        style["value_open"] = {"other": marker(), rng.choice(["string", "null", "array"]): marker()}
    if "value_close" in style and style["nested"]:
        style |= {"item_open": marker() + ">", "item_close": marker()}
    return style


def test_any_description_gives_exact_masks_and_ends_in_time():
    walks = 0
    for seed in range(300 * SCALE):
        rng = random.Random(seed)
        style, schema = random_description(rng), random_arguments(rng)
        try:
            grammar = compiled(schema, style, any_order=True)
            budget = grammar.min_tokens + rng.choice([0, 5, 40, 300])
        except ts.Error:
            continue
        matcher, free = ts.Matcher(grammar, max_tokens=budget), ts.Matcher(grammar)
        for _ in range(budget):
            tokens = allowed_tokens(matcher)
            if rng.random() < 0.2:
                assert tokens == naive_tokens(matcher), (style, schema)
                assert allowed_tokens(free) == naive_tokens(free), (style, schema)
            token = rng.choice(tokens)
            assert matcher.accept(token)
            assert free.accept(token)
            if matcher.terminated:
                break
        assert matcher.terminated, (style, schema)
        walks += 1
    assert walks > 50
