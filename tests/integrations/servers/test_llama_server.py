"""A stock llama-server under the `toksieve run` that is on the PATH. Most tests use a model with
random weights. LLAMA_BIN names the folder of another build."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import openai
import pytest
from engine_cases import ROOT, check, record, snippets, text
from random_model import write_random_model
from server_requests import KINDS, Client, fault_of
from servers import connected
from valid_replies import TOOL_TEMPLATE, check_valid_replies

ENGINES = ROOT / "build/engines"
PROGRAMS = Path(os.environ.get("LLAMA_BIN", ENGINES / "llama.cpp/bin"))
RUN = ["toksieve", "run", "--"]
SEED = 1  # of the requests that give none
TAGGED_TEMPLATE = TOOL_TEMPLATE.with_name("tagged_template.jinja")
COMPACT_TEMPLATE = TOOL_TEMPLATE.with_name("compact_template.jinja")
UNMARKED_TEMPLATE = TOOL_TEMPLATE.with_name("unmarked_template.jinja")
HELLO = [{"role": "user", "content": "Hi"}]
STORY = record(story=text())
# llama.cpp's own converter drops a keyword of each, or cannot end in time.
FIVE_SCHEMAS = [
    {"type": "array", "items": {"enum": [1, 2, 3, 4]}, "minItems": 4, "uniqueItems": True},
    record(n={"type": "integer", "multipleOf": 7, "minimum": 10, "maximum": 999}),
    record(p={"type": "number", "minimum": 0.25, "maximum": 0.35}),
    record(code=text(pattern="^[a-z]+$", minLength=9, maxLength=10)),
    STORY,
]
ARGUMENTS = {
    "$defs": {"unit": {"enum": ["C", "deg F"]}},
    "properties": {
        "note": text(),
        "unit": {"$ref": "#/$defs/unit"},
        "a/b": text(minLength=2, maxLength=3),
        "step": {"type": "integer", "multipleOf": 7, "maximum": 99, "minimum": 1},
        "when": record(day=text(format="date")),
    },
    "required": ["unit", "a/b", "step", "when"],
}


@pytest.fixture(scope="module", autouse=True)
def downloaded_models():
    """Overrides conftest.py's: these models are files."""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("llama") / "random.gguf"
    texts = ["<think>", "</think>", "<|inv", "oke|>"]
    ids = write_random_model(path, ["<|invoke|>", "<|invoked|>"], texts)
    return str(path), ids


@contextmanager
def serve(model, *flags, template=TOOL_TEMPLATE):
    command = [*RUN, PROGRAMS / "llama-server", "-m", model[0], "-t", "1", "--fit", "off"]
    command += ["--seed", SEED, *flags]
    command += ["--chat-template-file", template] if template else []
    with connected(shlex.join(map(str, command))) as client:
        yield client


@pytest.fixture(scope="module")
def server(model):
    with serve(model) as client:
        yield client


@pytest.fixture(scope="module")
def tagged_server(model):
    with serve(model, template=TAGGED_TEMPLATE) as client:
        yield client


@pytest.fixture(scope="module")
def compact_server(model):
    with serve(model, template=COMPACT_TEMPLATE) as client:
        yield client


def url_of(client):
    return str(client.api.base_url).removesuffix("/v1/")


def post(client, path, **body):
    return client.api.post(url_of(client) + path, body=body, cast_to=object)


def complete(client, **fields):
    return post(client, "/completion", **{"prompt": "Hi", "n_predict": 60} | fields)


def with_schema(schema, **fields):
    wanted = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    return {"messages": HELLO, "response_format": wanted, **fields}


def with_tool(schema, **fields):
    tool = {"type": "function", "function": {"name": "set_up", "parameters": schema}}
    return {"messages": HELLO, "tools": [tool], "tool_choice": "required", **fields}


def ask_validly(client, body, stream=False):
    reply = client.ask(body, stream)
    assert not fault_of(reply, body), reply
    return reply


# ---- A trained model, started by the manual's line ----


