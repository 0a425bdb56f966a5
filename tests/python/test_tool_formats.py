"""In each format, the grammar and the parser agree with each other and with the model."""

import json
import random
from pathlib import Path

import gguf
import jsonschema
import pytest
from tool_replies import CALLS, CUSTOM, REPLIES, TEMPLATE_WORDS, TOOLS
from walks import allowed_tokens

import toksieve as ts

each_format = pytest.mark.parametrize("form", REPLIES)
each_reply = pytest.mark.parametrize(
    ("form", "text"), [*REPLIES.items(), *CUSTOM], ids=lambda x: str(x)[:16]
)


def fits(grammar, text):
    matcher = ts.Matcher(grammar)
    return all(map(matcher.accept, text.encode())) and matcher.is_complete


def calls_of(reply):
    return [(call.name, call.arguments) for call in reply.calls]


def streamed(tools, pieces):
    """The reply, after checking that its deltas add up to it."""
    parser = tools.stream()
    deltas = [delta for piece in pieces for delta in parser.feed(piece)] + parser.finish()
    reply = parser.reply
    assert "".join(delta.content for delta in deltas) == reply.content
    assert "".join(delta.reasoning for delta in deltas) == reply.reasoning
    begun = {delta.id: delta for delta in deltas if delta.name}
    if len(begun) == sum(bool(delta.name) for delta in deltas):
        for call in reply.calls:
            own = [delta.arguments for delta in deltas if delta.call == begun[call.id].call]
            assert "".join(own) == call.arguments_json
    return reply


def bytewise(text):
    return [bytes([byte]) for byte in text.encode()]


def test_each_built_in_format_has_a_reply():
    assert sorted(REPLIES) == ts.tool_formats()


def test_each_built_in_format_is_in_the_manuals_table():
    pages = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").rglob("*.md"))
    table = pages.partition("| Format | Models |")[2].partition("\n\n")[0]
    assert [form for form in ts.tool_formats() if f"`{form}`" not in table] == []


@each_reply
def test_the_models_reply_fits_and_parses(byte_vocab, form, text):
    for choice in ("auto", "required"):
        tools = ts.Tools(TOOLS, format=form, tool_choice=choice)
        assert fits(tools.grammar(byte_vocab), text)
        assert fits(ts.Grammar.structural_tag(byte_vocab, tools.tag()), text)
        assert not fits(tools.grammar(byte_vocab), text.replace("days", "hours"))
    reply = tools.parse(text)
    assert (calls_of(reply), reply.content, reply.complete) == (CALLS, "", True)
    assert streamed(tools, bytewise(text)) == reply


@each_reply
def test_the_options_narrow_the_calls(byte_vocab, form, text):
    for options in (
        {"tool_choice": "none"},
        {"tool_choice": {"type": "function", "name": "weather"}},
        {"parallel_tool_calls": False},
        {"parallel_tool_calls": False, "tool_choice": "required"},
        {"any_order": False},
    ):
        assert not fits(ts.Tools(TOOLS, format=form, **options).grammar(byte_vocab), text), options


@each_reply
def test_a_cut_off_reply_gives_the_calls_that_are_whole(form, text):
    tools = ts.Tools(TOOLS, format=form)
    inside = range(text.index("weather") + 1, text.index("Oslo") + 8)
    counts = []
    for cut in range(len(text) + 1):
        reply = tools.parse(text[:cut])
        assert calls_of(reply) == CALLS[: len(reply.calls)]
        assert not (reply.complete and cut in inside)
        counts.append(len(reply.calls))
    assert counts == sorted(counts) and set(counts) == {0, 1, 2}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


# Values that a format without quotes can spell alike.
SCHEMAS = {
    "get": record(a={"type": ["string", "null"]}, b={"enum": [1, "1", "12", 123, "true", "[]"]}),
    "get_all": record(**{"a-b": {"type": "string", "maxLength": 3}, "c": {"type": "integer"}}),
    "linked": {
        "type": "object",
        "oneOf": [
            record(a={"const": "7"}, b={"const": "x"}, c={"const": None}),
            record(a={"const": 7}, b={"const": "y"}, c={"const": "null"}),
        ],
    },
    "nested": record(
        rows={"type": "array", "items": record(item={"type": ["string", "number", "array"]})},
        either={"anyOf": [{"type": "array", "items": {"const": "1"}}, record(item={"const": 1})]},
    ),
    "open": {"type": "object"},
}
WORDS = [
    "null",
    "true",
    "12",
    '"}',
    "}}",
    "]",
    "\n\n",
    "é",
    "</",
    "<tool_call>",
    "</think>",
    '{"name"',
]


