"""Nothing that Python code can do with threads, deletion or fork crashes or leaks."""

import contextlib
import gc
import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

import toksieve as ts


def in_threads(work, count=4):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_objects_are_deleted_in_any_order(order):
    objects = [ts.Vocab([b"", b"a"], eos_ids=[0])]
    objects.append(ts.Grammar.regex(objects[0], "a+"))
    objects.append(ts.Matcher(objects[1]))
    survivor = objects[2].copy()
    for index in order:
        objects[index] = None
    mask = survivor.grammar.vocab.new_mask()
    assert survivor.accept(1) and survivor.fill(mask) and mask[0] == 0b11


def test_one_sampler_on_many_threads_is_right_or_busy():
    logits = np.random.default_rng(0).normal(size=100_000).astype(np.float32)
    sampler = ts.Sampler(top_p=0.9, seed=1, logprobs="raw", top_logprobs=3)
    wanted = [sampler.sample(logits, step=step) for step in range(4)]

    def work(step):
        tokens = set()
        for _ in range(30):
            with contextlib.suppress(ts.BusyError):
                tokens.add(sampler.sample(logits, step=step))
                assert len(sampler.top_logprobs) in (0, 3)
                sampler.reset()
        return tokens - {wanted[step]}

    assert in_threads(work) == [set()] * 4
    assert sampler.sample(logits, step=0) == wanted[0]


def test_one_matcher_on_many_threads_is_right_or_busy(byte_vocab):
    matcher = ts.Matcher(ts.Grammar.regex(byte_vocab, "a*"))

    def work(_):
        mask = byte_vocab.new_mask()
        for _ in range(30):
            with contextlib.suppress(ts.BusyError):
                assert matcher.accept_text("a" * 10_000) and matcher.copy().accept(97)
                assert matcher.fill(mask) and list(mask) == [0, 0, 0, 2, 0, 0, 0, 0, 1]
                matcher.reset()

    in_threads(work)
    assert matcher.next_bytes() == b"a"


def test_threads_compile_on_one_vocabulary(bpe_vocab):
    def work(_):
        masks = []
        for length in range(30):
            schema = {"type": "string", "pattern": f"^[a-z]{{{length}}}$"}
            matcher = ts.Matcher(ts.Grammar.json_schema(bpe_vocab, schema))
            masks.append(bpe_vocab.new_mask())
            assert matcher.accept_text('"') and matcher.fill(masks[-1])
        return masks

    first, *others = in_threads(work)
    assert all(masks == first for masks in others)


def test_an_argument_may_change_its_list_while_it_is_read():
    class Vandal:
        def __index__(self):
            ids.clear()
            return 0

    ids = [Vandal(), 1]
    assert ts.Vocab([b"", b""], eos_ids=ids).eos_ids == (0, 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_objects_work_after_fork(byte_vocab):
    matcher = ts.Matcher(ts.Grammar.regex(byte_vocab, "a"))
    sampler = ts.Sampler(seed=1)
    child = os.fork()
    if child == 0:
        token = 0
        try:
            mask = byte_vocab.new_mask()
            matcher.fill(mask)
            token = sampler.sample(np.zeros(257, dtype=np.float32), mask)
        finally:
            os._exit(token)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == ord("a")


def test_calls_leak_no_objects():
    logits = np.zeros(2, dtype=np.float32)

    def use_everything():
        vocab = ts.Vocab([b"", "1"], eos_ids=[0], control_ids=[])
        schema = {"$ref": "urn:a", "maximum": Decimal(2)}
        grammar = ts.Grammar.json_schema(
            vocab, schema, documents={"urn:a": {"const": 1}}, separators=(",", ":")
        )
        matcher, mask = ts.Matcher(grammar).copy(), vocab.new_mask()
        sampler = ts.Sampler(logit_bias={0: 1}, logprobs="raw", top_logprobs=2).copy()
        sampler.set_prompt([1])
        matcher.fill(mask)
        sampler.sample(logits, mask)
        assert sampler.top_logprobs and sampler.probabilities(logits) and ts.backends()
        assert vocab.pieces() and matcher.forced_bytes() and matcher.next_bytes()
        for fail in (
            lambda: ts.Grammar.regex(vocab, "("),
            lambda: ts.Sampler(logprobs="all"),
            lambda: matcher.expect_text("\ud800"),
            lambda: matcher.fill(logits),
        ):
            with contextlib.suppress(ts.Error):
                fail()

    def blocks_after(rounds):
        for _ in range(rounds):
            use_everything()
        gc.collect()
        sys._clear_type_cache()
        return sys.getallocatedblocks()

    assert -blocks_after(50) + blocks_after(500) < 250
