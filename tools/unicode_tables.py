"""Writes src/regex/expr/unicode_tables.inc from the Unicode Character Database.

Usage: python tools/unicode_tables.py [FOLDER], where the folder defaults to that of Debian's
unicode-data package. src/regex/expr/unicode.c describes the encoding.
"""

import itertools
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

OUTPUT = Path(__file__).parent.parent / "src/regex/expr/unicode_tables.inc"
EVERYTHING = range(0x110000)

BINARY_FILES = [
    "PropList.txt",
    "DerivedCoreProperties.txt",
    "DerivedNormalizationProps.txt",
    "extracted/DerivedBinaryProperties.txt",
    "emoji/emoji-data.txt",
]
# Those that ECMA-262 lists, by their short names. Any, ASCII and Assigned are added below.
BINARY_PROPERTIES = (
    "AHex Alpha Bidi_C Bidi_M CI Cased CWCF CWCM CWKCF CWL CWT CWU Dash DI Dep Dia Emoji EComp "
    "EMod EBase EPres ExtPict Ext Gr_Base Gr_Ext Hex IDSB IDST IDC IDS Ideo Join_C LOE Lower Math "
    "NChar Pat_Syn Pat_WS QMark Radical RI STerm SD Term UIdeo Upper VS WSpace XIDC XIDS"
)

# Reading a base takes time, so it has to save this many edges, and the most used sets have none.
LEAST_SAVING = 16
MOST_USED = {"C", "L", "Ll", "Lu", "M", "N", "Nd", "P", "S", "Z", "Alpha"}

# A set of code points, as those where it starts or stops. The edges of `a ^ b` are `a ^ b` too.
Edges = frozenset[int]


class Property(NamedTuple):
    table: str
    names: list[str]
    edges: Edges
    extensions: Edges | None = None  # of a script


def edges_of(points: set[int]) -> Edges:
    return frozenset(points ^ {point + 1 for point in points})


def records(path: Path) -> Iterator[list[str]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if data := line.partition("#")[0].strip():
            yield [field.strip() for field in data.split(";")]


def members(*paths: Path) -> defaultdict[str, set[int]]:
    """The code points of each value, from files of `first..last ; values` lines."""
    found: defaultdict[str, set[int]] = defaultdict(set)
    for path in paths:
        for span, values, *_ in records(path):
            first, _, last = span.partition("..")
            for value in values.split():
                found[value].update(range(int(first, 16), int(last or first, 16) + 1))
    return found


def value_names(folder: Path, key: str) -> list[list[str]]:
    return [names for kind, *names in records(folder / "PropertyValueAliases.txt") if kind == key]


def categories(folder: Path) -> Iterator[Property]:
    found = members(folder / "extracted/DerivedGeneralCategory.txt")
    for names in sorted(value_names(folder, "gc"), key=lambda names: names[0] not in MOST_USED):
        parts = ["Lu", "Ll", "Lt"] if names[0] == "LC" else [c for c in found if names[0] in c]
        points = {point for part in parts for point in found[part]}
        yield Property("categories", names, edges_of(points))
    yield Property("binary_properties", ["Assigned"], edges_of(set(EVERYTHING) - found["Cn"]))


def scripts(folder: Path) -> Iterator[Property]:
    found = members(folder / "Scripts.txt")
    found["Unknown"] = set(EVERYTHING).difference(*found.values())
    extensions = members(folder / "ScriptExtensions.txt")
    extended = {point for points in extensions.values() for point in points}
    for names in value_names(folder, "sc"):
        if points := found[names[1]]:
            with_extensions = (points - extended) | extensions[names[0]]
            yield Property("scripts", names, edges_of(points), edges_of(with_extensions))


def binary_properties(folder: Path) -> Iterator[Property]:
    found = members(*(folder / name for name in BINARY_FILES))
    aliases = {names[0]: names for names in records(folder / "PropertyAliases.txt")}
    for short_name in BINARY_PROPERTIES.split():
        names = aliases[short_name]
        yield Property("binary_properties", names, edges_of(found[names[1]]))
    yield Property("binary_properties", ["Any"], frozenset({0, len(EVERYTHING)}))
    yield Property("binary_properties", ["ASCII"], frozenset({0, 0x80}))


def spell_number(number: int) -> str:
    text = chr(ord("A") + number % 26)
    while number := number // 26:
        text = chr(ord("a") + number % 26) + text
    return text


def spell_set(edges: Edges, earlier: dict[Edges, int]) -> str:
    """Takes the earlier set that leaves the fewest edges as a base, for as long as that pays."""
    bases = []
    while earlier:
        best = min(earlier, key=lambda base: len(base) - 2 * len(base & edges))
        if len(edges ^ best) + LEAST_SAVING > len(edges):
            break
        bases.append(earlier[best])
        edges ^= best
    gaps = [b - a for a, b in itertools.pairwise([0, *sorted(edges)])]
    return "".join(map(spell_number, [len(gaps), *gaps, len(bases), *bases]))


def case_runs(folder: Path) -> list[list[int]]:
    """Runs of [first, last, stride, shift] for the simple foldings."""
    runs: list[list[int]] = []
    for source, status, target, *_ in records(folder / "CaseFolding.txt"):
        if status not in "CS":
            continue
        point = int(source, 16)
        shift = int(target, 16) - point
        if runs and runs[-1][3] == shift:
            first, last, stride, _ = runs[-1]
            if point - last == stride or (first == last and point - last == 2):
                runs[-1] = [first, point, point - last, shift]
                continue
        runs.append([point, point, 1, shift])
    return runs


def touches_ascii(run: list[int]) -> bool:
    return min(run[0], run[0] + run[3]) < 0x80


def array(declaration: str, items: list[str]) -> str:
    lines = textwrap.wrap(" ".join(f"{item}," for item in items), 100, break_on_hyphens=False)
    return "\n".join([f"static const {declaration}[] = {{", *lines, "};"])


def string(name: str, text: str) -> str:
    lines = textwrap.wrap(text, 96, drop_whitespace=False)
    return "\n".join([f"static const char {name}[] =", *(f'"{line}"' for line in lines)]) + ";"


def generate(folder: Path) -> str:
    data = ""
    offsets: dict[Edges, int] = {}
    tables: defaultdict[str, str] = defaultdict(lambda: " ")
    for table, names, edges, extensions in [
        *categories(folder),
        *scripts(folder),
        *binary_properties(folder),
    ]:
        loose = dict.fromkeys(name.lower().replace("_", "") for name in names)
        tables[table] += f"{' '.join(loose)} _{spell_number(len(data))} "
        spelling = spell_set(edges, {} if names[0] in MOST_USED else offsets)
        offsets.setdefault(edges, len(data))
        data += spelling
        if extensions is not None:
            data += spell_set(edges ^ extensions, {})
    runs = sorted(case_runs(folder), key=lambda run: not touches_ascii(run))
    version = (folder / "Scripts.txt").read_text(encoding="utf-8").split("-")[1].split(".txt")[0]
    lines = [
        f"/* Made by tools/unicode_tables.py from the Unicode Character Database {version}. */",
        "/* clang-format off */",
        *itertools.starmap(string, tables.items()),
        string("range_data", data),
        "/* The runs that touch ASCII come first. */",
        f"enum {{ ASCII_CASE_RUNS = {sum(map(touches_ascii, runs))} }};",
        array("case_run case_runs", ["{" + ",".join(map(str, run)) + "}" for run in runs]),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(generate(Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/unicode")))