@pytest.fixture(scope="module")
def marker_vocab():
    """Bytes, then the pieces that tempt a walk to write markers and JSON inside its strings."""
    markers = {
        f"<{part.partition('>')[0]}>" for text in REPLIES.values() for part in text.split("<")[1:]
    }
    pieces = [bytes([byte]) for byte in range(256)] + [
        w.encode() for w in [*WORDS, *sorted(markers)]
    ]
    return ts.Vocab([*pieces, b"<eos>"], eos_ids=[len(pieces)])


def random_reply(rng, grammar):
    vocab, text = grammar.vocab, b""
    matcher = ts.Matcher(grammar, max_tokens=grammar.min_tokens + rng.choice([20, 150, 300]))
    while not matcher.terminated:
        tokens = allowed_tokens(matcher)
        likely = [t for t in tokens if t > 255 or vocab.piece(t) in b"<>[]{}(),:\"'1 \n"]
        token = rng.choice(likely if likely and rng.random() < 0.8 else tokens)
        assert matcher.accept(token)
        text += b"" if matcher.terminated else vocab.piece(token)
    return text.decode()


@each_format
@pytest.mark.parametrize("choice", ["auto", "required"])
def test_whatever_the_grammar_allows_parses_to_valid_calls(marker_vocab, form, choice):
    rng = random.Random(form + choice)
    for name, schema in SCHEMAS.items():
        tools = ts.Tools([{"name": name, "parameters": schema}], format=form, tool_choice=choice)
        grammar = tools.grammar(marker_vocab, max_whitespace=2)
        for _ in range(1 if choice == "auto" else 4):
            text = random_reply(rng, grammar)
            reply = tools.parse(text)
            assert reply.complete and (reply.calls or choice == "auto"), text
            for call in reply.calls:
                assert jsonschema.Draft202012Validator(schema).is_valid(call.arguments), text
            assert streamed(tools, bytewise(text)) == reply, text


# Each format's opener and closer, or None if it has no reasoning. The opener is empty where the
# prompt writes it, and only a given one is tried with reasoning="auto".
THOUGHTS = {
    "qwen_3": ("<think>\n", "\n</think>\n\n"),
    "glm_4_7": ("", "</think>"),
    "deepseek_v3_2": ("", "</think>"),
    "gemma_4": ("<|channel>thought\n", "<channel|>"),
    "harmony": ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant"),
    "kimi_k3": ("", "<|close|>think<|sep|><|open|>response<|sep|>"),
    "minimax_m3": ("", "</mm:think>"),
    "mistral": ("[THINK]", "[/THINK]"),
    "cohere": ("", "<|END_THINKING|>"),
    "seed_oss": ("", "</seed:think>"),
    "mimo": ("<think>", "</think>"),
    **dict.fromkeys(["function_gemma", "llama", "mistral_v3", "phi_4_mini", "pythonic"]),
}


@each_format
def test_reasoning_comes_first_within_its_budget(byte_vocab, form):
    options = {"format": form, "tool_choice": "required"}
    markers = THOUGHTS.get(form, ("", "</think>"))
    if not markers:
        with pytest.raises(ts.Error, match="reasoning"):
            ts.Tools(TOOLS, reasoning=True, **options)
        return
    begin, end = markers
    tools = ts.Tools(TOOLS, reasoning=True, max_reasoning_tokens=12, **options)
    text = f"{begin}Let me see{end}{REPLIES[form]}"
    assert fits(tools.grammar(byte_vocab), text)
    assert not fits(tools.grammar(byte_vocab), text.replace("see", "see now"))
    assert not fits(tools.grammar(byte_vocab), REPLIES[form])
    assert not fits(ts.Tools(TOOLS, **options).grammar(byte_vocab), text)
    reply = streamed(tools, bytewise(text))
    assert (reply.reasoning, reply.content, calls_of(reply)) == ("Let me see", "", CALLS)
    assert tools.parse(begin + "Let me") == ("Let me", "", [], False)
    if begin:
        either = ts.Tools(TOOLS, reasoning="auto", **options)
        assert fits(either.grammar(byte_vocab), text)
        assert fits(either.grammar(byte_vocab), REPLIES[form])
        assert either.parse(text) == reply


