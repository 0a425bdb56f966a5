"""Batches: each row gets what it would get alone, whatever the other rows hold or do."""

import json
import os
import threading
from dataclasses import dataclass, field

import jsonschema
import ml_dtypes
import numpy as np
import pytest
from decoding_support import (
    PERSON,
    ToyModel,
    allowed,
    decode_alone,
    grammars_of_each_kind,
    is_open,
    mask_of,
    small_vocab,
)

import toksieve as ts

END, A, B, C = range(4)
LIMIT = 14
SETTINGS = [
    {},
    {"temperature": 0},
    {"temperature": 0.8, "top_p": 0.9},
    {"top_k": 5, "repetition_penalty": 1.4, "frequency_penalty": 0.3},
    {"min_p": 0.05, "min_tokens": 6, "logit_bias": {0: 4.0}},
    {"mirostat_tau": 2.0, "dry_multiplier": 1.0, "dry_allowed_length": 1},
    {"xtc_probability": 0.5, "typical_p": 0.9},
]


def over_abc(*patterns):
    vocab = small_vocab("a", "b", "c")
    return [pattern and ts.Matcher(ts.Grammar.regex(vocab, pattern)) for pattern in patterns]


def greedy(count, **settings):
    return [ts.Sampler(temperature=0, **settings) for _ in range(count)]


@dataclass
class Request:
    matcher: ts.Matcher | None
    sampler: ts.Sampler
    wanted: list[int]
    tokens: list[int] = field(default_factory=list)

    def fresh(self):
        return Request(self.matcher and self.matcher.copy(), self.sampler.copy(), self.wanted)


@pytest.fixture(scope="module")
def workload(bpe_vocab):
    """A model, and 1,000 requests with the tokens that each gets alone."""
    model, requests = ToyModel(len(bpe_vocab)), []
    grammars = [*grammars_of_each_kind(bpe_vocab), None]
    for seed in range(1000):
        grammar = grammars[seed % len(grammars)]
        sampler = ts.Sampler(seed=seed, eos_ids=[END], **SETTINGS[seed % len(SETTINGS)])
        request = Request(grammar and ts.Matcher(grammar), sampler, [])
        alone = request.fresh()
        request.wanted = decode_alone(model, alone.matcher, alone.sampler, LIMIT)
        requests.append(request)
    return model, requests


def guess(request, rng):
    """Up to three drafts, mostly right."""
    right = request.wanted[len(request.tokens) :][: rng.integers(4)]
    return [token if rng.random() < 0.8 else int(rng.integers(-1, 300)) for token in right]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("mode", ["no drafts", "drafts", "packed drafts and early masks"])
def test_1000_generations_are_the_same_in_shuffled_batches(workload, bpe_vocab, threads, mode):
    model, requests = workload
    rng, batch = np.random.default_rng(threads), ts.Batch(threads)
    requests = [request.fresh() for request in requests]
    live, packed, longest = requests, mode.startswith("packed"), 0
    while live := [request for request in live if len(request.tokens) < len(request.wanted)]:
        size = rng.choice([2, 3, 17, 100, 256])
        rows = [live[index] for index in rng.permutation(len(live))[:size]]
        matchers, samplers = [row.matcher for row in rows], [row.sampler for row in rows]
        drafts = [[] if mode == "no drafts" else guess(row, rng) for row in rows]
        room = 0 if packed else max(map(len, drafts))
        logits = np.concatenate(
            [
                model.after_drafts(row.tokens, own + [0] * (room - len(own)))
                for row, own in zip(rows, drafts, strict=True)
            ]
        )
        masks = np.zeros((len(logits), bpe_vocab.mask_words), np.int32) if packed else None
        if packed:
            batch.fill(masks, matchers, drafts, packed=True).check()
        result = batch.step(logits, matchers, samplers, drafts, packed=packed, masks=masks)
        result.check()
        longest = max(longest, *result.counts)
        for row, tokens in zip(rows, result.tokens, strict=True):
            row.tokens += tokens
    assert [row.tokens[:LIMIT] for row in requests] == [row.wanted for row in requests]
    assert longest == (1 if mode == "no drafts" else 4)


def test_fill_apply_and_accept_serve_an_engines_own_sampler(workload, bpe_vocab):
    model, requests = workload
    rows, batch = [request.fresh() for request in requests[:84]], ts.Batch(3)
    masks = np.zeros((len(rows), bpe_vocab.mask_words), np.int32)
    matchers = [row.matcher for row in rows]
    for _ in range(LIMIT):
        logits = np.array([model(row.tokens) for row in rows])
        batch.fill(masks, matchers).check()
        batch.apply(logits, masks)
        tokens = np.array([row.sampler.sample(own) for row, own in zip(rows, logits, strict=True)])
        result = batch.accept(tokens, matchers, [row.sampler for row in rows])
        for row, token, count in zip(rows, tokens.tolist(), result.counts, strict=True):
            if row.matcher or END not in row.tokens:
                row.tokens += [token] * count
    assert [row.tokens for row in rows] == [row.wanted for row in rows]