@pytest.fixture(scope="module")
def real_server():
    [_, line] = snippets("guides/llama-cpp.md", "sh")[0].splitlines()
    line = line.replace("llama-server", str(PROGRAMS / "llama-server"))
    line = line.replace("model.gguf", str(ENGINES / "model.gguf"))
    flags = (
        f"-t 1 -c 4096 -np 10 -fa off --cache-ram 0 --fit off --chat-template-file {TOOL_TEMPLATE}"
    )
    with connected(f"{line} {flags}") as client:
        yield client


@pytest.mark.parametrize("kind", KINDS)
def test_fifty_of_fifty(real_server, kind):
    count = 20 if os.environ.get("CI") else 50  # each takes two seconds of a CPU
    replies = check_valid_replies(url_of(real_server), kind, count)
    assert len({repr((reply.content, reply.calls)) for reply in replies}) > 0.8 * count


def test_five_schemas_that_llama_cpp_does_not_enforce(real_server):
    messages = [{"role": "user", "content": "Tell a long story, or invent values, in JSON."}]
    bodies = [
        with_schema(schema, messages=messages, max_tokens=48, seed=seed)
        for schema in FIVE_SCHEMAS
        for seed in range(4)
    ]
    with ThreadPoolExecutor(10) as pool:
        assert len(list(pool.map(ask_validly, [real_server] * 20, bodies))) == 20


def test_the_manual_runs(real_server):
    [program] = snippets("guides/servers.md", "python")
    exec(program.replace("http://127.0.0.1:8000", url_of(real_server)), {})


def test_the_benchmark_runs(real_server):
    arms = ["--stock", url_of(real_server), "--toksieve", url_of(real_server)]
    script = [sys.executable, ROOT / "bench/servers.py", "--kinds", "response_format"]
    table = subprocess.check_output([*script, *arms, "--requests", "1"], text=True)
    assert re.search(r"None, with the switch .* 0 of 1 \|\n.*toksieve .* 1 of 1 \|\n", table)


# ---- Schemas and tools ----


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("which", ["server", "tagged_server", "compact_server"])
def test_arguments_fit_their_schema(request, which, seed):
    body = with_tool(ARGUMENTS, max_tokens=260 + 60 * seed, seed=seed, parallel_tool_calls=seed > 3)
    # In a stream, llama.cpp's parser takes a lone "<" for the start of this template's closer.
    stream = seed % 2 and which != "compact_server"
    assert not ask_validly(request.getfixturevalue(which), body, stream).content


def test_reasoning_comes_before_the_schema_and_ends_in_time(tagged_server, model):
    body = with_schema(STORY, max_tokens=60, logit_bias={model[1]["<think>"]: 20})
    [choice] = post(tagged_server, "/v1/chat/completions", **body)["choices"]
    assert choice["message"]["reasoning_content"]
    check(choice["message"]["content"], STORY)


def without_whitespace(model):
    """A bias, so that whitespace does not use up the answer's spare tokens."""
    return {token: -50 for piece, token in model[1].items() if piece.isspace()}


def test_long_reasoning_leaves_the_answer_a_quarter_of_the_spare_tokens(tagged_server, model):
    bias = {model[1]["<think>"]: 20, ord("a"): 50, model[1]["</think>"]: -10}
    body = with_schema(STORY, max_tokens=220, logit_bias=bias | without_whitespace(model))
    [choice] = post(tagged_server, "/v1/chat/completions", **body)["choices"]
    assert 135 < len(choice["message"]["reasoning_content"]) < 160
    assert len(json.loads(choice["message"]["content"])["story"]) > 10


def test_a_reasoning_budget_leaves_the_answer_its_room(tagged_server, model):
    bias = {model[1]["<think>"]: 20, ord("a"): 50} | without_whitespace(model)
    body = with_schema(STORY, max_tokens=99, thinking_budget_tokens=5, logit_bias=bias)
    [choice] = post(tagged_server, "/v1/chat/completions", **body)["choices"]
    assert len(json.loads(choice["message"]["content"])["story"]) > 20


