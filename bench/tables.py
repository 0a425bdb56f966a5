"""Turns each part's saved figures into Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import Any

from engines import EMPTIED, OURS
from workers import OUTCOMES, PASSED

Figures = dict[str, Any]

STATISTICS = [
    ("first mask", "mean"),
    ("first mask", "p50"),
    ("first mask", "p99"),
    ("step", "mean"),
    ("step", "p50"),
    ("step", "p99"),
    ("step", "p99.9"),
    ("cold step", "mean"),
]
# The tables that vary one thing show only the figures of the README.
HEADLINE = [("first mask", "mean"), ("step", "mean"), ("step", "p99")]
USUAL_ROWS = "128,256"
FLAT_ROWS = "128,256, flat"
FLOOR = "floor, us"  # the other figures of sampling are multiples of this


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1}f}"


def times(slower: float, faster: float) -> str:
    return f"{number(slower / faster)}×"


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(head) - 1), *lines[1:]])


def coverage(race: Figures) -> float:
    return float(100 * race["timed"] / race["engines"]["llguidance"]["outcomes"][PASSED])


def time_rows(race: Figures, statistics: list[tuple[str, str]]) -> list[list[str]]:
    engines = race["engines"].values()
    return [
        [f"{metric.capitalize()}, {mark}", *(number(engine[metric][mark]) for engine in engines)]
        for metric, mark in statistics
    ]


def budgets(race: Figures) -> str:
    return table(["µs", *race["engines"]], time_rows(race, HEADLINE))


def race_table(race: Figures) -> str:
    engines = race["engines"]
    rows = time_rows(race, STATISTICS)
    for outcome in OUTCOMES:
        counts = [engine["outcomes"].get(outcome, 0) for engine in engines.values()]
        if any(counts):
            rows.append([f"Schemas: {outcome}", *(f"{count:,}" for count in counts)])
    return (
        f"{table(['µs', *engines], rows)}\n\n"
        f"Of {race['cases']:,} schemas, {race['timed']:,} are timed, with {race['steps']:,} steps: "
        f"{coverage(race):.1f}% of those that llguidance passes."
    )


def headline(race: Figures, sampling: Figures) -> str:
    ours, peer = race["engines"][OURS], race["engines"]["llguidance"]
    contests = [
        (what, ours[metric][mark], "llguidance", peer[metric][mark])
        for what, metric, mark in [
            ("From a schema to its first mask, mean", "first mask", "mean"),
            ("A mask and an accept, mean", "step", "mean"),
            ("A mask and an accept, p99", "step", "p99"),
        ]
    ]
    for setting in ("temperature 0.8", "top-k 40, top-p 0.95"):
        row = sampling["rows"][USUAL_ROWS][setting]
        own, other = (row[column] * row[FLOOR] for column in ("no mask", "llama.cpp"))
        contests.append((f"Sampling, {setting}", own, "llama.cpp", other))
    rows = (
        [what, number(own), f"{name}: {number(other)}", times(other, own)]
        for what, own, name, other in contests
    )
    return table(["µs", OURS, "Peer", "Lead"], rows)


def vocabularies(races: Figures) -> str:
    def cell(race: Figures, metric: str, mark: str) -> str:
        values = {name: engine[metric][mark] for name, engine in race["engines"].items()}
        peer = values["llguidance"]
        return f"{times(peer, values[OURS])} ({times(peer, values[EMPTIED])})"

    rows = [
        [f"{metric.capitalize()}, {mark}", *(cell(race, metric, mark) for race in races.values())]
        for metric, mark in HEADLINE
    ]
    rows.append(["Schemas timed", *(f"{race['timed']:,}" for race in races.values())])
    return table(["", *races], rows)


def case_table(corner: str, cases: Figures, metrics: list[str]) -> str:
    def cell(figures: Figures) -> str:
        return figures.get("outcome") or " / ".join(number(figures[metric]) for metric in metrics)

    names = next(iter(cases.values()))
    return table([corner, *names], ([case, *map(cell, by.values())] for case, by in cases.items()))


def grammars(cases: Figures) -> str:
    return case_table("First mask / mean step, µs", cases, ["first mask", "step"])


def ambiguous(cases: Figures) -> str:
    """A row for each grammar, and a column for each vocabulary and engine."""
    grammars: dict[str, Figures] = defaultdict(dict)
    for case, engines in cases.items():
        grammar, _, vocabulary = case.rpartition(", ")
        grammars[grammar] |= {f"{name}, {vocabulary}": by for name, by in engines.items()}
    return case_table("Mean step / slowest step, µs", grammars, ["step", "slowest step"])


def sizes(cases: Figures) -> str:
    corner = "First mask, µs / mean step, µs / memory, MB"
    return case_table(corner, cases, ["first mask", "step", "megabytes"])


def tools(figures: Figures) -> str:
    def cell(engine: Figures) -> str:
        if not engine or "outcome" in engine:
            return str(engine.get("outcome", ""))
        return f"{number(engine['first mask'])} / {number(engine['step'])}"

    def lead(engines: Figures, name: str, key: str) -> str:
        ours, theirs = engines.get(OURS, {}), engines.get(name, {})
        return times(theirs[key], ours[key]) if key in ours and key in theirs else ""

    names = [OURS, "XGrammar, dynamic", "XGrammar"]
    rows = []
    for form, engines in figures["tags"].items():
        request = figures["requests"][form]
        leads = [lead(engines, names[1], "first mask"), lead(engines, names[2], "step")]
        cells = [cell(request[OURS]), *(cell(engines.get(name, {})) for name in names)]
        rows.append([form, *cells, *leads])
    head = ["First mask / mean step, µs", "`Tools`", *names, "First mask, lead", "Step, lead"]
    others = [by[OURS] for form, by in figures["requests"].items() if form not in figures["tags"]]
    slowest = {key: max(engine[key] for engine in others) for key in ("first mask", "step")}
    rest = f"Of the {len(others)} formats that XGrammar lacks, the most is {cell(slowest)}."
    parser = figures["parser"]
    lengths = [f"{length} bytes" for length in next(iter(parser.values()))]
    streams = ([form, *map(number, by.values())] for form, by in parser.items())
    streaming = table(["Streaming from Python, ns a byte", *lengths], streams)
    return "\n\n".join([table(head, rows), rest, sizes(figures["sizes"]), streaming])


def loading(cases: Figures) -> str:
    return case_table("Time, ms / memory kept, MB", cases, ["milliseconds", "megabytes"])


def lengths(cases: Figures) -> str:
    head = ["Mean step, µs", *(f"At {at} tokens" for at in next(iter(cases.values())))]
    return table(head, ([case, *map(number, steps.values())] for case, steps in cases.items()))


def reads(value: float) -> str:
    return f"{value:.2f}" if value < 10 else number(value)


def floor(settings: Figures) -> str:
    return number(median(row[FLOOR] for row in settings.values()))


def sampling(figures: Figures) -> str:
    usual = figures["rows"][USUAL_ROWS]
    columns = ["no mask", "wide", "narrow", "bf16", "f16", "llama.cpp"]
    head = ["Reads of the row", "No mask", "Wide mask", "Narrow mask", *columns[3:]]
    rows = ([name, *(reads(row[column]) for column in columns)] for name, row in usual.items())
    return (
        f"{table(head, rows)}\n\n"
        f"The back end is `{figures['backend']}`, and one read takes {floor(usual)} µs."
    )


def sampling_rows(figures: Figures) -> str:
    def cell(row: Figures) -> str:
        return " / ".join(reads(row[name]) for name in ("no mask", "llama.cpp") if name in row)

    columns = {name: by for name, by in figures["rows"].items() if name != USUAL_ROWS}
    columns |= {f"`{name}`": by for name, by in figures["backends"].items()}
    rows = [
        *(
            [name, *(cell(by[name]) for by in columns.values())]
            for name in figures["rows"][USUAL_ROWS]
        ),
        ["One read, µs", *map(floor, columns.values())],
    ]
    return table(["Reads: toksieve / llama.cpp", *columns], rows)