@pytest.mark.parametrize(
    ("form", "text", "content"),
    [
        ("hermes", "  Two\n\nlines\n", "  Two\n\nlines\n"),
        ("hermes", f"Look:\n{REPLIES['hermes']}\nDone.", "Look:\n\nDone."),
        ("harmony", "<|channel|>final<|message|>Hi.<|return|>", "Hi."),
        (
            "harmony",
            f"<|channel|>commentary<|message|>So.<|end|><|start|>assistant{REPLIES['harmony']}",
            "So.",
        ),
        ("kimi_k3", "Hi.<|close|>response<|sep|><|close|>message<|sep|>", "Hi."),
        ("kimi_k3", "So." + REPLIES["kimi_k3"], "So."),
        ("pythonic", "See [now()] and [1].", "See [now()] and [1]."),
        ("pythonic", "<|python_start|>[now()]<|python_end|>", ""),
    ],
)
def test_content_fits_and_loses_its_markers(byte_vocab, form, text, content):
    tools = ts.Tools(TOOLS, format=form)
    assert fits(tools.grammar(byte_vocab), text)
    assert streamed(tools, bytewise(text)).content == content


def qwen(**values):
    members = "".join(f"<parameter={key}>\n{text}\n</parameter>\n" for key, text in values.items())
    return f"<tool_call>\n<function=weather>\n{members}</function>\n</tool_call>"


@pytest.mark.parametrize(
    ("form", "text", "content", "arguments", "complete"),
    [
        (
            "hermes",
            '<tool_call>{ "name":"weather" ,"arguments":{"x":[1,],}}</tool_call>',
            "",
            {"x": [1]},
            True,
        ),
        (
            "hermes",
            '<tool_call>{"name": "weather", "arguments": {"x": "</tool_call>\n"}}</tool_call>',
            "",
            {"x": "</tool_call>\n"},
            True,
        ),
        ("hermes", '<tool_call>{"name": "weather", "arguments": {}} Bye', " Bye", {}, False),
        (
            "hermes",
            '<tool_call>{"name": "weather", "arguments": {"x": oops}}',
            "oops}}",
            None,
            False,
        ),
        ("hermes", "A <tool_call> is a tag.", "A <tool_call> is a tag.", None, True),
        ("minimax", "\n</think>\n\nHi.", "Hi.", None, True),
        ("llama", '{"name": "Ada", "age": 36}', '{"name": "Ada", "age": 36}', None, True),
        ("pythonic", "[see(this)]", "[see(this)]", None, True),
        (
            "pythonic",
            r"[weather(a = 'it\'s\x41', b={'k': None})]",
            "",
            {"a": "it'sA", "b": {"k": None}},
            True,
        ),
        ("harmony", " to=functions.weather<|channel|>commentary<|message|>{}", "", {}, True),
        (
            "mistral_v3",
            '[TOOL_CALLS] [{"name": "weather", "arguments": {}, "id": "a1"}]',
            "",
            {},
            True,
        ),
        (
            "qwen_3_coder",
            qwen(x=1, city=12, days=2.5),
            "",
            {"x": 1, "city": "12", "days": 2.5},
            True,
        ),
        (
            "qwen_3_coder",
            qwen(city="\n  [1]\n", days="two"),
            "",
            {"city": "\n  [1]\n", "days": "two"},
            True,
        ),
        ("qwen_3_coder", qwen(city='["a', tags="['b']"), "", {"city": '["a', "tags": ["b"]}, True),
        ("qwen_3_coder", qwen(tags='["</parameter>"]'), "", {"tags": ["</parameter>"]}, True),
    ],
)
def test_replies_that_no_grammar_constrained(form, text, content, arguments, complete):
    tools = ts.Tools(TOOLS, format=form)
    reply = tools.parse(text)
    calls = [] if arguments is None else [("weather", arguments)]
    assert (reply.content.strip(), calls_of(reply), reply.complete) == (
        content.strip(),
        calls,
        complete,
    )
    assert streamed(tools, bytewise(text)) == reply