def test_an_optional_call_is_constrained_from_its_control_token(tagged_server, model):
    body = with_tool(ARGUMENTS, tool_choice="auto", max_tokens=300)
    bias = {model[1][piece]: 20 for piece in ("<|invoke|>", "\n")}
    assert ask_validly(tagged_server, body | {"logit_bias": bias}).calls


def test_an_optional_call_is_constrained_if_its_marker_is_spelled_as_text(compact_server, model):
    body = with_tool(ARGUMENTS, tool_choice="auto", max_tokens=300, seed=0)
    bias = {model[1][piece]: 20 for piece in ("<|inv", "oke|>")}
    assert ask_validly(compact_server, body | {"logit_bias": bias}).calls


def test_no_space_comes_where_the_parser_looks_ahead(compact_server):
    body = with_tool(record(n={"const": 1}), max_tokens=200, logit_bias={ord(" "): 50})
    ask_validly(compact_server, body)


def test_a_reasoning_marker_in_an_argument_does_not_suspend_the_grammar(compact_server, model):
    body = with_tool(STORY, tool_choice="auto", max_tokens=99)
    bias = {model[1]["<|invoke|>"]: 90, model[1]["<think>"]: 60}
    assert "<think>" in ask_validly(compact_server, body | {"logit_bias": bias}).calls[0].arguments


def test_an_optional_call_does_not_begin_if_it_cannot_close(compact_server, model):
    bias = {model[1]["<|invoke|>"]: 90, ord("a"): 50}
    body = with_tool(ARGUMENTS, tool_choice="auto", max_tokens=30, logit_bias=bias)
    reply = compact_server.ask(body, stream=False)
    assert (reply.content, reply.calls, reply.finish_reason) == ("a" * 30, [], "length")


def test_an_optional_call_with_no_marker(model):
    body = with_tool(ARGUMENTS, tool_choice="auto", max_tokens=300)
    prose = body | {"max_tokens": 5, "logit_bias": {ord("a"): 50}}
    with serve(model, template=UNMARKED_TEMPLATE) as client:
        # The first such request has the template examined, which must leave no trace.
        raw = client.api.chat.completions.with_raw_response.create(model="", stream=True, **prose)
        assert raw.headers["content-type"] == "text/event-stream"
        assert "".join(chunk.choices[0].delta.content or "" for chunk in raw.parse()) == "aaaaa"
        reply = client.ask(prose, stream=False)
        assert (reply.content, reply.finish_reason) == ("aaaaa", "length")
        bias = {ord("a"): 51, model[1]["<|im_end|>"]: 50}
        for stream in (False, True):
            reply = ask_validly(client, body | {"logit_bias": bias, "seed": 1}, stream)
            assert not reply.calls and set(reply.content) <= {"a"}
            assert ask_validly(client, body | {"logit_bias": {ord("{"): 20}}, stream).calls
        # Whitespace after a call is no prose, even if it runs up to the limit.
        body = with_tool(record(n={"const": 1}), tool_choice="auto", parallel_tool_calls=False)
        body |= {"logit_bias": {ord("{"): 90, ord("\n"): 60}, "temperature": 0}
        whole = ask_validly(client, body | {"max_tokens": 900}).tokens
        for limit in range(whole - 3, whole):
            assert ask_validly(client, body | {"max_tokens": limit}).calls


def test_a_required_call_takes_the_place_of_a_schema(server):
    assert ask_validly(server, with_schema(STORY) | with_tool(STORY, max_tokens=150)).calls


def test_objects_are_open_if_the_schema_needs_other_keys(server):
    schema = {"type": "object", "properties": {"a": {"const": 1}}, "minProperties": 2}
    ask_validly(server, with_schema(schema, max_tokens=40))


def test_an_optional_key_may_come_after_a_required_one(server, model):
    schema = {"properties": {"a": {"const": 1}, "b": {"const": 2}}, "required": ["b"]}
    schema["type"] = "object"  # which takes no invented key
    bias = {model[1][piece]: 20 for piece in ("b", ",")} | without_whitespace(model)
    reply = complete(server, json_schema=schema, logit_bias=list(bias.items()))
    assert list(json.loads(reply["content"])) == ["b", "a"]


