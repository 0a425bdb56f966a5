"""The benchmarks read the same cases from a JSONSchemaBench checkout and from a file of lines."""

import importlib
import json
import lzma
from dataclasses import asdict
from pathlib import Path

import pytest


@pytest.fixture
def corpus(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return importlib.import_module("corpus")


def test_a_checkout_and_a_file_of_lines_give_the_same_cases(corpus, tmp_path):
    data = tmp_path / "maskbench" / "data"
    data.mkdir(parents=True)
    tests = [
        {"valid": False, "data": {"a": [1, 2]}},
        {"valid": True, "data": "é\u2028"},
        {"valid": True, "data": "\ud800"},
    ]
    (data / "b.json").write_text(json.dumps({"schema": {"type": "string"}, "tests": tests}))
    (data / "a.json").write_text(json.dumps({"schema": True, "tests": []}))
    wanted = [
        corpus.Case("a", "json_schema", "true", [], []),
        corpus.Case(
            "b", "json_schema", '{"type": "string"}', ['"é\u2028"', r'"\ud800"'], ['{"a": [1, 2]}']
        ),
    ]
    assert corpus.read_corpus(tmp_path) == wanted

    lines = "\r\n".join(json.dumps(asdict(case), ensure_ascii=False) for case in wanted)
    packed = tmp_path / "cases.jsonl.xz"
    packed.write_bytes(lzma.compress(lines.encode("utf-8-sig")))
    assert corpus.read_corpus(packed) == wanted


def test_a_folder_without_schemas_is_refused(corpus, tmp_path):
    with pytest.raises(FileNotFoundError, match="maskbench/data"):
        corpus.read_corpus(tmp_path)
