"""The constraint of one request to a server, in the flat arguments that vLLM's HTTP API carries."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from toksieve._errors import ArgumentError
from toksieve._sources import is_model, json_text

_PREFIX = "toksieve_"
_KINDS = ("json_schema", "regex", "gbnf", "lark", "structural_tag", "choice")
# max_work is left out: it is what bounds the time that one client takes from the others.
_OPTIONS = ("key_order", "closed", "lenient", "max_whitespace", "separators", "documents")


class Constraint(NamedTuple):
    kind: Any
    source: Any
    options: dict[str, Any]
    closes_in_time: bool


def request_args(
    kind: str, source: Any, *, close_in_time: bool = True, **options: Any
) -> dict[str, Any]:
    """The `extra_args` or `vllm_xargs` of a request. The arguments are `Compiler.compile`'s."""
    if is_model(source):
        options.setdefault("closed", True)
    if not isinstance(source, str):
        source = list(source) if kind == "choice" else json_text(source)
    arguments: dict[str, Any] = {_PREFIX + kind: source}
    if options:
        arguments[_PREFIX + "options"] = json_text(options)
    if not close_in_time:
        arguments[_PREFIX + "close_in_time"] = 0
    constraint_of(arguments)
    return arguments


def constraint_of(arguments: Mapping[str, Any] | None) -> Constraint | None:
    """None for a request without one. A misspelt key is an error, never a free request."""
    ours = {key: value for key, value in (arguments or {}).items() if _is_ours(key)}
    if not ours:
        return None
    options = _options_of(ours.pop(_PREFIX + "options", "{}"))
    closes = ours.pop(_PREFIX + "close_in_time", 1)
    if closes not in (0, 1):
        raise ArgumentError(f"{_PREFIX}close_in_time must be 0 or 1, not {closes!r}")
    keys = [_PREFIX + kind for kind in _KINDS]
    if len(ours) != 1 or not ours.keys() <= set(keys):
        raise ArgumentError(f"give exactly one of {', '.join(keys)}, not {list(ours)}")
    [(key, source)] = ours.items()
    kind = key.removeprefix(_PREFIX)
    # Other objects would not reach the engine's workers as they are.
    if not isinstance(source, list if kind == "choice" else str):
        wanted = "a list of strings" if kind == "choice" else "a string"
        raise ArgumentError(
            f"{key} must be {wanted}, not {type(source).__name__}: request_args converts it"
        )
    return Constraint(kind, source, options, bool(closes))


def _is_ours(key: object) -> bool:
    return str(key).lower().startswith("toksieve")


def _options_of(text: Any) -> dict[str, Any]:
    try:
        options = json.loads(text, parse_float=Decimal)
    except (TypeError, ValueError, RecursionError) as error:
        raise ArgumentError(f"{_PREFIX}options must be JSON text: {error}") from error
    if not isinstance(options, dict) or not options.keys() <= set(_OPTIONS):
        raise ArgumentError(f"{_PREFIX}options must be an object of {', '.join(_OPTIONS)}")
    return options
