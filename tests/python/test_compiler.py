"""The compiler object: its cache, its key, and compiling once for many requests."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest
from decoding_support import CITY
from walks import allowed_tokens, tangled_vocab

import toksieve as ts


def takes(grammar, text):
    matcher = ts.Matcher(grammar)
    return matcher.accept_text(text) and matcher.is_complete


def poll(compilation):
    while not compilation.done():
        time.sleep(0.001)
    return compilation.result()


@pytest.mark.parametrize(
    ("kind", "source", "text"),
    [
        ("json_schema", CITY, '{"city": "Oslo"}'),
        ("regex", "a+", "aa"),
        ("gbnf", 'root ::= "a" root?', "aa"),
        ("lark", 'start: "a"+', "aa"),
        ("choice", ["aa", "b"], "aa"),
        (
            "structural_tag",
            {"type": "structural_tag", "format": {"type": "const_string", "value": "aa"}},
            "aa",
        ),
    ],
)
def test_a_repeated_grammar_is_a_hit(byte_vocab, kind, source, text):
    compiler = ts.Compiler(byte_vocab)
    grammars = [poll(compiler.submit(kind, source)), compiler.compile(kind, source)]
    assert compiler.submit(kind, source).done()
    assert all(takes(g, text) and not takes(g, text + "!") for g in grammars)
    assert all(grammar.vocab is compiler.vocab is byte_vocab for grammar in grammars)
    stats = compiler.stats
    assert (stats.misses, stats.hits, stats.grammars, stats.pending) == (1, 2, 1, 0)


def test_masks_that_only_cached_grammars_keep_alive_count_against_the_compiler():
    def stats_after(fill, cache_bytes):
        compiler = ts.Compiler(tangled_vocab(cache_bytes=100_000), cache_bytes=cache_bytes)
        for index in range(200):
            matcher = ts.Matcher(compiler.compile("regex", f"[a-z]*{index}"))
            assert not fill or allowed_tokens(matcher)
        return compiler.stats

    just_enough = stats_after(False, 1 << 20).bytes
    assert stats_after(False, just_enough).grammars == 200
    assert 0 < stats_after(True, just_enough).grammars < 200


def test_the_key_holds_the_kind_the_source_and_every_option(byte_vocab):
    requests = [("regex", "true", {}), ("json_schema", "{}", {})] + [
        ("json_schema", "true", options)
        for options in [
            {},
            {"key_order": "any"},
            {"closed": True},
            {"lenient": True},
            {"max_whitespace": 1},
            {"max_work": 10**6},
            {"separators": (",", ":")},
            {"separators": (", ", ":")},
            {"separators": (",", ": ")},
            {"documents": {"a": "1"}},
            {"documents": {"b": "1"}},
            {"documents": {"a": "11"}},
            {"documents": {"a1": "1"}},
        ]
    ]
    compiler = ts.Compiler(byte_vocab)
    for kind, source, options in requests * 2:
        compiler.compile(kind, source, **options)
    assert compiler.stats.misses == compiler.stats.hits == len(requests)


def test_a_submitted_request_keeps_its_own_copy_of_the_inputs(byte_vocab):
    compiler = ts.Compiler(byte_vocab, threads=2)
    jobs = [
        compiler.submit(
            "json_schema",
            {"items": {"$ref": "urn:n"}},
            documents={"urn:n": {"const": n}},
            separators=("," + " " * n, ":"),
        )
        for n in range(20)
    ]
    del compiler
    for n, job in enumerate(jobs):
        assert takes(poll(job), f"[{n},{' ' * n}{n}]") and not takes(job.result(), f"[{n + 1}]")


def test_a_model_is_closed_here_too(byte_vocab):
    class Point(pydantic.BaseModel):
        x: int

    grammar = ts.Compiler(byte_vocab).compile("json_schema", Point)
    assert takes(grammar, '{"x":1}') and not takes(grammar, '{"x":1,"y":2}')


def test_concurrent_requests_compile_once(byte_vocab):
    compiler, pattern = ts.Compiler(byte_vocab, threads=2), "[ab]*a[ab]{11}"
    jobs = [compiler.submit("regex", pattern) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        grammars = list(pool.map(lambda _: compiler.compile("regex", pattern), range(8)))
    assert all(takes(grammar, "a" * 12) for grammar in grammars + [job.result() for job in jobs])
    assert (compiler.stats.misses, compiler.stats.hits + compiler.stats.joins) == (1, 15)


@pytest.mark.parametrize("limit", [0, 4000])
def test_eviction_keeps_to_the_limit_and_spares_live_matchers(byte_vocab, limit):
    compiler, matchers = ts.Compiler(byte_vocab, cache_bytes=limit), []
    for n in range(100):
        matchers.append(ts.Matcher(compiler.compile("regex", f"x{n}")))
        assert compiler.stats.bytes <= limit
    stats = compiler.stats
    assert stats.grammars < 20 and stats.grammars + stats.evictions == (100 if limit else 0)
    del compiler
    assert all(matcher.accept_text(f"x{n}") for n, matcher in enumerate(matchers))


def test_the_least_recently_used_grammar_goes_first(byte_vocab):
    compiler = ts.Compiler(byte_vocab, cache_bytes=4000)
    for n in range(50):
        compiler.compile("regex", "often")
        compiler.compile("regex", f"x{n}")
    assert compiler.stats.hits == 49 and compiler.stats.evictions > 0


def test_a_failure_reaches_every_caller_and_is_not_cached(byte_vocab):
    compiler = ts.Compiler(byte_vocab)
    job = compiler.submit("json_schema", '{\n"type": 5}')
    for attempt in (
        job.result,
        job.result,
        lambda: compiler.compile("json_schema", '{\n"type": 5}'),
    ):
        with pytest.raises(ts.GrammarError) as caught:
            attempt()
        assert (caught.value.line, caught.value.pointer) == (2, "/type")
    assert (compiler.stats.failures, compiler.stats.grammars) == (2, 0)


def test_bad_arguments_are_named(byte_vocab):
    with pytest.raises(ts.ArgumentError, match="threads"):
        ts.Compiler(byte_vocab, threads=0)
    with pytest.raises(ts.ArgumentError, match="kind"):
        ts.Compiler(byte_vocab).compile("yacc", "a")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_idle_compiler_outlives_a_fork(byte_vocab):
    compiler = ts.Compiler(byte_vocab, threads=2)
    poll(compiler.submit("regex", "a"))
    if (child := os.fork()) == 0:
        try:
            right = takes(poll(compiler.submit("regex", "b")), "b")
            del compiler
            os._exit(0 if right else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_a_grammars_size_is_what_the_cache_is_charged(byte_vocab):
    compiler = ts.Compiler(byte_vocab)
    grammar = compiler.compile("regex", "[ab]*a[ab]{12}")
    assert 2**13 * 4 < grammar.nbytes < compiler.stats.bytes < grammar.nbytes + 1000
