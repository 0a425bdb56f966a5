"""Counts the forward passes that jump-forward saves with the demo's model, decoding greedily.

Each answer is written twice, with and without drafts, and the tokens must agree. Run it after
`make demo`: PYTHONPATH=demo .venv-demo/bin/python bench/jump_forward.py
"""

import argparse
from dataclasses import dataclass, field
from pathlib import Path

from model import Logits, Model

import toksieve as ts

SCHEMA = Path(__file__).parents[1] / "demo/schema.json"
TASK = "Extract the name, age, city, job and languages of this person as JSON.\n\n"
PEOPLE = [
    "Maria Silva is a 34-year-old engineer who lives in Lisbon. She speaks Portuguese and English.",
    "Kenji Sato, 58, teaches mathematics at a school in Osaka and speaks only Japanese.",
    "Dr. Amina Diallo is a doctor in Dakar. At 41 she is fluent in French, Wolof and Arabic.",
    "Tom Baker, a 23-year-old chef from Leeds, speaks English and some Spanish.",
]
MAX_TOKENS = 160


@dataclass
class Answer:
    tokens: list[int] = field(default_factory=list)
    passes: int = 0  # after the prompt's
    offered: int = 0
    accepted: int = 0


def write(model: Model, first: Logits, grammar: ts.Grammar, jump: bool) -> Answer:
    """`first` is the last row of the prompt's logits. The model is left at the prompt's end."""
    start, batch = model.length, ts.Batch()
    matcher, sampler = ts.Matcher(grammar, max_tokens=MAX_TOKENS), ts.Sampler(temperature=0)
    answer = Answer(batch.step(first, [matcher], [sampler]).tokens[0])
    while not matcher.terminated:
        drafts = matcher.forced_tokens() if jump else []
        result = batch.step(
            model.feed([answer.tokens[-1], *drafts]), [matcher], [sampler], [drafts]
        )
        result.check()
        answer.tokens += result.tokens[0]
        model.rewind(start + len(answer.tokens) - 1)
        answer.passes += 1
        answer.offered += len(drafts)
        answer.accepted += result.counts[0] - 1
    model.rewind(start)
    return answer


def main() -> None:
    parser = argparse.ArgumentParser(description="Count the passes that jump-forward saves.")
    parser.add_argument("--model", help="a name on the hub, or a folder")
    model, schema = Model(parser.parse_args().model), SCHEMA.read_text()
    grammars = {
        "default": ts.Grammar.json_schema(model.vocab, schema),
        "fixed separators": ts.Grammar.json_schema(model.vocab, schema, separators=(", ", ": ")),
    }
    pairs: dict[str, list[tuple[Answer, Answer]]] = {name: [] for name in grammars}
    for person in PEOPLE:
        model.rewind(0)
        first = model.feed(model.encode_prompt(TASK + person))[-1]
        for name, grammar in grammars.items():
            plain, jumped = (write(model, first, grammar, jump) for jump in (False, True))
            pairs[name].append((plain, jumped))

    print(f"{model.name}, {len(PEOPLE)} prompts\n")
    print("| Whitespace | Passes | With jump-forward | Saved | Drafts that passed | Same tokens |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, both in pairs.items():
        before, after = (sum(pair[side].passes for pair in both) for side in (0, 1))
        accepted = sum(jumped.accepted for _, jumped in both)
        offered = sum(jumped.offered for _, jumped in both)
        same = sum(plain.tokens == jumped.tokens for plain, jumped in both)
        print(
            f"| {name} | {before} | {after} | {1 - after / before:.0%} "
            f"| {accepted} of {offered} | {same} of {len(both)} |"
        )


if __name__ == "__main__":
    main()