def test_whitespace_is_bounded(server, model):
    reply = complete(server, json_schema={"const": [1]}, logit_bias=[[32, 50]], n_predict=500)
    assert json.loads(reply["content"]) == [1] and len(reply["content"]) <= 3 + 2 * 32


def test_the_operators_options(model, monkeypatch):
    monkeypatch.setenv("TOKSIEVE_OPTIONS", '{"max_whitespace": 0, "close_in_time": false}')
    with serve(model) as client:
        reply = complete(client, json_schema=STORY, n_predict=14, logit_bias=[[ord("a"), 50]])
    assert re.fullmatch('{"story":".*a', reply["content"]) and reply["stop_type"] == "limit"


def test_the_operator_can_open_a_tools_arguments(model, monkeypatch):
    monkeypatch.setenv("TOKSIEVE_OPTIONS", '{"closed": false}')
    schema = {"properties": {"a": {"const": 1}}, "minProperties": 2}
    with serve(model) as client:
        ask_validly(client, with_tool(schema, max_tokens=120))


def test_a_reply_takes_no_invented_keys(server, model):
    schema = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}
    body = with_schema(schema, max_tokens=200, logit_bias={model[1][","]: 50})
    assert json.loads(ask_validly(server, body).content) == {"a": 1}


def test_prose_that_is_cut_off_says_so(tagged_server):
    body = with_tool(ARGUMENTS, tool_choice="auto", max_tokens=5, logit_bias={ord("a"): 50})
    reply = tagged_server.ask(body, stream=False)
    assert (reply.content, reply.finish_reason) == ("aaaaa", "length")


def test_any_object(server):
    body = {"messages": HELLO, "max_tokens": 20, "response_format": {"type": "json_object"}}
    check(server.ask(body, stream=False).content, {"type": "object"})


def test_each_of_several_choices(server):
    body = with_schema(STORY, max_completion_tokens=30, n=3)
    choices = post(server, "/v1/chat/completions", **body)["choices"]
    assert len(choices) == 3
    for choice in choices:
        check(choice["message"]["content"], STORY)


def test_the_responses_and_anthropic_apis(server):
    schema = FIVE_SCHEMAS[1]
    wanted = {"format": {"type": "json_schema", "name": "a", "schema": schema}}
    reply = post(server, "/v1/responses", input="Hi", text=wanted, max_output_tokens=20)
    check(reply["output"][-1]["content"][0]["text"], schema)
    tools = [{"name": name, "input_schema": schema} for name in ("one", "two")]
    choice = {"type": "tool", "name": "two"}
    body = {"messages": HELLO, "tools": tools, "tool_choice": choice, "max_tokens": 90}
    [call] = post(server, "/v1/messages", **body)["content"]
    assert call["name"] == "two"
    check(json.dumps(call["input"]), schema)


def test_the_anthropic_api_allows_one_call_if_asked(model):
    """That API takes no seed and no bias, so the server draws evenly, from a seed of its own."""
    tools = [{"name": "one", "input_schema": record(n={"const": 1})}]

    def most_calls(**choice):
        body = {"messages": HELLO, "tools": tools, "tool_choice": {"type": "any", **choice}}
        replies = [post(client, "/v1/messages", **body, max_tokens=n) for n in range(150, 400, 50)]
        return max(sum(part["type"] == "tool_use" for part in each["content"]) for each in replies)

    with serve(model, "--samplers", "temperature", "--temp", "100") as client:
        assert most_calls(disable_parallel_tool_use=True) == 1 < most_calls()


def test_a_reply_closes_within_the_context_and_under_the_servers_limit(model):
    shun_quotes = {token: -30 for piece, token in model[1].items() if '"' in piece}
    with serve(model, "-c", "256", "-np", "1") as client:
        assert ask_validly(client, with_schema(STORY, logit_bias=shun_quotes)).tokens > 200
    with serve(model, "-n", "20") as client:
        assert ask_validly(client, with_schema(STORY, logit_bias=shun_quotes)).tokens <= 20


def test_a_reply_that_cannot_close_in_time_says_so(server):
    assert server.ask(with_schema(STORY, max_tokens=3), stream=False).finish_reason == "length"


