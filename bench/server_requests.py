"""Chat requests that each have a schema or tool list of their own, sent with the `openai` package,
and the judge of their replies. The benchmark of servers and their tests both use these."""

import json
from dataclasses import dataclass, field
from random import Random
from time import perf_counter
from typing import Any

import openai
from jsonschema import Draft202012Validator

Body = dict[str, Any]

KINDS = ("response_format", "tools")
# A tight limit holds the shortest valid reply, and not the story that the prompt asks for.
TIGHT_LIMITS = {"response_format": 24, "tools": 48}
ROOMY_LIMITS = {"response_format": 64, "tools": 80}
TOPICS = ["city", "ship", "book", "song", "bird", "film", "game", "cake", "star", "tree", "road"]
VERBS = ["add", "find", "save", "rate", "send", "show"]
COLOURS = ["red", "green", "blue", "grey", "pink", "gold"]


def record(properties: Body) -> Body:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def short_record(random: Random) -> Body:
    low, length = random.randrange(1, 50), random.randrange(3, 12)
    colours = {"enum": random.sample(COLOURS, 3)}
    fields = {
        "name": {"type": "string", "maxLength": length},
        "age": {"type": "integer", "minimum": low, "maximum": low + random.randrange(1, 900)},
        "ok": {"type": "boolean"},
        "colour": colours,
        "code": {"type": "string", "pattern": f"^[A-Z]{{2}}[0-9]{{{length % 3 + 1}}}$"},
        "size": {"type": "integer", "multipleOf": length, "minimum": low, "maximum": low + 99},
        "tags": {"type": "array", "items": colours, "minItems": 1, "maxItems": 2},
        "ids": {"type": "array", "items": {"enum": [low, 50, 99]}, "uniqueItems": True},
    }
    return record({name: fields[name] for name in random.sample(list(fields), 2)})


def story(random: Random) -> Body:
    return record({"story": {"type": "string", "minLength": random.randrange(1, 9)}})


def request_body(kind: str, number: int) -> Body:
    """Every fifth has a tight `max_tokens`. Tools are required, or one is named."""
    random = Random(f"{kind} {number}")
    topic, tight = random.choice(TOPICS), number % 5 == 4
    make_schema = story if tight else short_record
    prompt = f"Tell a long story of a {topic}." if tight else f"Describe a {topic} in JSON."
    body: Body = {
        "messages": [{"role": "user", "content": prompt}],
        "max_tokens": (TIGHT_LIMITS if tight else ROOMY_LIMITS)[kind],
        "seed": number,
    }
    if kind == "response_format":
        schema = {"name": topic, "schema": make_schema(random)}
        return body | {kind: {"type": "json_schema", "json_schema": schema}}
    names = [f"{verb}_{topic}" for verb in random.sample(VERBS, 2)]
    functions = [{"name": name, "parameters": make_schema(random)} for name in names]
    named = {"type": "function", "function": {"name": names[1]}}
    return body | {
        "tools": [{"type": "function", "function": function} for function in functions],
        "tool_choice": named if number % 7 == 3 else "required",
        "parallel_tool_calls": number % 3 == 0,
    }


@dataclass
class Call:
    name: str = ""
    arguments: str = ""


@dataclass
class Reply:
    content: str = ""
    calls: list[Call] = field(default_factory=list)
    finish_reason: str | None = None
    tokens: int = 0
    error: str | None = None
    # From the request's start. Servers send a stream's first chunk when they have the first token.
    first_token_seconds: float = 0
    seconds: float = 0


class Client:
    def __init__(self, url: str) -> None:
        """`url` is the server's address, without /v1."""
        self.api = openai.OpenAI(
            base_url=f"{url}/v1",
            api_key="none",
            max_retries=0,
            timeout=1800,
            # llama-server promises keep-alive and then closes the connection after a stream, or
            # after any reply that a router forwards. A request that reused it could be lost.
            default_headers={"Connection": "close"},
        )
        served = self.api.models.list().data[0]
        self.model, self.owner = served.id, served.owned_by

    def ask(self, body: Body, stream: bool) -> Reply:
        reply, start = Reply(), perf_counter()
        try:
            if stream:
                self._read_stream(body, reply, start)
            else:
                self._read_whole(body, reply)
        except openai.APIError as error:
            reply.error = str(error)
        reply.seconds = perf_counter() - start
        return reply

    def _read_whole(self, body: Body, reply: Reply) -> None:
        response = self.api.chat.completions.create(model=self.model, **body)
        [choice] = response.choices
        reply.content, reply.finish_reason = choice.message.content or "", choice.finish_reason
        calls = choice.message.tool_calls or []
        functions = [call.function for call in calls if call.type == "function"]
        reply.calls = [Call(function.name, function.arguments) for function in functions]
        reply.tokens = response.usage.completion_tokens if response.usage else 0

    def _read_stream(self, body: Body, reply: Reply, start: float) -> None:
        for chunk in self.api.chat.completions.create(
            model=self.model, stream=True, stream_options={"include_usage": True}, **body
        ):
            reply.first_token_seconds = reply.first_token_seconds or perf_counter() - start
            if chunk.usage:
                reply.tokens = chunk.usage.completion_tokens
            for choice in chunk.choices:
                reply.content += choice.delta.content or ""
                reply.finish_reason = choice.finish_reason or reply.finish_reason
                for part in choice.delta.tool_calls or []:
                    reply.calls += [Call() for _ in range(len(reply.calls), part.index + 1)]
                    if part.function:
                        reply.calls[part.index].name += part.function.name or ""
                        reply.calls[part.index].arguments += part.function.arguments or ""


def fault_of_text(text: str, schema: Body) -> str | None:
    try:
        value = json.loads(text)
    except ValueError as error:
        return f"not JSON: {error}"
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    return next((error.message for error in validator.iter_errors(value)), None)


def fault_of_calls(calls: list[Call], body: Body) -> str | None:
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body["tools"]}
    choice = body.get("tool_choice", "auto")
    allowed = [choice["function"]["name"]] if isinstance(choice, dict) else list(schemas)
    if not calls and choice != "auto":
        return "no call"
    if len(calls) > 1 and not body.get("parallel_tool_calls", True):
        return "several calls"
    for call in calls:
        if call.name not in allowed:
            return f"a call of {call.name!r}"
        if fault := fault_of_text(call.arguments, schemas[call.name]):
            return fault
    return None


def fault_of(reply: Reply, body: Body) -> str | None:
    """Why the reply is not what the request asked for, or None if it is valid."""
    if reply.error:
        return reply.error
    if reply.finish_reason not in ("stop", "tool_calls"):
        return f"it ended with {reply.finish_reason!r}"
    if "tools" in body:
        return fault_of_calls(reply.calls, body)
    return fault_of_text(reply.content, body["response_format"]["json_schema"]["schema"])
