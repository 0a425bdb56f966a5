"""A real SGLang server, which finds the back end by the wheel's entry point."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from engine_cases import CASES, ROOT, SEEDS, check, snippets
from serving import serve, whole_text

# SGLang's own kernels for CPUs are not on PyPI.
ON_A_CPU = [
    "--device=cpu",
    "--dtype=float32",
    "--model-impl=transformers",
    "--attention-backend=torch_native",
    "--sampling-backend=pytorch",
    "--disable-overlap-schedule",
    "--skip-server-warmup",
]
SMALL = ["--context-length=256", "--max-total-tokens=8192", "--max-running-requests=32"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # PyTorch's default, a TCP store, would listen on every interface.
        store = tmp_path_factory.mktemp("sglang") / "store"
        patch.setenv("SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE", store.as_uri())
        flags = [*ON_A_CPU, *SMALL, "--constrained-json-max-whitespace-cnt=1", "--random-seed=1"]
        with serve("sglang.md", *flags) as running:
            yield running


def test_fifty_requests_beside_a_bad_schema_and_a_free_request(server):
    def ask(prompt, schema):
        wanted = schema and {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
        return server.chat(prompt, max_tokens=64 if schema else 16, response_format=wanted)

    jobs = CASES * len(SEEDS)
    jobs[20:20] = [("Hi", {"properties": {"a": {"uniqueItems": True}}}), ("Say hello.", None)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        responses = list(pool.map(ask, *zip(*jobs, strict=True)))
    (status, message), (_, free) = responses[20:22]
    assert status == 400 and "toksieve" in message and "/properties/a/uniqueItems" in message
    assert "ello" in json.loads(free)["choices"][0]["message"]["content"]
    del jobs[20:22], responses[20:22]
    # Without a budget, a small model may nest without end. SGLang then says "length".
    whole = [
        (whole_text(response), schema)
        for response, (_, schema) in zip(responses, jobs, strict=True)
        if json.loads(response[1])["choices"][0]["finish_reason"] != "length"
    ]
    assert len(whole) >= 40 and len({reply for reply, _ in whole}) > 20
    for reply, schema in whole:
        check(reply, schema)
    print(f"{len(whole)} of {len(jobs)} replies ended, and are valid")


def test_a_fault_in_mid_reply_aborts_that_request_alone(server):
    # No token of this model holds the byte 4.
    status, message = server.chat("Hi", regex=r"a\x04")
    assert status == 500 and "toksieve" in message
    assert whole_text(server.chat("Why?", ebnf='root ::= "yes" | "no"')) in ("yes", "no")


def test_the_manual_runs(server):
    program = "".join(snippets("sglang.md", "python"))
    assert "http://127.0.0.1:30000" in program
    exec(program.replace("http://127.0.0.1:30000", server.url), {})


def test_the_example_runs(server):
    reply = subprocess.check_output([sys.executable, ROOT / "examples/with_sglang.py", server.url])
    check(reply, {"type": "object", "required": ["name", "age"]})
