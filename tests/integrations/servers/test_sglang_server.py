"""A real SGLang server, which finds the back end by the wheel's entry point."""

import subprocess
import sys

import pytest
from backend_checks import *  # noqa: F403
from backend_checks import model_flags
from engine_cases import ROOT, check, snippets
from serving import serve

# SGLang's own kernels for CPUs are not on PyPI.
ON_A_CPU = [
    "--device=cpu",
    "--dtype=float32",
    "--model-impl=transformers",
    "--attention-backend=torch_native",
    "--sampling-backend=pytorch",
    "--disable-overlap-schedule",
    "--skip-server-warmup",
    "--sleep-on-idle",
]
SMALL = ["--context-length=512", "--max-total-tokens=8192", "--max-running-requests=32"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # PyTorch's default, a TCP store, would listen on every interface.
        store = tmp_path_factory.mktemp("sglang") / "store"
        patch.setenv("SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE", store.as_uri())
        flags = [*ON_A_CPU, *SMALL, "--reasoning-parser=qwen3", "--random-seed=1"]
        flags += model_flags("--tokenizer-path", tmp_path_factory.mktemp("tokenizer"))
        with serve("guides/sglang.md", *flags) as running:
            yield running


def test_the_manual_runs(server):
    [program] = snippets("guides/servers.md", "python")
    assert "http://127.0.0.1:8000" in program
    exec(program.replace("http://127.0.0.1:8000", server.url), {})


def test_the_example_runs(server):
    reply = subprocess.check_output([sys.executable, ROOT / "examples/with_sglang.py", server.url])
    check(reply, {"type": "object", "required": ["name", "age"]})