# ---- Grammars ----


@pytest.mark.parametrize(
    "grammar",
    ['root ::= root "ab" | "x"', '%llguidance {}\nstart: "x" "ab"*'],
    ids=["gbnf", "lark"],
)
def test_a_grammar(server, grammar):
    assert re.fullmatch("x(ab)*", complete(server, grammar=grammar)["content"])


def test_a_control_token_that_the_grammar_matched_is_in_the_text(server, model):
    assert complete(server, grammar='root ::= <|invoke|> "a"')["content"] == "<|invoke|>a"
    bias = [[model[1]["<|invoke|>"], 50]]
    assert complete(server, logit_bias=bias, n_predict=3)["content"] == ""


WORD, PATTERN, WHOLE_PATTERN = 1, 2, 3


@pytest.mark.parametrize(
    ("kind", "trigger", "grammar", "whole"),
    [
        (WORD, "xy", '"xy"', "[xy]*?xy"),
        (PATTERN, "x(yy)(?!z)", '"yy"', "[xy]*?xyy"),
        (WHOLE_PATTERN, "[xy]{3}[xy]*?(y)", '"y"', "[xy]{3}x*y"),
        (WORD, "b", '"b"', "[xy]*ab"),  # inside the token "ab"
        (WORD, "x>", '"x>"', "[xy>! ]*?x>"),  # ">!" and "> " would run on outside the grammar
        (WORD, "<|invoke|>", '"<|invoke|>"', r"[xy]*<\|invoke\|>"),
    ],
)
def test_a_lazy_grammar_starts_at_its_trigger(server, model, kind, trigger, grammar, whole):
    extra = {"b": ["ab"], "x>": [">", ">!", "> "], "<|invoke|>": [trigger]}.get(trigger, [])
    fields = {
        "grammar": f"root ::= {grammar} [0-9]{{3}}",
        "grammar_lazy": True,
        "grammar_triggers": [{"type": kind, "value": trigger}],
        "logit_bias": [[model[1][piece], 30] for piece in ["x", "y", *extra]],
        "preserved_tokens": [trigger],
        "n_predict": 200,
    }
    if trigger == "b":  # llama.cpp would make a token trigger of this word
        fields["grammar_triggers"][0]["type"] = PATTERN
    for seed in range(5):
        assert re.fullmatch(whole + "[0-9]{3}", complete(server, seed=seed, **fields)["content"])


def test_forced_tokens_are_drafts_and_change_no_reply(server, model):
    # A batch rounds otherwise than single steps do, so the bias breaks near ties.
    bias = {token: token % 17 for token in model[1].values()}
    body = with_tool(ARGUMENTS, max_tokens=300, temperature=0, logit_bias=bias)
    with serve(model, "--spec-type", "ngram-simple") as drafting:
        check_valid_replies(url_of(drafting), "tools", count=6, max_tokens=200)
        drafted = post(drafting, "/v1/chat/completions", **body)
        forced = complete(drafting, grammar='root ::= "ABCDEFGHIJKLMNOPQRSTUVWXYZ"')
    [call] = drafted["choices"][0]["message"]["tool_calls"]
    assert call["function"]["arguments"] == ask_validly(server, body).calls[0].arguments
    assert forced["timings"]["draft_n_accepted"] >= 20  # no n-gram of it has come before


def test_a_draft_model(model):
    flags = ["-md", model[0], "--spec-type", "draft-simple", "--spec-draft-p-min", "0"]
    with serve(model, *flags) as client:
        check_valid_replies(url_of(client), "tools", count=6, max_tokens=200)
        assert complete(client, json_schema=STORY)["timings"]["draft_n"]


