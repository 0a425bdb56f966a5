"""Holds the saved figures against the project's targets, and finds each one where a peer wins."""

from collections.abc import Iterator

from engines import EMPTIED, OURS
from tables import STATISTICS, USUAL_WIDTH, Figures, coverage, number, table, times

# How many times faster than llguidance, on schemas.
SCHEMA_TARGETS = {
    ("first mask", "mean"): 10,
    ("first mask", "p99"): 10,
    ("step", "mean"): 10,
    ("step", "p99"): 10,
    ("step", "p99.9"): 5,
    ("cold step", "mean"): 8,
}
# How many times the floor at most, and how many times faster than llama.cpp at least.
SAMPLING_TARGETS = {
    "greedy": (1.5, None),
    "top-k 40, top-p 0.95": (3, 20),
    "min-p 0.05": (3, 20),
    "temperature 0.8": (None, 30),
    "top-p 0.95": (None, 30),
}


def at_least(what: str, value: float, target: float, unit: str = "×") -> list[str]:
    verdict = "met" if value >= target else "**missed**"
    return [what, f"≥ {target:g}{unit}", f"{number(value)}{unit}", verdict]


def at_most(what: str, value: float, target: float, unit: str = "×") -> list[str]:
    verdict = "met" if value <= target else "**missed**"
    return [what, f"≤ {target:g}{unit}", f"{number(value)}{unit}", verdict]


def mask_targets(saved: Figures) -> Iterator[list[str]]:
    engines = saved["schemas"]["engines"]
    for (metric, mark), target in SCHEMA_TARGETS.items():
        lead = engines["llguidance"][metric][mark] / engines[OURS][metric][mark]
        yield at_least(f"Schemas: {metric}, {mark}, lead over llguidance", lead, target)
    yield at_least("Share of llguidance's passes timed", coverage(saved["schemas"]), 98, "%")
    for mark in ("mean", "p99"):
        steps = {name: engine["step"][mark] for name, engine in saved["peers"]["engines"].items()}
        ours = steps.pop(OURS)
        what = f"Schemas: step, {mark}, lead over the best peer"
        yield at_least(what, min(steps.values()) / ours, 1)
    lead = min(
        by["llguidance"]["step"] / by[OURS]["step"]
        for by in saved["grammars"].values()
        if "step" in by["llguidance"]
    )
    yield at_least("Grammars: step, mean, least lead over llguidance", lead, 3)
    ours, peer = saved["loading"]["Llama 3"].values()
    yield at_least("Loading: lead over llguidance", peer["milliseconds"] / ours["milliseconds"], 3)
    yield at_most("Loading: memory kept", ours["megabytes"], 64, " MB")


def sampling_targets(settings: Figures) -> Iterator[list[str]]:
    for name, (most, least) in SAMPLING_TARGETS.items():
        row = settings[name]
        ours = row["no mask"]
        if most:
            yield at_most(f"Sampling: {name}, against the floor", ours / row["floor"], most)
        if least:
            lead = row["llama.cpp"] / ours
            yield at_least(f"Sampling: {name}, lead over llama.cpp", lead, least)
    slowest = max(row["narrow"] / row["floor"] for row in settings.values())
    yield at_most("Sampling: narrow mask, slowest setting, against the floor", slowest, 1)


def targets(saved: Figures) -> str:
    rows = [*mask_targets(saved), *sampling_targets(saved["sampling"]["widths"][USUAL_WIDTH])]
    return table(["", "Target", "Measured", ""], rows)


def contests(saved: Figures) -> Iterator[tuple[str, dict[str, float]]]:
    """Each figure that engines compete for, where less is better."""
    races = {"Schemas": saved["schemas"], "Sample of schemas": saved["peers"]}
    for title, race in (races | saved["vocabularies"]).items():
        for metric, mark in STATISTICS:
            values = {name: engine[metric][mark] for name, engine in race["engines"].items()}
            yield f"{title}: {metric}, {mark}", values
    for case, by in (saved["grammars"] | saved["sizes"] | saved["loading"]).items():
        for metric in by[OURS]:
            values = {name: engine[metric] for name, engine in by.items() if metric in engine}
            yield f"{case}: {metric}", values
    for width, settings in {
        **saved["sampling"]["widths"],
        "flat": saved["sampling"]["flat"],
    }.items():
        for name, row in settings.items():
            yield f"{width} logits: {name}", {OURS: row["no mask"], "llama.cpp": row["llama.cpp"]}


def losses(saved: Figures) -> str:
    rows = []
    for what, values in contests(saved):
        ours = values.pop(OURS)
        values.pop(EMPTIED, None)
        if values and min(values.values()) < ours:
            winner = min(values, key=values.__getitem__)
            rows.append([what, winner, times(ours, values[winner])])
    if not rows:
        return "No peer is ahead on any figure of this page."
    return table(["Figure", "Who is ahead", "By"], rows)
