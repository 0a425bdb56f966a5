"""Includes point one way, the manual's table of folders is that way, and types are unique."""

import collections
import functools
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src"


@functools.cache
def includes_of(path):
    names = re.findall(r'^\s*#\s*include "([^"]+)"', path.read_text(), re.MULTILINE)
    places = (folder / name for name in names for folder in (path.parent, SOURCE))
    return {place.resolve() for place in places if place.is_file()}


def files_in(folder):
    suffixes = (".c", ".h", ".cu", ".cuh", ".m")
    return sorted(path for path in folder.rglob("*") if path.suffix in suffixes)


def folder_of(path):
    return path.parent.relative_to(SOURCE).as_posix()


def module_of(path):
    """A source file and the header of the same name are one module."""
    return path.relative_to(SOURCE).with_suffix("").as_posix()


def documented_layers():
    """Each folder that has a row, with all that it may include."""
    page = (ROOT / "docs/internals/architecture.md").read_text()
    table = page.partition("| Folder in `src/`")[2].partition("\n\n")[0]
    layers = {}
    for folder, below in re.findall(r"^\| `([\w/]+)` \|.*\|(.*)\|$", table, re.MULTILINE):
        # A folder that is named before its own row fails here, so there can be no cycle.
        layers[folder] = {folder}.union(*(layers[name] for name in re.findall(r"`(.+?)`", below)))
    return layers


def test_a_folder_includes_only_those_that_the_manual_puts_below_it():
    layers = documented_layers()
    assert all((SOURCE / folder).is_dir() for folder in layers)

    @functools.cache
    def row_of(path):
        rows = [folder for folder in layers if SOURCE / folder in path.parents]
        assert rows, f"the manual has no row for {folder_of(path)}"
        return max(rows, key=len)

    upward = [
        f"{path.relative_to(ROOT)} includes {included.relative_to(ROOT)}"
        for path in files_in(SOURCE)
        for included in includes_of(path)
        if row_of(included) not in layers[row_of(path)]
    ]
    assert upward == []


def circles_in(graph):
    """Some circles, such that without the last edge of each there is none."""
    circles = []
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1]
            graph[circle[1]].remove(circle[0])
            circles.append(" -> ".join(reversed(circle)))
        else:
            return circles


def test_circles_are_found():
    assert len(circles_in({"a": {"b"}, "b": {"a", "c"}, "c": {"d"}, "d": {"c"}})) == 2


def test_includes_form_no_circle():
    graph = collections.defaultdict(set)
    for path in files_in(SOURCE):
        graph[module_of(path)] |= set(map(module_of, includes_of(path))) - {module_of(path)}
    assert circles_in(graph) == []


def types_defined_by(code):
    """The tags that have a body, and the typedef names that do not just repeat a tag."""
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", code, flags=re.DOTALL)
    names = set(re.findall(r"\b(?:struct|union|enum)\s+(\w+)\s*\{", code))
    bodies = 1
    while bodies:
        code, bodies = re.subn(r"\{[^{}]*\}", " ", code)
    for words in re.findall(r"\btypedef\b([^;]*);", code):
        words = re.sub(r"\b[A-Z_]+\([^()]*\)|\[[^]]*\]", " ", words)  # macros and array sizes
        name = re.findall(r"\w+", re.sub(r"\([^()]*\)\s*$", "", words))[-1]
        if not re.fullmatch(rf"\s*(struct|union|enum)\s+{name}\s+{name}\s*", words):
            names.add(name)
    return names


def test_definitions_of_types_are_found():
    code = """typedef struct opaque opaque; struct a { union b { int x; } y; }; enum c { C };
        typedef struct { int x; } d; typedef VEC(int *) e; typedef int (*f)(int x);
        typedef node *g(int x); typedef char h[SIZE + 1]; /* struct i { */"""
    assert types_defined_by(code) == set("abcdefgh")


def test_no_type_name_has_two_definitions():
    """A source file's own types count only if they have the library's prefix."""
    places = collections.defaultdict(list)
    for path in files_in(SOURCE) + files_in(ROOT / "include"):
        for name in types_defined_by(path.read_text()):
            if name.startswith("tks_") or path.suffix in (".h", ".cuh"):
                places[name].append(path.relative_to(ROOT).as_posix())
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_the_binding_and_the_examples_need_only_the_public_headers():
    users = [
        path for name in ("python", "examples", "integrations") for path in files_in(ROOT / name)
    ]
    assert users
    assert [path for path in users if any(SOURCE in i.parents for i in includes_of(path))] == []


def test_comments_name_only_files_that_exist():
    folders = ("src", "include", "tests", "js")
    known = [path.as_posix() for name in folders for path in files_in(ROOT / name)]
    known += ["/windows.h"]
    missing = [
        f"{path.relative_to(ROOT)} names {name}"
        for path in files_in(SOURCE)
        for comment in re.findall(r"/\*.*?\*/", path.read_text(), re.DOTALL)
        for name in re.findall(r"\w[\w/]*\.[ch]\b", comment)
        if not any(file.endswith(f"/{name}") for file in known)
    ]
    assert missing == []
