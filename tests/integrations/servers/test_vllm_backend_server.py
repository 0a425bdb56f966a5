"""The plug-in in a real vLLM server, which finds it by the wheel's entry point."""

import pytest

pytest.importorskip("vllm", "0.36")

from backend_checks import *  # noqa: F403
from backend_checks import model_flags
from engine_cases import snippets
from serving import serve

ON_A_CPU = ["--dtype=float32", "--enforce-eager", "--worker-cls=native_cpu_worker.Worker"]
SMALL = ["--max-model-len=512", "--max-num-seqs=32", f"--kv-cache-memory-bytes={1 << 29}"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = model_flags("--tokenizer", tmp_path_factory.mktemp("tokenizer"))
    with serve("guides/vllm.md", *ON_A_CPU, *SMALL, *flags, "--reasoning-parser=qwen3") as running:
        yield running


def test_the_manual_runs(server):
    [program] = snippets("guides/servers.md", "python")
    assert "http://127.0.0.1:8000" in program
    exec(program.replace("http://127.0.0.1:8000", server.url), {})
