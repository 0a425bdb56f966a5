"""Counts each method's right answers on every task, and rewrites the manual's table."""

import argparse
import re
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import peers
import scoring
import transformers
from shared_model import SharedModel
from tasks import TASKS, Case, Task

import toksieve as ts
from toksieve.transformers import generate

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/answers.md"
MODELS = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")]
MAX_TOKENS = 64
NOISE = 3  # how far rounding in a batch can move a count
OURS = "toksieve"
# Each changes one of the typed call's defaults.
VARIANTS: dict[str, dict[str, Any]] = {
    "Schema order": {"grammar_options": {"key_order": "schema"}},
    "Any order": {"grammar_options": {"key_order": "any"}},
    "Fixed separators": {"grammar_options": {"separators": (", ", ": ")}},
    "No reassigning": {"reassign": False},
    "No prefill": {"prefill": ""},
}


class Contest:
    def __init__(self, name: str) -> None:
        self.shared = SharedModel(name)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.peers = {label: kind(self.tokenizer) for label, kind in peers.PEERS.items()}

    def ours(self, task: Task, cases: list[Case], **options: Any) -> list[ts.Answer[Any]]:
        output = task.output_type
        if task.tool_choice:
            output = ts.Tools(
                output, format="hermes", tool_choice=task.tool_choice, parallel_tool_calls=False
            )
        answers: list[ts.Answer[Any]] = generate(
            self.shared.model,
            self.tokenizer,
            [prompt for prompt, _ in cases],
            output,
            max_tokens=MAX_TOKENS,
            details=True,
            chat_template_options={"chat_template": task.chat_template},
            **options,
        )
        return answers

    def theirs(self, task: Task, cases: list[Case], label: str) -> list[str]:
        prompts = self.tokenizer.apply_chat_template(
            [[{"role": "user", "content": prompt}] for prompt, _ in cases],
            tools=peers.definitions(task),
            chat_template=task.chat_template,
            add_generation_prompt=True,
            return_dict=False,
        )

        def is_settled(reply: list[int]) -> bool:
            return scoring.is_settled(self.tokenizer.decode(reply), task, cases[0][1])

        start = self.peers[label].compile(task)
        replies = peers.write_replies(self.shared, prompts, start, MAX_TOKENS, is_settled)
        return [self.tokenizer.decode(reply) for reply in replies]

    def score(self, task: Task, cases: list[Case], variants: bool) -> dict[str, int]:
        """Also prints each answer that another method got right and the defaults did not."""
        answers = self.ours(task, cases)
        texts = {OURS: [answer.text for answer in answers]}
        for label, options in VARIANTS.items() if variants else ():
            texts[label] = [answer.text for answer in self.ours(task, cases, **options)]
        for label in () if variants else self.peers:
            texts[label] = self.theirs(task, cases, label)
        marks = {
            label: [
                scoring.is_right(text, task, case[1])
                for text, case in zip(each, cases, strict=True)
            ]
            for label, each in texts.items()
        }
        for index, answer in enumerate(answers):
            winner = next((label for label in marks if marks[label][index]), OURS)
            if winner != OURS:
                print(f"Lost: {answer.text!r}\n{winner}: {texts[winner][index]!r}")
                print(answer.removed, end="\n\n")
        return {label: sum(each) for label, each in marks.items()}


def table(scores: dict[str, list[dict[str, int]]]) -> str:
    """A cell has a figure for each model. Those that beat toksieve's are bold."""
    labels = list(next(iter(scores.values()))[0])
    totals = [
        {label: sum(counts[label] for counts in model) for label in labels}
        for model in zip(*scores.values(), strict=True)
    ]
    lines = [f"| Task | {' | '.join(labels)} |", "|---|" + "--:|" * len(labels)]
    for name, models in (scores | {"all": totals}).items():
        cells = [
            " / ".join(f"**{m[label]}**" if m[label] > m[OURS] else str(m[label]) for m in models)
            for label in labels
        ]
        lines.append(f"| {name.capitalize()} | {' | '.join(cells)} |")
    return "\n".join(lines)


def variants_table(scores: dict[str, list[dict[str, int]]]) -> str:
    """A row for each variant. The models' counts are added up."""

    def count(task: str, label: str) -> int:
        return sum(model[label] for model in scores[task])

    lines = [
        f"| Variant | All tasks | Where it differs from the defaults by more than {NOISE} |",
        "|---|--:|---|",
    ]
    for label in (OURS, *VARIANTS):
        gains = {task: count(task, label) - count(task, OURS) for task in scores}
        notable = ", ".join(f"{task} {gain:+}" for task, gain in gains.items() if abs(gain) > NOISE)
        total = sum(count(task, label) for task in scores)
        lines.append(f"| {label} | {total} | {notable.capitalize()} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS, help="with SmolLM2's chat format")
    parser.add_argument("--seed", type=int, default=1, help="the defaults were chosen on seed 0")
    parser.add_argument("--cases", type=int, default=32, help="for each task")
    parser.add_argument("--tasks", nargs="+", choices=[task.name for task in TASKS])
    parser.add_argument("--variants", action="store_true", help="other options in place of peers")
    parser.add_argument("--write", action="store_true", help="rewrite the manual's table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ts.BudgetWarning)

    tasks = [task for task in TASKS if not arguments.tasks or task.name in arguments.tasks]
    scores: dict[str, list[dict[str, int]]] = {task.name: [] for task in tasks}
    for name in arguments.models:
        contest = Contest(name)
        for task in tasks:
            contest.shared.clear()
            cases = task.cases(arguments.seed, arguments.cases)
            scores[task.name].append(contest.score(task, cases, arguments.variants))
            print(f"==> {name}, {task.name}: {scores[task.name][-1]}", flush=True)

    models = " / ".join(name.rpartition("/")[2] for name in arguments.models)
    used = ["transformers", *(() if arguments.variants else ("xgrammar", "llguidance"))]
    figures = variants_table(scores) if arguments.variants else table(scores)
    block = (
        f"Right answers of {arguments.cases} a task, for {models}, on seed {arguments.seed}, with "
        f"{', '.join(f'{name} {version(name)}' for name in used)}:\n\n{figures}"
    )
    print(block)
    if arguments.write:
        mark = "<!-- variants -->" if arguments.variants else "<!-- peers -->"
        text = PAGE.read_text(encoding="utf-8")
        text = re.sub(f"(?s){mark}.*?<!-- end -->", f"{mark}\n\n{block}\n\n<!-- end -->", text)
        PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
