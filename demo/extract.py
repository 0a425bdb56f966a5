"""Streams a small model's answer to one prompt, first freely and then inside a JSON Schema."""

import argparse
import codecs
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from model import DEFAULT_MODEL, Logits, Model

import toksieve as ts

DEFAULT_SCHEMA = Path(__file__).with_name("schema.json")
DEFAULT_PROMPT = (
    "Extract the name, age, city, job and languages of this person as JSON.\n\n"
    "Maria Silva is a 34-year-old engineer who lives in Lisbon. She speaks Portuguese and English."
)


@dataclass
class Answer:
    text: str = ""
    tokens: int = 0
    ended: bool = False
    sieve_seconds: float = 0
    model_seconds: float = 0


def stream(model: Model, logits: Logits, matcher: ts.Matcher | None, max_tokens: int) -> Answer:
    """Decode greedily from the prompt's last logits, printing each token as it comes."""
    vocab, answer = model.vocab, Answer()
    sampler = ts.Sampler(temperature=0)
    mask = vocab.new_mask() if matcher else None
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    while answer.tokens < max_tokens:
        start = perf_counter()
        if matcher and mask:
            matcher.fill(mask)
        token = sampler.sample(logits, mask)
        if matcher:
            matcher.accept(token)
        answer.sieve_seconds += perf_counter() - start

        answer.tokens += 1
        answer.ended = token in vocab.eos_ids
        if answer.ended:
            break
        piece = vocab.piece(token)
        if answer.tokens == 1 and vocab.drops_leading_space:
            piece = piece.removeprefix(b" ")
        text = decoder.decode(piece)
        answer.text += text
        print(text, end="", flush=True)

        start = perf_counter()
        logits = model.feed([token])[-1]
        answer.model_seconds += perf_counter() - start
    print("" if answer.ended else f" [cut off after {max_tokens} tokens]")
    return answer


def judge(answer: Answer, schema_text: str) -> bool:
    """Print what the jsonschema package makes of the answer, and say whether it is valid."""
    schema = json.loads(schema_text)
    kind = validator_for(schema)
    try:
        errors = kind(schema, format_checker=kind.FORMAT_CHECKER).iter_errors(
            json.loads(answer.text)
        )
        fault = getattr(best_match(errors), "message", None)
    except json.JSONDecodeError as error:
        fault = f"it is not JSON ({error})"
    print(f"\njsonschema: {f'INVALID, {fault}' if fault else 'VALID'}")
    return not fault


def report_time(answer: Answer) -> None:
    sieve = answer.sieve_seconds / answer.tokens
    forward = answer.model_seconds / max(answer.tokens - answer.ended, 1)
    print(
        f"Per token, over {answer.tokens}: model {forward * 1e3:.1f} ms, toksieve "
        f"{sieve * 1e6:.1f} us, which is {sieve / (sieve + forward):.3%} of the time"
    )


def run(arguments: argparse.Namespace) -> bool:
    schema_text = arguments.schema.read_text(encoding="utf-8-sig")
    print(f"==> Loading {arguments.model or DEFAULT_MODEL}", flush=True)
    model = Model(arguments.model)

    start = perf_counter()
    grammar = ts.Grammar.json_schema(model.vocab, schema_text)
    print(f"==> Compiled {arguments.schema.name} in {(perf_counter() - start) * 1e6:.0f} us")

    prompt = model.encode_prompt(arguments.prompt)
    print(f"==> Reading the prompt ({len(prompt)} tokens)\n\n{arguments.prompt}", flush=True)
    logits = model.feed(prompt)[-1]

    print("\n==> Without a schema\n")
    judge(stream(model, logits, None, arguments.max_tokens), schema_text)

    model.rewind(len(prompt))
    print("\n==> With the schema\n")
    # With a budget, the text closes in time even if the schema has no bounds.
    budget = max(arguments.max_tokens, grammar.min_tokens)
    answer = stream(model, logits, ts.Matcher(grammar, max_tokens=budget), budget)
    valid = judge(answer, schema_text)
    report_time(answer)
    print(f"Model: {model.name} on the CPU. Sampler back end: {ts.Sampler().backend}")
    return valid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help=f"a name on the hub, or a folder (default {DEFAULT_MODEL})")
    parser.add_argument("--prompt", default=DEFAULT_PROMPT)
    parser.add_argument("--schema", type=Path, default=DEFAULT_SCHEMA, help="a JSON Schema file")
    parser.add_argument("--max-tokens", type=int, default=200, help="for each answer (default 200)")
    arguments = parser.parse_args()
    if arguments.max_tokens < 1:
        parser.error("--max-tokens must be at least 1")
    try:
        sys.exit(0 if run(arguments) else 1)
    except (ts.GrammarError, UnicodeDecodeError) as error:
        sys.exit(f"{arguments.schema}: {error}")
    except (ts.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