def test_ragged_masks_are_open_where_they_are_not_used():
    masks = np.zeros((4, 3, 1), np.int32)
    result = ts.Batch().fill(masks, over_abc("abc", "abc", None, "x"), [[A, B], None, [A], [A]])
    listed = [["open" if is_open(mask) else allowed(mask) for mask in row] for row in masks]
    assert listed == [[[A], [B], [C]], [[A], "open", "open"], ["open"] * 3, [[], "open", "open"]]
    assert list(result.errors) == [3] and isinstance(result.errors[3], ts.DeadEndError)


def test_finished_and_empty_rows_ride_along():
    matchers, samplers = over_abc("a", "a+", None), [*greedy(2), None]
    logits = np.tile(np.float32([0, 1, 0, 0]), (3, 1))
    batch = ts.Batch(pad_id=99)
    steps = [batch.step(logits, matchers, samplers) for _ in range(3)]
    assert [step.padded_tokens.tolist() for step in steps] == [
        [A, A, 99],
        [END, A, 99],
        [99, A, 99],
    ]
    assert [step.finished[0] for step in steps] == [False, True, True]
    assert not any(step.errors for step in steps) and samplers[0].accepted == 2


def test_a_row_without_a_grammar_ends_at_its_samplers_eos():
    logits = np.eye(4, dtype=np.float32)[[A, END, B]]
    result = ts.Batch().step(logits, None, greedy(1, eos_ids=[END]), [[A, END]])
    assert (result.tokens, result.finished) == ([[A, END]], [True])


def test_an_empty_batch_is_a_step_too():
    result = ts.Batch(2).step(np.zeros((0, 4), np.float32), [], [])
    assert (result.tokens, result.top_logprobs, result.errors) == ([], [], {})


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_log_probabilities_are_each_samplers_own(dtype):
    settings = [
        {"logprobs": "raw", "top_logprobs": 3},
        {},
        {"logprobs": "filtered", "top_logprobs": 4, "temperature": 0.5},
        {"logprobs": "raw"},
    ]
    padded = np.random.default_rng(0).normal(size=(4, 2, 9)).astype(dtype)
    logits, before = padded[:, :, :4], padded.copy()
    matchers = over_abc(*["a[bc]"] * 4)
    samplers = [ts.Sampler(seed=5, **own) for own in settings]
    alone = [(m.copy(), s.copy()) for m, s in zip(matchers, samplers, strict=True)]
    result = ts.Batch(2).step(logits, matchers, samplers, [[A]] * 4)
    for row, (matcher, sampler) in enumerate(alone):
        for at in range(2):
            token = sampler.sample(logits[row, at], mask_of(matcher))
            assert matcher.accept(token) and result.tokens[row][at] == token
            assert result.logprobs[row][at] == sampler.logprob
            assert result.top_logprobs[row][at] == sampler.top_logprobs
    assert [len(row[1]) for row in result.top_logprobs] == [3, 0, 2, 0]
    assert (padded == before).all()


def test_a_token_budget_holds_through_drafts(bpe_vocab):
    grammar = ts.Grammar.json_schema(bpe_vocab, PERSON)
    budget, model, batch = grammar.min_tokens + 2, ToyModel(len(bpe_vocab)), ts.Batch()
    for seed in range(30):
        matcher, sampler, tokens = ts.Matcher(grammar, max_tokens=budget), ts.Sampler(seed=seed), []
        wanted = decode_alone(model, matcher.copy(), sampler.copy(), 1000)
        while not matcher.terminated:
            drafts = matcher.forced_tokens() or wanted[len(tokens) :][:2]
            logits = np.array(model.after_drafts(tokens, drafts))
            tokens += batch.step(logits, [matcher], [sampler], [drafts]).tokens[0]
        assert tokens == wanted and len(tokens) <= budget
        jsonschema.validate(json.loads(b"".join(map(bpe_vocab.piece, tokens[:-1]))), PERSON)


# ---- Bad input ----


def three_rows():
    """The arguments of a step in which each row gets A and then B."""
    return {
        "logits": np.tile(np.eye(4, dtype=np.float32)[[A, B, C]], (3, 1, 1)),
        "matchers": over_abc(*["[abc]+"] * 3),
        "samplers": greedy(3),
        "drafts": [[A, C] for _ in range(3)],
        "parents": [[-1, 0] for _ in range(3)],
        "draft_probabilities": [None] * 3,
    }


