"""Files as people save them: each gives the clean result, or a message that names the cause."""

import base64
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import toksieve as ts

EXAMPLES = Path(__file__).parents[2] / "examples/grammars"
SCHEMA = {"type": "object", "properties": {"é": {"enum": [1, 22]}}, "required": ["é"]}
TAG = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": SCHEMA}}
# By kind: the file's ending, its text, and a text of the grammar.
SOURCES = {
    "json_schema": (".json", json.dumps(SCHEMA, indent=4, ensure_ascii=False), '{"é":22}'),
    "structural_tag": (".json", json.dumps(TAG, indent=4, ensure_ascii=False), '{"é":22}'),
    "choice": (".choice.json", '[\n    "é",\n    "b"\n]', "é"),
    "regex": (".regex", "é+b", "ééb"),
    "gbnf": (".gbnf", 'root ::= (\n    a | "b" # é\n)+\n\na ::= "é\n"\n', "é\nb"),
    "lark": (
        ".lark",
        'start: A\n    | "b" c // é\nA: /é\n    +/x\nc: %json {\n    "const": 1\n}\n%ignore " "\n',
        "b 1",
    ),
}
JSON_KINDS = ["json_schema", "structural_tag", "choice"]
EDITORS = {
    "mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "all": lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("    ", "\t"),
}
UTF16 = {
    "little-endian": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "little-endian, unmarked": lambda text: text.encode("utf-16-le"),
    "big-endian, unmarked": lambda text: text.encode("utf-16-be"),
}
MISTAKES = [
    ("comments", lambda text: "// mine\n" + text),
    ("comments", lambda text: "/* mine */" + text),
    ("comments", lambda text: text.replace("\n", " // mine\n", 1)),
    ("comments", lambda text: text + "\n# mine"),
    ("trailing comma", lambda text: text[:-2] + "," + text[-2:]),
]

each_editor = pytest.mark.parametrize("edit", EDITORS.values(), ids=EDITORS)


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "mes modèles 東京 🙂"
    path.mkdir()
    return path


@pytest.fixture
def run(cli):
    def run(*arguments):
        done = subprocess.run([cli, *arguments], capture_output=True, stdin=subprocess.DEVNULL)
        return done.returncode, (done.stdout + done.stderr).decode()

    return run


def saved(path, data):
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def way_through(vocab, kind, source, text):
    """The bytes that may come at each point of a text."""
    matcher = ts.Matcher(getattr(ts.Grammar, kind)(vocab, source))
    choices = []
    for byte in text.encode():
        choices.append(matcher.next_bytes())
        assert matcher.accept(byte)
    assert matcher.is_complete
    return [*choices, matcher.next_bytes()]


# ---- Grammars ----


@each_editor
@pytest.mark.parametrize("kind", SOURCES)
def test_a_saved_grammar_is_the_clean_one(byte_vocab, run, folder, kind, edit):
    ending, source, text = SOURCES[kind]
    clean = way_through(byte_vocab, kind, source, text)
    assert way_through(byte_vocab, kind, edit(source), text) == clean
    assert way_through(byte_vocab, kind, edit(source).encode(), text) == clean
    path = saved(folder / f"ü{ending}", edit(source + "\n"))
    assert run("match", path, text) == (0, "match\n")


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("json_schema", '{\n    "type": 5}'),
        ("regex", "a)"),
        ("gbnf", 'root ::= (\n    "a" @)'),
        ("lark", 'start: "a"\n    | @'),
    ],
)
def test_a_mark_and_crlf_do_not_move_a_fault(byte_vocab, kind, source):
    def fault(text):
        with pytest.raises(ts.GrammarError) as caught:
            getattr(ts.Grammar, kind)(byte_vocab, text)
        error = caught.value
        return str(error), error.line, error.column, text.encode()[error.offset]

    assert fault(EDITORS["mark"](EDITORS["CRLF"](source))) == fault(source)


def test_only_the_start_of_a_source_is_a_mark(byte_vocab):
    way_through(byte_vocab, "regex", "\\uFEFFa\ufeff", "\ufeffa\ufeff")
    schema = {"type": "string", "pattern": "\ufeffa"}
    assert not ts.Matcher(ts.Grammar.json_schema(byte_vocab, schema)).accept_text('"a"')


def test_a_saved_document_is_the_clean_one(byte_vocab, run, folder):
    _, source, text = SOURCES["json_schema"]
    source, reference = EDITORS["all"](source), '{"$ref": "urn:a"}'
    grammar = ts.Grammar.json_schema(byte_vocab, reference, documents={"urn:a": source})
    assert ts.Matcher(grammar).accept_text(text) and not ts.Matcher(grammar).accept_text("{}")
    document = f"urn:a={saved(folder / 'ü.json', source)}"
    assert run("match", "-e", reference, "--document", document, text) == (0, "match\n")


def assert_refused(vocab, run, folder, kind, data, cause):
    with pytest.raises(ts.GrammarError, match=cause) as caught:
        getattr(ts.Grammar, kind)(vocab, data)
    assert caught.value.line
    path = saved(folder / f"ü{SOURCES[kind][0]}", data)
    code, output = run("check", path)
    assert code == 1 and output.startswith(f"{path}:") and cause in output


# A pattern may hold NULs, so only its mark tells.
@pytest.mark.parametrize(
    ("kind", "form"),
    [(kind, form) for kind in SOURCES for form in UTF16 if kind != "regex" or "," not in form],
)
def test_a_grammar_in_utf16_is_named(byte_vocab, run, folder, kind, form):
    assert_refused(byte_vocab, run, folder, kind, UTF16[form](SOURCES[kind][1]), "UTF-16")