# ---- Errors ----


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (with_schema({"properties": {"a": {"pattern": "("}}}), "schema: .* /properties/a/pattern"),
        (with_tool({"properties": {"a": {"pattern": "("}}}), "set_up.* /properties/a/pattern"),
        (with_tool({"minProperties": 1, "properties": {"a": {}}}), "minProperties"),
        (with_tool({}, tool_choice={"type": "function", "function": {"name": "b"}}), "no tool"),
        (with_schema(STORY, extra_body={"ignore_eos": True}), "ignore_eos"),
        (with_schema(STORY, extra_body={"grammar": 'root ::= "a"'}), "cannot come with"),
        ({"messages": HELLO, "extra_body": {"grammar": "root ::= a"}}, "'a' is not .*line 1"),
        ({"messages": HELLO, "extra_body": {"grammar": "%toksieve 1"}}, "line 1"),
    ],
)
def test_what_cannot_be_enforced_is_that_requests_400(tagged_server, body, cause, stream):
    assert re.match(f"Error code: 400 .*toksieve: .*{cause}", tagged_server.ask(body, stream).error)


@pytest.mark.parametrize(
    "fields",
    [
        {"output_config": {"format": {"type": "json_schema", "schema": STORY}}},
        {"output_format": {"type": "json_schema", "schema": STORY}},
        {"json_schema": STORY},
        {"grammar": 'root ::= "a"'},
    ],
)
def test_the_anthropic_api_refuses_what_llama_cpp_would_drop(server, fields):
    with pytest.raises(openai.BadRequestError, match=r"toksieve: .*/v1/messages"):
        post(server, "/v1/messages", messages=HELLO, max_tokens=30, **fields)


def test_a_body_is_not_taken_for_the_requests_version(model):
    with serve(model) as client:
        with pytest.raises(openai.APIStatusError, match="parse"):
            client.api.post(url_of(client) + "/completion", content=b"HTTP/1.1", cast_to=object)
        ask_validly(client, with_schema(STORY, max_tokens=30))


def test_bad_json_and_bad_triggers_are_400s(server):
    for body in [b'{"prompt": "a", "grammar": "', b'{"prompt" "a"}', b'{"a":1,}', b"{"]:
        with pytest.raises(openai.BadRequestError):
            server.api.post(url_of(server) + "/completion", content=body, cast_to=object)
    lazy = {"grammar_lazy": True, "grammar_triggers": [{"type": PATTERN, "value": "("}]}
    with pytest.raises(openai.BadRequestError, match="trigger"):
        complete(server, grammar='root ::= "a"', **lazy)


