"""Turns an OpenAI-style `tools` list into a structural tag."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from toksieve._errors import GrammarError
from toksieve._native import Grammar, Vocab

if TYPE_CHECKING:
    from toksieve._native import _GrammarOptions

Tool = Mapping[str, Any]
ToolChoice = str | Mapping[str, Any]

_NO_PARAMETERS = {"type": "object", "additionalProperties": False}


class ToolTemplate(NamedTuple):
    """How a model spells a call: `begin`, the arguments as JSON, then `end`.

    The default is that of Hermes and Qwen.
    """

    trigger: str = "<tool_call>"
    """The start of `begin`. In free text, it commits the model to a call."""
    begin: str = '<tool_call>\n{"name": "{name}", "arguments": '
    """`{name}` stands for the tool's name, escaped as inside a JSON string."""
    end: str = "}\n</tool_call>"
    separator: str = "\n"
    """What stands between parallel calls, when the answer is calls alone."""


_HERMES = ToolTemplate()


def _fault(pointer: str, problem: str) -> GrammarError:
    error = GrammarError(f"{problem}, at {pointer}")
    error.pointer = pointer
    return error


def _function(entry: object, pointer: str) -> Tool:
    """The function of an entry: nested as in Chat Completions, or flat as in Responses."""
    if not isinstance(entry, Mapping) or entry.get("type", "function") != "function":
        raise _fault(pointer, 'a tool must be a dict whose type is "function"')
    function = entry.get("function", entry)
    name = function.get("name") if isinstance(function, Mapping) else None
    if not isinstance(name, str) or not name:
        raise _fault(pointer, "a tool needs a name")
    return dict(function)


def _schemas_by_name(tools: Iterable[Tool]) -> dict[str, object]:
    schemas: dict[str, object] = {}
    for index, tool in enumerate(tools):
        function = _function(tool, f"/tools/{index}")
        if function["name"] in schemas:
            raise _fault(f"/tools/{index}", f"two tools are named {function['name']!r}")
        parameters = function.get("parameters") or _NO_PARAMETERS
        # Arguments are an object, also where the schema leaves that unsaid.
        if isinstance(parameters, Mapping) and "type" not in parameters:
            parameters = {"type": "object", **parameters}
        schemas[function["name"]] = parameters
    return schemas


def _chosen_name(entry: object, known: list[str]) -> str:
    name: str = _function(entry, "/tool_choice")["name"]
    if name not in known:
        raise _fault("/tool_choice", f"no tool is named {name!r}")
    return name


def _read_choice(choice: ToolChoice, known: list[str]) -> tuple[str, list[str]]:
    """The mode ("none", "auto", "required" or "named"), and the tools that may be called."""
    if not isinstance(choice, Mapping):
        mode, names = choice, known
    elif choice.get("type") == "allowed_tools":
        allowed = choice.get("allowed_tools", choice)
        mode = allowed.get("mode")
        names = [_chosen_name(tool, known) for tool in allowed.get("tools", ())]
    else:
        return "named", [_chosen_name(choice, known)]
    if mode not in ("none", "auto", "required"):
        raise _fault("/tool_choice", f'{mode!r} is not "none", "auto", "required" or a function')
    if mode == "required" and not names:
        raise _fault("/tool_choice", "a call is required, but there is no tool")
    return mode, names


def tool_tag(
    tools: Iterable[Tool],
    *,
    tool_choice: ToolChoice = "auto",
    parallel_tool_calls: bool = True,
    template: ToolTemplate = _HERMES,
    reasoning_end: str | None = None,
) -> dict[str, Any]:
    """The structural tag for an answer that may call `tools`.

    With `reasoning_end`, such as "</think>\\n\\n", the answer follows free text that ends in it.
    """
    if not template.trigger or not template.begin.startswith(template.trigger):
        raise _fault("/template", "begin must start with the trigger")
    if "{name}" not in template.begin:
        raise _fault("/template", "begin must hold {name}")
    schemas = _schemas_by_name(tools)
    mode, names = _read_choice(tool_choice, list(schemas))
    calls = [
        {
            "type": "tag",
            "begin": template.begin.replace("{name}", json.dumps(name, ensure_ascii=False)[1:-1]),
            "content": {"type": "json_schema", "json_schema": schemas[name]},
            "end": template.end,
        }
        for name in dict.fromkeys(names)
    ]
    answer: dict[str, Any]
    if mode == "none" or not calls:
        answer = {"type": "any_text", "excludes": [template.trigger]}
    elif mode == "named":
        answer = calls[0]
    else:
        answer = {"tags": calls, "stop_after_first": not parallel_tool_calls}
        if mode == "auto":
            answer |= {"type": "triggered_tags", "triggers": [template.trigger]}
        else:
            answer |= {"type": "tags_with_separator", "separator": template.separator}
            answer["at_least_one"] = True
    if reasoning_end:
        thought = {"type": "tag", "begin": "", "content": {"type": "any_text"}}
        answer = {"type": "sequence", "elements": [{**thought, "end": reasoning_end}, answer]}
    return {"type": "structural_tag", "format": answer}


def tool_grammar(
    vocab: Vocab,
    tools: Iterable[Tool],
    *,
    tool_choice: ToolChoice = "auto",
    parallel_tool_calls: bool = True,
    template: ToolTemplate = _HERMES,
    reasoning_end: str | None = None,
    **options: "Unpack[_GrammarOptions]",
) -> Grammar:
    """Compile `tool_tag`. The options are those of `Grammar.json_schema`."""
    tag = tool_tag(
        tools,
        tool_choice=tool_choice,
        parallel_tool_calls=parallel_tool_calls,
        template=template,
        reasoning_end=reasoning_end,
    )
    return Grammar.structural_tag(vocab, tag, **options)