ROW_FAULTS = {
    "drafts[1]: token id 4": lambda call: {"drafts": [A, 4]},
    "parents[1]": lambda call: {"parents": [-1, 7]},
    "draft_counts: 3": lambda call: {"drafts": [A] * 3, "parents": [-1, 0, 1]},
    "sampler: the row has none": lambda call: {"samplers": None},
    "sampler: an earlier row": lambda call: {"samplers": call["samplers"][0]},
    "matcher: an earlier row": lambda call: {"matchers": call["matchers"][0]},
    "nothing can be chosen": lambda call: {"logits": np.nan},
    "dead end": lambda call: {"matchers": over_abc("x")[0]},
    "logits: the width is 4": lambda call: {
        "matchers": ts.Matcher(ts.Grammar.regex(small_vocab("a"), "a"))
    },
    "draft_probabilities[0]": lambda call: {
        "draft_probabilities": np.full((2, 4), np.nan, np.float32)
    },
    "draft_probabilities: they need a chain": lambda call: {
        "draft_probabilities": np.zeros((2, 4), np.float32),
        "parents": [-1, -1],
    },
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("message", ROW_FAULTS)
def test_one_rows_error_names_it_and_spares_the_others(message, threads):
    call, batch = three_rows(), ts.Batch(threads)
    own_sampler = call["samplers"][1]
    for name, value in ROW_FAULTS[message](call).items():
        call[name][1] = value
    result = batch.step(**call)
    assert result.tokens == [[A, B], [], [A, B]] and own_sampler.accepted == 0
    assert list(result.errors) == [1] and str(result.errors[1]).startswith(f"row 1: {message}")
    with pytest.raises(ts.Error, match="row 1"):
        result.check()
    assert not batch.step(**three_rows()).errors


def test_a_stale_mask_cannot_let_a_token_through():
    logits = np.tile(np.float32([0, 0, 0, 1]), (2, 1))
    result = ts.Batch().step(logits, over_abc("a", "c"), greedy(2), masks=np.int32([[-1], [-1]]))
    assert result.tokens == [[], [C]] and "row 0: masks:" in str(result.errors[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"logits": np.zeros((8, 4), np.float32)}, "logits must have the same number of rows"),
        ({"logits": np.zeros((9, 4))}, "logits must hold float32"),
        ({"logits": np.zeros((6, 4), np.float32), "packed": True}, "9 rows when packed"),
        ({"drafts": None, "parents": None, "draft_probabilities": None}, "each of 3 sequences"),
        ({"drafts": None}, "need drafts"),
        ({"drafts": [[A]] * 2}, "drafts must have an entry for each of 3 rows"),
        ({"drafts": [[A], [2**40], [A]]}, "row 1: drafts"),
        ({"drafts": [[A], [A], ["a"]]}, "row 2: drafts must be an integer"),
        ({"parents": [[-1, 0], [-1], [-1, 0]]}, "row 1: parents has 1 entries for 2 drafts"),
        ({"samplers": [None]}, "samplers must have an entry for each of 3 rows"),
        ({"matchers": [None, "a", None]}, "row 1: matcher must be a toksieve.Matcher"),
        ({"masks": np.zeros((9, 0), np.int32)}, "masks needs 1 words"),
        ({"masks": np.zeros((3, 1), np.int32)}, "one for each of 9"),
        (
            {"draft_probabilities": [None, None, np.zeros((2, 5), np.float32)]},
            r"row 2: draft_probabilities must be \[2, 4\]",
        ),
    ],
)
def test_a_call_of_the_wrong_shape_changes_nothing(change, message):
    call, batch = three_rows(), ts.Batch()
    with pytest.raises((ts.ArgumentError, TypeError), match=message):
        batch.step(**{**call, **change})
    assert (
        batch.step(**call).counts == [sampler.accepted for sampler in call["samplers"]] == [2] * 3
    )


@pytest.mark.parametrize("threads", [0, 1025])
def test_the_thread_count_is_checked(threads):
    with pytest.raises(ts.ArgumentError, match="threads must be from 1 to"):
        ts.Batch(threads)


# ---- Threads and processes ----


def test_a_step_releases_the_gil_and_holds_its_rows():
    """Another thread can find a sampler busy only while the step runs without the GIL."""
    logits, samplers, batch = np.zeros((16, 100_000), np.float32), greedy(16), ts.Batch()
    seen = threading.Event()

    def step_until_seen():
        for _ in range(20_000):
            if not seen.is_set():
                batch.step(logits, None, samplers)

    stepper = threading.Thread(target=step_until_seen)
    stepper.start()
    try:
        with pytest.raises(ts.BusyError):
            while stepper.is_alive():
                samplers[-1].reset()
    finally:
        seen.set()
        stepper.join()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("child_steps", [True, False])
def test_a_batch_outlives_a_fork(child_steps):
    batch, call = ts.Batch(3, spin_microseconds=0), three_rows()
    batch.step(**three_rows())
    if (child := os.fork()) == 0:
        try:
            right = not child_steps or batch.step(**call).tokens == [[A, B]] * 3
            del batch
            os._exit(0 if right else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert batch.step(**call).tokens == [[A, B]] * 3
