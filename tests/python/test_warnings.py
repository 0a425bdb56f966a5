"""Warnings of likely mistakes in a grammar, and the example that has none."""

import json
import random
import sqlite3
import subprocess
from pathlib import Path

import pytest
from grammar_checks import VOCAB, fits
from walks import allowed_tokens

import toksieve as ts

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "grammars"
NAME = '\nNAME: /[a-z]+/\n%ignore " "'


@pytest.mark.parametrize(
    ("source", "warnings"),
    [
        (
            'root ::= a\na ::= "x"\nb ::= c\nc ::= b | "y"',
            ["'b' is never used (line 3, column 1)", "'c' is never used (line 4, column 1)"],
        ),
        (
            'root ::= a\na ::= "x"\n root ::= "y"',
            [
                "'root' is defined again, so its earlier definition does not count "
                "(line 3, column 2)",
                "'a' is never used (line 2, column 1)",
            ],
        ),
        (
            'root ::= "SELECT" " "* [a-z]+ " FROM " [a-z]+ "AS" "1"',
            [
                '"SELECT" can run together with a name, as in "SELECTa" (line 1, column 10)',
                '"AS" can run together with a name, as in "aAS" (line 1, column 47)',
            ],
        ),
        ('root ::= "SELECT " [a-z]+ | "get_" [a-z]+ | "Note" [^\\n]* | "v" [a-z] | "no" [0-9]', []),
        ('root ::= ("do" | "(" root ")" | [a-z]+ ";")*', None),
        (
            'start: K x\nK: "select"i\nx: "(" x ")" | NAME' + NAME,
            ['"select" can run together with a name, as in "selecta" (line 1, column 8)'],
        ),
        (r'start: /select\b/i NAME "," "from" "(" NAME' + NAME, []),
        ('start: T\nT: "un" /[a-z]+/', []),
        # No text has a keyword, or a name, from an alternative that cannot finish.
        ('start: "x" | "do" NAME N\nN: /a/ & /b/' + NAME, ["no text fits 'N' (line 2, column 1)"]),
        (
            'start: "do" ("1" | NAME N)\nN: /a/ & /b/' + NAME,
            ["no text fits 'N' (line 2, column 1)"],
        ),
        (
            'start: K NAME N | K NAME\nN: /a/ & /b/\nK: "do"' + NAME,
            [
                "no text fits 'N' (line 2, column 1)",
                '"do" can run together with a name, as in "doa" (line 1, column 19)',
            ],
        ),
        (
            'start: t{A} B~0\nt{x}: x C\nA: "a"\nB: "b"\nC: D & D\nD: "d"\nE: "e"\nF: "f"\n'
            "%ignore F\n%import common.INT",
            ["'E' is never used (line 7, column 1)"],
        ),
        ('start: "a" | N\nN: /a/ & /b/', ["no text fits 'N' (line 2, column 1)"]),
        ('start: p::0\np::_: "a" q %if bit_clear(0)\nq: "b"', []),
    ],
)
def test_warnings_name_their_place(source, warnings):
    grammar = (ts.Grammar.gbnf if "::=" in source else ts.Grammar.lark)(VOCAB, source)
    if warnings is None:
        assert ['"do" can run together' in warning for warning in grammar.warnings] == [True]
    else:
        assert list(grammar.warnings) == warnings
    assert not grammar.drops


def test_there_are_at_most_100():
    source = "\n".join(f'r{i} ::= "a"' for i in range(300)) + '\nroot ::= "a"'
    assert len(ts.Grammar.gbnf(VOCAB, source).warnings) == 100


def test_check_prints_them_and_succeeds(cli, tmp_path):
    path = tmp_path / "a.gbnf"
    path.write_text('root ::= "a"\nb ::= "b"')
    warning = "'b' is never used (line 2, column 1)"
    done = subprocess.run([cli, "check", path], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == (f"{path}: ok (gbnf)\n", f"{path}: warning: {warning}\n")
    done = subprocess.run([cli, "check", path, "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout)["warnings"] == [warning]


@pytest.mark.parametrize("path", [*EXAMPLES.glob("*.lark"), *EXAMPLES.glob("*.gbnf")], ids=str)
def test_the_examples_have_none(path):
    assert getattr(ts.Grammar, path.suffix[1:])(VOCAB, path.read_text()).warnings == ()


def sqlite_syntax_error(query):
    try:
        sqlite3.connect(":memory:").execute(query)
    except sqlite3.OperationalError as error:
        if any(words in str(error) for words in ("syntax", "token", "incomplete", "should come")):
            return str(error)
    return None


def test_sqlite_parses_what_the_sql_example_allows():
    words = "select from where as in is or and not null on join left union all by order group to if"
    words += " limit like between distinct having desc offset set case cast index with 1 e 2. ."
    pieces = [bytes([byte]) for byte in range(32, 127)] + [b"\n", b"--", b"/*", b"<end>"]
    for word in [*words.split(), *words.upper().split()]:
        pieces += [word.encode(), f" {word}".encode()]
    vocab = ts.Vocab(pieces, eos_ids=[pieces.index(b"<end>")])
    grammar = ts.Grammar.lark(vocab, (EXAMPLES / "sql.lark").read_text())
    assert fits(grammar, "SELECT count(*), t.a AS b FROM t WHERE (a+1)*-2 NOT IN (1,2) LIMIT 3;")
    for seed in range(300):
        rng, query = random.Random(seed), ""
        matcher = ts.Matcher(grammar, max_tokens=grammar.min_tokens + seed % 60)
        while (
            matcher.accept(token := rng.choice(allowed_tokens(matcher))) and not matcher.terminated
        ):
            query += pieces[token].decode()
        assert sqlite_syntax_error(query) is None, query