@pytest.mark.parametrize("stream", [False, True])
def test_a_fault_in_mid_reply_fails_that_request_alone(server, stream):
    # After "aaa", every token that the grammar allows is banned.
    fields = {"grammar": 'root ::= "aaa" "z"', "logit_bias": [[ord("z"), False]]}
    bodies = [with_schema(STORY, max_tokens=200, seed=seed) for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        others = pool.map(ask_validly, [server] * 3, bodies)
        reply = server.ask({"messages": HELLO, "extra_body": fields}, stream)
        assert len(list(others)) == 3
    assert "toksieve: a token left the grammar" in reply.error and not reply.finish_reason


def test_a_fault_in_an_anthropic_stream_is_an_error_event(model):
    """That API's clients skip data that has no event."""
    tools = [{"name": "one", "input_schema": record(n={"const": "z"})}]
    body = {"messages": HELLO, "tools": tools, "tool_choice": {"type": "any"}, "stream": True}
    with serve(model, "--ignore-eos") as client:
        events = client.api.post(
            url_of(client) + "/v1/messages", body=body | {"max_tokens": 200}, cast_to=str
        )
    assert re.search("event: error\ndata: .*toksieve: a token left the grammar.*\n\n$", events)


def test_a_template_with_no_rules_for_a_schema(model):
    with serve(model, "--skip-chat-parsing") as client:
        assert re.match("Error code: 400 .*template", client.ask(with_schema(STORY), True).error)


def test_a_template_without_tools_and_the_operators_settings(model, monkeypatch):
    monkeypatch.setenv("TOKSIEVE_LIMITS", '{"max_states": 50}')
    with serve(model, "--json-schema", json.dumps(STORY), template=None) as client:
        check(complete(client, n_predict=25)["content"], STORY)
        assert "max_states" in client.ask(with_schema(text(pattern="a.{9}$")), False).error
        for stream in (False, True):
            body = with_tool({}, max_tokens=2, logit_bias={ord("a"): 50})
            assert re.match("Error code: 400 .*template", client.ask(body, stream).error)


def test_a_router_and_a_server_that_has_slept(model):
    folder = Path(model[0]).parent
    flags = f"--models-dir {folder} -t 1 --fit off --seed {SEED} --sleep-idle-seconds 1"
    with connected(f"{shlex.join(RUN)} {PROGRAMS / 'llama-server'} {flags}") as client:
        client.model = "random"
        body = with_schema(FIVE_SCHEMAS[1], max_tokens=12)
        ask_validly(client, body)
        props = url_of(client) + "/props?model=random&autoload=false"
        for _ in range(300):
            if asleep := client.api.get(props, cast_to=object)["is_sleeping"]:
                break
            time.sleep(0.2)
        assert asleep
        ask_validly(client, body, stream=True)


# ---- The command ----


def run(*command, **options):
    options |= {"capture_output": True, "text": True, "timeout": 200, "stdin": subprocess.DEVNULL}
    return subprocess.run([*RUN, *command], **options)


def test_llama_cli(model):
    schema = record(n=FIVE_SCHEMAS[1]["properties"]["n"], story=text(pattern="^[a-z]{5,}$"))
    flags = ["-m", model[0], "-p", "Hi", "-n", "40", "--single-turn", "--simple-io", "--fit", "off"]
    result = run(PROGRAMS / "llama-cli", *flags, "-t", "1", "-j", json.dumps(schema))
    assert result.returncode == 0, result.stderr
    check(re.search(r"\{.*\}", result.stdout, re.DOTALL)[0], schema)


def test_a_bad_setting_stops_the_program(model):
    command = [PROGRAMS / "llama-cli", "-m", model[0], "-p", "Hi", "--single-turn"]
    result = run(*command, "--grammar", "root ::= a")
    assert result.returncode == 1 and "'a' is not defined" in result.stderr
    result = run(*command, env=os.environ | {"TOKSIEVE_LIMITS": '{"max_wrok": 1}'})
    assert result.returncode == 1 and "max_wrok" in result.stderr


def test_signals_and_the_exit_status_are_the_programs(model):
    assert run(PROGRAMS / "llama-server", "--no-such-flag").returncode == 1
    command = [
        *RUN,
        PROGRAMS / "llama-server",
        "-m",
        model[0],
        "--host",
        "127.0.0.1",
        "--port",
        "0",
    ]
    for number, status in [(signal.SIGTERM, 0), (signal.SIGUSR1, -signal.SIGUSR1)]:
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        try:
            line = next(line for line in process.stderr if "listening on" in line)
            # Only a server that answers has surely set its handlers.
            complete(Client(line.split()[-1]), n_predict=2, grammar='root ::= "a"')
            process.send_signal(number)
            process.communicate(timeout=60)
        finally:
            process.kill()
        assert process.returncode == status


def test_a_program_that_cannot_be_hooked_is_refused(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    subprocess.run(["cc", "-static", "main.c", "-o", "llama-server"], cwd=tmp_path, check=True)
    for program, status, cause in [
        (tmp_path / "llama-server", 2, "linked statically"),
        ("true", 2, "libllama as a shared library"),
        (ENGINES / "python/bin/llama-server", 2, "libllama-common"),  # llama-cpp-python's older one
        (tmp_path / "missing", 127, "No such file"),
    ]:
        result = run(program)
        assert result.returncode == status and cause in result.stderr


def test_an_installation_whose_path_has_a_space(tmp_path):
    command = Path(shutil.which("toksieve"))
    places = [command.parent, command.parent.parent / "libexec/toksieve"]
    [hook] = [file for place in places for file in place.glob("*-llama-hook.so")]
    (folder := tmp_path / "my programs").mkdir()
    shutil.copy(command, folder)
    assert (
        b"not installed" in subprocess.run([folder / "toksieve", "run", "true"], stderr=-1).stderr
    )
    shutil.copy(hook, folder)
    subprocess.run([folder / "toksieve", "run", PROGRAMS / "llama-server", "--version"], check=True)
