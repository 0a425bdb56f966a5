"""The llama-cpp-python adapter, on a real model."""

import subprocess
import sys

import pytest
from engine_cases import BUDGET, CASES, ROOT, SEEDS, check, snippets
from llama_cpp import Llama

import toksieve as ts
from toksieve.llama_cpp import LogitsProcessor, load_vocab


@pytest.fixture(scope="module")
def llm(gguf_model):
    return Llama(str(gguf_model), n_threads=1, n_threads_batch=1, verbose=False)


@pytest.fixture(scope="module")
def vocab(llm):
    return load_vocab(llm)


@pytest.mark.parametrize(("prompt", "schema"), CASES)
def test_fifty_of_fifty(llm, vocab, prompt, schema):
    grammar = ts.Grammar.json_schema(vocab, schema, max_whitespace=1)
    with LogitsProcessor(llm, grammar, max_tokens=BUDGET) as processor:
        for seed in SEEDS:
            messages = [{"role": "user", "content": prompt}]
            response = llm.create_chat_completion(
                messages, logits_processor=[processor], max_tokens=BUDGET, temperature=1, seed=seed
            )
            [choice] = response["choices"]
            check(choice["message"]["content"], schema)


def test_a_prompt_made_of_an_earlier_reply_starts_a_new_text(llm, vocab):
    with LogitsProcessor(llm, ts.Grammar.regex(vocab, "[0-9]{3}")) as processor:
        first = llm("Count: ", logits_processor=[processor])["choices"][0]["text"]
        for length in (1, 2, 3):
            [again] = llm("Count: " + first[:length], logits_processor=[processor])["choices"]
            assert len(again["text"]) == 3 and again["text"].isdigit()


def test_a_fault_ends_the_reply_and_is_raised(llm, vocab):
    processor = LogitsProcessor(llm, ts.Grammar.regex(vocab, "[0-9]{4}"))

    def ban_all(input_ids, scores):
        return scores - float("inf")

    with pytest.raises(ts.NoChoiceError), processor:
        response = llm("Once upon", logits_processor=[ban_all, processor])
    assert response["choices"][0]["text"] == ""
    with processor:
        assert llm("Once upon", logits_processor=[processor])["choices"][0]["text"].isdigit()


def test_an_unused_processor_is_an_error(llm, vocab):
    processor = LogitsProcessor(llm, ts.Grammar.regex(vocab, "a"))
    with pytest.raises(ts.ArgumentError, match="never called"), processor:
        llm("Hi", logits_processor=[processor], logit_bias={5: 1}, max_tokens=1)


def test_what_cannot_be_enforced_is_refused(llm, vocab, monkeypatch):
    for other in (ts.Vocab([b"", b"a"], [0]), ts.Vocab(vocab.pieces(), [1000])):
        with pytest.raises(ts.TokenizerError, match="another model"):
            LogitsProcessor(llm, ts.Grammar.regex(other, "a"))
    monkeypatch.setattr(llm, "draft_model", object())
    with pytest.raises(ts.ArgumentError, match="draft_model"):
        LogitsProcessor(llm, ts.Grammar.regex(vocab, "a"))


def test_the_manual_runs(gguf_model, monkeypatch):
    monkeypatch.chdir(gguf_model.parent)
    exec("".join(snippets("llama-cpp-python.md", "python")), {})


def test_the_example_runs(gguf_model):
    command = [sys.executable, ROOT / "examples/with_llama_cpp.py", gguf_model]
    check(subprocess.check_output(command), {"type": "object", "required": ["name", "age"]})
