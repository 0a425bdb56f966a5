"""Rewrites the tables and the plot of the benchmarks' page, and the README's headline, from the
figures in bench/results. A table stands between the comments `<!-- NAME -->` and `<!-- end -->`."""

import json
import re
from collections import defaultdict
from pathlib import Path

import plot
import tables
import verdicts

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "bench" / "results"
PAGE = ROOT / "docs/reference/benchmarks.md"


def setups(records: tables.Figures) -> str:
    parts = defaultdict(list)
    for name, record in records.items():
        parts[record["setup"]].append(name)
    if len(parts) == 1:
        return f"Measured with {next(iter(parts))}."
    return "\n".join(f"- {', '.join(names)}: {setup}." for setup, names in parts.items())


def rewrite(page: Path, blocks: dict[str, str]) -> None:
    text = re.sub(
        rf"(?s)<!-- ({'|'.join(blocks)}) -->.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n\n{blocks[found[1]]}\n\n<!-- end -->",
        page.read_text(encoding="utf-8"),
    )
    page.write_text(text, encoding="utf-8")


def write_page() -> str:
    """Returns the tables, to show."""
    records = {path.stem: json.loads(path.read_bytes()) for path in sorted(RESULTS.glob("*.json"))}
    saved = {name: record["figures"] for name, record in records.items()}
    targets = verdicts.targets(saved)
    blocks = {
        "setup": setups(records),
        "schemas": tables.race_table(saved["schemas"]),
        "peers": tables.race_table(saved["peers"]),
        "vocabularies": tables.vocabularies(saved["vocabularies"]),
        "grammars": tables.grammars(saved["grammars"]),
        "budgets": tables.budgets(saved["budgets"]),
        "ambiguous": tables.ambiguous(saved["ambiguous"]),
        "tools": tables.tools(saved["tools"]),
        "loading": tables.loading(saved["loading"]),
        "lengths": tables.lengths(saved["lengths"]),
        "sizes": tables.sizes(saved["sizes"]),
        "sampling": tables.sampling(saved["sampling"]),
        "rows": tables.sampling_rows(saved["sampling"]),
        "targets": verdicts.misses(targets),
        "losses": verdicts.losses(saved),
    }
    rewrite(PAGE, blocks)
    rewrite(ROOT / "README.md", {"headline": tables.headline(saved["schemas"], saved["sampling"])})
    plot.draw(saved["peers"]["engines"], PAGE.with_name("latency.svg"))
    return "\n\n".join([*blocks.values(), tables.table(["", "Target", "Measured", ""], targets)])