def test_harmonys_markers_are_tokens_and_its_call_stops_the_engine():
    markers = [b"<|channel|>", b"<|message|>", b"<|constrain|>", b"<|call|>", b"<|return|>"]
    pieces = [bytes([byte]) for byte in range(256)] + markers
    vocab = ts.Vocab(pieces, eos_ids=[260], control_ids=range(256, 261))
    tools = ts.Tools(TOOLS, format="harmony")
    call = [256, *b"commentary to=functions.now ", 258, *b"json", 257, *b"{}", 259]
    for tokens, content, calls in [
        (call, "", CALLS[1:]),
        ([256, *b"final", 257, 65, 260], "A", []),
    ]:
        matcher = ts.Matcher(tools.grammar(vocab), stop_ids=[259, 260], max_tokens=len(tokens) + 1)
        assert all(map(matcher.accept, tokens)) and matcher.terminated
        reply = tools.parse(b"".join(map(vocab.piece, tokens[:-1])))
        assert (reply.content, calls_of(reply), reply.complete) == (content, calls, True)


def test_an_unknown_tool_is_passed_on_but_none_means_none():
    text = REPLIES["hermes"].replace("now", "later")
    assert [call.name for call in ts.Tools(TOOLS, format="hermes").parse(text).calls] == [
        "weather",
        "later",
    ]
    assert ts.Tools(TOOLS, format="hermes", tool_choice="none").parse(text).content == text


@each_format
def test_a_long_string_streams_as_it_comes(form):
    text = REPLIES[form]
    deltas = ts.Tools(TOOLS, format=form).stream().feed(text[: text.index("Oslo") + 3])
    assert "".join(delta.arguments for delta in deltas) == '{"city":"Osl'


def test_deltas_and_replies_have_openais_shapes():
    parser = ts.Tools(TOOLS, format="kimi", reasoning=True).stream()
    deltas = [
        delta.to_openai() for delta in parser.feed("Hm</think>So" + REPLIES["kimi"], last=True)
    ]
    begun = {"index": 1, "id": "functions.now:7", "type": "function"}
    assert deltas[:2] == [{"reasoning_content": "Hm"}, {"content": "So"}]
    assert deltas[4:] == [
        {"tool_calls": [{**begun, "function": {"name": "now", "arguments": ""}}]},
        {"tool_calls": [{"index": 1, "function": {"arguments": "{}"}}]},
    ]
    message = parser.reply.to_openai()
    assert message["content"] == "So" and message["reasoning_content"] == "Hm"
    assert json.loads(message["tool_calls"][0]["function"]["arguments"]) == CALLS[0][1]
    with pytest.raises(ts.ArgumentError, match="ended"):
        parser.feed("more")


def test_malformed_bytes_and_extreme_values():
    tools = ts.Tools(TOOLS, format="hermes")
    assert tools.parse(b"a\xff\xe2\x82b\xc3").content == "a\ufffd\ufffdb\ufffd"
    assert (
        tools.parse(REPLIES["hermes"].replace("2", "1" + "0" * 5000)).calls[0].arguments["days"]
        == 10**5000
    )
    [deep, _] = tools.parse(REPLIES["hermes"].replace("2", "[" * 10**6 + "]" * 10**6)).calls
    with pytest.raises(ts.LimitError, match="nest"):
        _ = deep.arguments


@each_format
def test_a_template_that_writes_a_format_is_told_from_the_others(form):
    assert ts.guess_tool_format("{{ x }}" + REPLIES[form] + TEMPLATE_WORDS.get(form, "")) == form


def test_a_format_is_guessed_from_a_models_files(tmp_path):
    with pytest.raises(ts.GrammarError, match=r"choose one of .*gemma_4.*llama"):
        ts.Tools(TOOLS, model=tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "deepseek_v32"}')
    assert ts.Tools(TOOLS, model=tmp_path).format == "deepseek_v3_2"
    named = [
        {"name": "default", "template": "hi"},
        {"name": "tool_use", "template": REPLIES["kimi"]},
    ]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": named}))
    assert ts.guess_tool_format(str(tmp_path)) == "kimi"
    (tmp_path / "chat_template.jinja").write_text(REPLIES["gemma_4"])
    assert ts.guess_tool_format(tmp_path) == "gemma_4"
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_chat_template(REPLIES["glm_4_7"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert ts.guess_tool_format(tmp_path / "model.gguf") == "glm_4_7"
    with pytest.raises(ts.FileError, match="absent"):
        ts.guess_tool_format(tmp_path / "absent")
