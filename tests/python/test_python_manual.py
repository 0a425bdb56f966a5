"""The manual's examples run as they are printed. tests/install and tests/integrations run more."""

import json
import os
import re
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest

import toksieve as ts

ROOT = Path(__file__).resolve().parents[2]
LLAMA_3_EOS = 128009


def snippets(page, language):
    source = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", source, re.MULTILINE | re.DOTALL)


def run_python(page, **given):
    assert snippets(page, "python")
    exec("".join(snippets(page, "python")), given)
    return given


@pytest.fixture
def model_files(tmp_path, monkeypatch, bpe_tokenizer):
    """Enters a folder with the files that the pages name. The tokenizers have Llama 3's EOS id."""
    monkeypatch.chdir(tmp_path)
    tokenizer = json.loads(bpe_tokenizer.to_str())
    [end] = tokenizer["added_tokens"]
    pieces = tokenizer["model"]["vocab"]
    pieces["<unused>"] = end["id"]
    pieces[end["content"]] = end["id"] = LLAMA_3_EOS
    for folder in map(Path, (".", "path/to/model", "Llama-3.2-1B-Instruct")):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
        (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": LLAMA_3_EOS}))
    writer = gguf.GGUFWriter("model.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(["<end>", "a"])
    writer.add_eos_token_id(0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


@pytest.mark.parametrize(
    "name",
    [
        "reference/matching.md",
        "guides/decoding.md",
        "reference/limits.md",
        "guides/tools.md",
        "reference/types.md",
        "guides/debugging.md",
        "internals/one-mask.md",
    ],
)
def test_the_whole_programs_run(name):
    run_python(f"docs/{name}")


@pytest.mark.parametrize(
    "name",
    [
        "reference/python.md",
        "reference/grammars.md",
        "reference/sampling.md",
        "reference/tokenizers.md",
        "guides/webgpu.md",
    ],
)
@pytest.mark.usefixtures("model_files")
def test_the_fragments_run(name, byte_vocab, require):
    require(name != "guides/webgpu.md" or "webgpu" in ts.backends(), "WebGPU does not run here")
    logits, mask = np.zeros(byte_vocab.width, np.float32), np.full(byte_vocab.mask_words, 1, "i4")
    run_python(f"docs/{name}", ts=ts, vocab=byte_vocab, logits=logits, mask=mask, prompt_ids=[1])


@pytest.mark.usefixtures("model_files")
def test_the_readme_writes_a_city():
    [_, program] = snippets("README.md", "python")  # tests/integrations runs the typed call
    names = {"model": lambda tokens: np.zeros(LLAMA_3_EOS + 1, np.float32)}
    exec(program, names)
    assert "city" in json.loads(b"".join(map(names["vocab"].piece, names["tokens"][:-1])))


@pytest.mark.usefixtures("model_files")
def test_the_command_prints_what_its_page_shows(cli):
    [person] = snippets("docs/reference/cli.md", "json")
    Path("person.json").write_text(person)
    path = f"{Path(cli).parent}{os.pathsep}{os.environ['PATH']}"
    transcript = "".join(snippets("docs/reference/cli.md", "console"))
    examples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", transcript, re.MULTILINE)
    assert examples
    for command, shown in examples:
        shell = ["sh", "-c", f"{command} 2>&1"]
        printed = subprocess.run(shell, env={"PATH": path}, capture_output=True, text=True).stdout
        if "--vocab" in command:  # the page's tokens are Llama 3's
            assert re.match(
                r'\d+ of \d+ tokens allowed\nexpected "name"\n.*\n +\d+  "n"\n', printed
            )
        else:
            assert printed == shown


def test_make_knows_each_command_of_the_manual():
    """They would take minutes each, or start these tests again."""
    pages = ["README.md", *ROOT.glob("docs/**/*.md")]
    script = "".join(snippet for page in pages for snippet in snippets(page, "sh"))
    commands = re.findall("^make .*", script, re.MULTILINE)
    assert commands
    for command in commands:
        dry_run = command.replace("make", "make --dry-run", 1)
        subprocess.run(["sh", "-c", dry_run], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