@pytest.mark.parametrize("kind", SOURCES)
def test_a_grammar_in_latin1_is_named(byte_vocab, run, folder, kind):
    assert_refused(byte_vocab, run, folder, kind, SOURCES[kind][1].encode("latin-1"), "UTF-8")


@pytest.mark.parametrize(("cause", "spoil"), MISTAKES)
@pytest.mark.parametrize("kind", JSON_KINDS)
def test_what_json_lacks_is_named(byte_vocab, run, folder, kind, cause, spoil):
    assert_refused(byte_vocab, run, folder, kind, spoil(SOURCES[kind][1]), cause)


@pytest.mark.parametrize("path", sorted(EXAMPLES.iterdir()), ids=lambda path: path.name)
def test_the_command_knows_each_examples_kind(run, path):
    kind = "structural-tag" if path.suffix == ".json" else path.suffix[1:]
    assert run("check", path) == (0, f"{path}: ok ({kind})\n")


def test_only_a_structural_tag_is_taken_for_one(run):
    older = {"structures": [{"begin": "<a>", "schema": {}, "end": "</a>"}], "triggers": ["<a"]}
    assert "ok (structural-tag)" in run("check", "-e", json.dumps(older))[1]
    for schema in (
        {"properties": {"type": {"const": "structural_tag"}}},
        {"const": TAG},
        {"tags": []},
        True,
    ):
        assert "ok (json-schema)" in run("check", "-e", json.dumps(schema))[1]
    assert run("check", "-k", "json-schema", "-e", json.dumps(TAG))[0] == 1


# ---- Tokenizers ----


@pytest.fixture(scope="module")
def tokenizer_files(bpe_tokenizer, bpe_vocab):
    lines = [f"{base64.b64encode(p).decode()}    {i}\n" for i, p in enumerate(bpe_vocab.pieces())]
    return {
        "tokenizer.json": json.dumps(json.loads(bpe_tokenizer.to_str()), indent=4),
        "tiktoken.model": "".join(lines),
    }


each_tokenizer = pytest.mark.parametrize("name", ["tokenizer.json", "tiktoken.model"])


@each_editor
@each_tokenizer
def test_a_saved_model_is_the_clean_one(tokenizer_files, bpe_vocab, run, folder, name, edit):
    path = saved(folder / name, edit(tokenizer_files[name]))
    saved(folder / "generation_config.json", edit('{\n    "eos_token_id": 0\n}\n'))
    for vocab in (
        ts.Vocab.from_file(folder),
        ts.Vocab.from_file(os.fsencode(path), eos_ids=[0]),
        ts.Vocab.from_bytes(path.read_bytes(), eos_ids=[0]),
    ):
        assert (vocab.pieces(), vocab.eos_ids) == (bpe_vocab.pieces(), (0,))
    assert f"of {len(bpe_vocab)} tokens" in run("mask", "-e", "{}", "--vocab", folder)[1]


def assert_not_loaded(run, path, cause):
    with pytest.raises(ts.TokenizerError, match=f"{re.escape(str(path))}: .*{cause}"):
        ts.Vocab.from_file(path.parent)
    code, output = run("check", "-e", "{}", "--vocab", path.parent)
    assert code == 2 and str(path) in output and cause in output


@each_tokenizer
@pytest.mark.parametrize("form", UTF16)
def test_a_tokenizer_in_utf16_is_named(tokenizer_files, run, folder, name, form):
    assert_not_loaded(run, saved(folder / name, UTF16[form](tokenizer_files[name])), "UTF-16")


@pytest.mark.parametrize(("cause", "spoil"), MISTAKES)
@pytest.mark.parametrize("name", ["tokenizer.json", "config.json"])
def test_what_json_lacks_is_named_in_a_model(tokenizer_files, run, folder, name, cause, spoil):
    saved(folder / "tokenizer.json", tokenizer_files["tokenizer.json"])
    text = tokenizer_files.get(name, '{\n"eos_token_id": 0\n}')
    assert_not_loaded(run, saved(folder / name, spoil(text)), cause)


# ---- What the command reads and shows ----


def test_a_text_in_utf16_is_named(run, folder):
    path = saved(folder / "ü.txt", "1".encode("utf-16"))
    code, output = run("match", "-e", "{}", "-f", path)
    assert code == 2 and "UTF-16" in output
    assert run("match", "-e", "{}", "-f", path, "--exact")[0] == 1


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_nothing_that_the_command_shows_can_steer_a_terminal(run, tmp_path, flags):
    trap = "\x1b[2J\x07\r\x7f\x9b\u200f\u202e"
    pattern = "-k", "regex", "-e", re.escape(trap)
    vocab = saved(tmp_path / "vocab", base64.b64encode(trap.encode()) + b" 0\n")
    unenforceable = json.dumps({"properties": {trap: {"pattern": r"(a)\1"}}})
    for arguments in [
        ["check", saved(tmp_path / trap, "[")],
        ["check", tmp_path / f"missing{trap}"],
        ["check", "-e", "{}", "--vocab", tmp_path / trap],
        ["check", "-e", "{}", f"--{trap}"],
        ["check", "-e", unenforceable],
        ["check", "-e", unenforceable, "--lenient"],
        ["check", "-k", "gbnf", "-e", f"root ::= {trap}"],
        ["match", "-e", "{}", trap],
        ["match", *pattern, ""],
        ["mask", *pattern, "--vocab", vocab, "--eos", "1"],
        ["mask", "-e", "{}", "--vocab", vocab, "--eos", "1", "--tokens", "0"],
        ["sample", *pattern],
    ]:
        output = run(*flags, *arguments)[1]
        assert output and output.replace("\n", "").isprintable(), arguments
