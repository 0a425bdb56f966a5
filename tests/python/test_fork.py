"""The child of a fork can use what it inherits, whatever other threads were doing with it."""

import contextlib
import itertools
import os
import signal
import threading
import time
import traceback

import numpy as np
import pytest
from walks import allowed_tokens, tangled_vocab

import toksieve as ts

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

SLOW_PATTERN = "[ab]*a[ab]{12}"


def in_child(work):
    """Runs `work` after a fork. A hang ends in SIGALRM."""
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            work()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


@contextlib.contextmanager
def repeating(*tasks):
    """Calls each task over and over on a thread of its own, with a number that rises."""
    done = threading.Event()

    def repeat(task):
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            task(number)

    threads = [threading.Thread(target=repeat, args=[task]) for task in tasks]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


@pytest.fixture(autouse=True)
def usual_allocator():
    if "asan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("ASan's own allocator can be locked at a fork")


def takes(grammar, text):
    return ts.Matcher(grammar).accept_text(text)


def poll(compilation):
    while not compilation.done():
        time.sleep(0.001)
    return compilation.result()


@pytest.mark.parametrize("finish", [poll, ts.Compilation.result])
def test_running_and_queued_compilations_finish_on_both_sides(byte_vocab, finish):
    compiler = ts.Compiler(byte_vocab)
    jobs = [compiler.submit("regex", f"{n}{SLOW_PATTERN}") for n in range(4)]

    def finish_all():
        assert all(takes(finish(job), f"{n}a") for n, job in reversed(list(enumerate(jobs))))
        assert takes(compiler.compile("regex", f"0{SLOW_PATTERN}"), "0a")
        assert compiler.stats.pending == 0

    in_child(lambda: (in_child(finish_all), finish_all()))
    finish_all()


def test_a_child_may_drop_a_compiler_that_was_at_work(byte_vocab):
    objects = [ts.Compiler(byte_vocab, threads=2)]
    objects += [objects[0].submit("regex", f"x{n}{SLOW_PATTERN}") for n in range(4)]
    in_child(objects.clear)


def test_a_compiler_and_a_vocabulary_that_threads_were_using():
    vocab = tangled_vocab(cache_bytes=200_000)
    compiler = ts.Compiler(vocab, threads=2, cache_bytes=4 << 20)
    wanted = allowed_tokens(ts.Matcher(ts.Grammar.regex(vocab, "[a-z]+")))
    # Comparing so long a key keeps the compiler's lock held for much of the time.
    padded = b"true" + b" " * (1 << 20)

    def use():
        for grammar in (
            compiler.compile("regex", "[a-z]+"),
            poll(compiler.submit("regex", "[a-z][a-z]*")),
            ts.Grammar.regex(vocab, "[a-z]{1,}"),
        ):
            assert allowed_tokens(ts.Matcher(grammar)) == wanted
        vocab.clear_cache()

    with repeating(
        lambda _: compiler.compile("json_schema", padded),
        lambda n: compiler.submit("regex", f"[a-z]*{n}").result(),
    ):
        for _ in range(20):
            in_child(use)


def test_what_another_thread_was_using_is_right_or_busy(byte_vocab):
    logits = np.zeros((8, 257), np.float32)
    grammar = ts.Grammar.regex(byte_vocab, "a*")
    batch = ts.Batch(threads=2)
    matchers = [ts.Matcher(grammar) for _ in logits]
    samplers = [ts.Sampler(temperature=0) for _ in logits]

    def step(batch, matchers):
        assert batch.step(logits, matchers, samplers).tokens == [[ord("a")]] * len(logits)

    def use():
        with contextlib.suppress(ts.BusyError):
            step(batch, matchers)
        matchers.clear()
        samplers[:] = [ts.Sampler(temperature=0) for _ in logits]
        step(ts.Batch(threads=2), [ts.Matcher(grammar) for _ in logits])

    with repeating(lambda _: step(batch, matchers)):
        for _ in range(10):
            in_child(use)


def test_results_can_be_read_though_another_thread_was_reading_its_own(byte_vocab):
    matchers = [ts.Matcher(ts.Grammar.regex(byte_vocab, "a*"))]
    stuck, other = (ts.Batch().accept([[ord("a")]], matchers) for _ in range(2))
    reading, forked = threading.Event(), threading.Event()

    def slow_flags():
        reading.set()
        yield forked.wait()

    def read_other():
        assert other.finished == [False]

    stuck._finished = slow_flags()
    thread = threading.Thread(target=lambda: stuck.finished)
    thread.start()
    reading.wait()
    try:
        in_child(read_other)
    finally:
        forked.set()
        thread.join()
