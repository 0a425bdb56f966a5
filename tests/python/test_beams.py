"""Beam search, against exhaustive search and a plain beam search in float64."""

import itertools
import json
import re
import subprocess

import jsonschema
import numpy as np
import pytest
from decoding_support import (
    PERSON,
    SUMS,
    ToyModel,
    allowed,
    grammars_of_each_kind,
    mask_of,
    small_vocab,
)
from scipy.special import log_softmax

import toksieve as ts

END, A, B, C = range(4)


def run(search, model, batch=None):
    """Follows the parents as an engine's cache would, and returns each step's texts."""
    texts, steps = [[]], []
    while search.live_count:
        tokens, parents = search.step(np.array([model(text) for text in texts]), batch)
        texts = [[*texts[parent], token] for token, parent in zip(tokens, parents, strict=True)]
        assert texts == [beam.tokens for beam in search.live]
        steps.append(texts)
    return steps


def over_abc(pattern, **options):
    return ts.BeamSearch(
        ts.Matcher(ts.Grammar.regex(small_vocab("a", "b", "c"), pattern)), **options
    )


def is_postfix(text):
    """Whether a and b, which push, and c, which joins two, leave one value."""
    depths = list(itertools.accumulate(-1 if letter == "c" else 1 for letter in text))
    return bool(depths) and min(depths) > 0 and depths[-1] == 1


def is_balanced(text):
    while (shorter := text.replace("c", "").replace("ab", "")) != text:
        text = shorter
    return not text


TINY = {
    "regex": (lambda v: ts.Grammar.regex(v, "a[bc]*a|c"), re.compile("a[bc]*a|c").fullmatch),
    "gbnf": (lambda v: ts.Grammar.gbnf(v, 'root ::= ("a" root "b" | "c")*'), is_balanced),
    "lark": (lambda v: ts.Grammar.lark(v, 'start: "a" | "b" | start start "c"'), is_postfix),
    "stack": (
        lambda v: ts.Grammar.stack_machine(
            v, [0, 0, 0, 2], [0, 1, 1, 1], [0, 0, 0, 2], final_depth=1
        ),
        is_postfix,
    ),
    "none": (lambda v: None, lambda text: True),
}


@pytest.mark.parametrize("penalty", [0, 1, 2.5, -1])
@pytest.mark.parametrize("kind", TINY)
def test_wide_beams_find_what_exhaustive_search_finds(kind, penalty):
    make, is_valid = TINY[kind]
    grammar = make(small_vocab("a", "b", "c"))
    for seed in range(3):
        model, scored = ToyModel(4, seed=seed), []
        for length in range(6):
            for text in itertools.product([A, B, C], repeat=length):
                if is_valid("".join(" abc"[token] for token in text)):
                    tokens = [*text, END]
                    logprob = sum(log_softmax(model(tokens[:i]))[t] for i, t in enumerate(tokens))
                    scored.append((logprob / len(tokens) ** penalty, logprob, tokens))
        wanted = sorted(scored, reverse=True)[:7]
        search = ts.BeamSearch(
            grammar and ts.Matcher(grammar),
            beams=1024,
            n_best=7,
            max_tokens=6,
            length_penalty=penalty,
            eos_ids=None if grammar else [END],
        )
        run(search, model)
        assert [beam.tokens for beam in search.finished] == [tokens for *_, tokens in wanted]
        for beam, (score, logprob, _) in zip(search.finished, wanted, strict=True):
            assert (beam.score, beam.logprob) == pytest.approx((score, logprob), abs=2e-3)


def plain_search(grammar, model, beams, steps, renormalize):
    """Yields each step's live texts, and the finished ones so far with their log-probabilities."""
    live, finished = [(0.0, [], ts.Matcher(grammar))], []
    for _ in range(steps):
        candidates = []
        for parent, (logprob, text, matcher) in enumerate(live):
            tokens, logits = allowed(mask_of(matcher)), model(text).astype(float)
            own = log_softmax(logits[tokens]) if renormalize else log_softmax(logits)[tokens]
            candidates += zip(-logprob - own, itertools.repeat(parent), tokens)
        parents, live = live, []
        for rank, (cost, parent, token) in enumerate(sorted(candidates)[: 2 * beams]):
            text, matcher = [*parents[parent][1], token], parents[parent][2].copy()
            assert matcher.accept(token)
            if matcher.terminated and rank < beams:
                finished.append((-cost, text))
            elif not matcher.terminated and len(live) < beams:
                live.append((-cost, text, matcher))
        yield [text for _, text, _ in live], finished


@pytest.mark.parametrize("renormalize", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
def test_narrow_beams_follow_a_plain_search(bpe_vocab, renormalize, threads):
    model, batch = ToyModel(len(bpe_vocab), spread=3), ts.Batch(threads)
    model.table[:, END] += 5
    for grammar in grammars_of_each_kind(bpe_vocab):
        options = {"beams": 5, "n_best": 100, "max_tokens": 16, "length_penalty": 0}
        search = ts.BeamSearch(ts.Matcher(grammar), renormalize=renormalize, **options)
        steps = run(search, model, batch)
        wanted = list(plain_search(grammar, model, 5, len(steps), renormalize))
        assert steps[:-1] == [live for live, _ in wanted[:-1]]
        finished = [text for _, text in sorted(wanted[-1][1], reverse=True)]
        assert [beam.tokens for beam in search.finished] == finished


def test_ties_go_to_the_lower_parent_then_the_lower_token():
    search, flat = over_abc("[abc]{3}", beams=5), np.zeros((5, 4), np.float32)
    assert search.step(flat) == ([A, B, C], [0, 0, 0])
    assert search.step(flat) == ([A, B, C, A, B], [0, 0, 0, 1, 1])


def test_a_beam_inherits_its_parents_grammar_state():
    search = over_abc("aa+|b[bc]+", beams=2)
    assert search.step(np.float32([[0, 1, 0.9, 0]])) == ([A, B], [0, 0])
    assert search.step(np.float32([[9, 0, 0, 0], [0, 0, 1, 0]])) == ([B, C], [1, 1])
    assert search.step(np.float32([[-9, 9, 0, 1], [-9, 9, -5, -5]])) == ([C, B], [0, 0])


def test_the_search_starts_where_the_matcher_stands_and_leaves_it_there():
    matcher = ts.Matcher(ts.Grammar.regex(small_vocab("a", "b", "c"), "abc"))
    assert matcher.accept(A)
    search = ts.BeamSearch(matcher)
    run(search, ToyModel(4))
    assert [beam.tokens for beam in search.finished] == [[B, C, END]]
    assert matcher.next_bytes() == b"b" and search.step(np.zeros(4, np.float32)) == ([], [])


def test_early_stopping_ends_at_the_first_n_best():
    def model(text):
        return np.float32([-1, 0, -9, -9] if len(text) != 4 else [9, 0, 0, 0])

    eager, patient = (over_abc("a*", beams=2, early_stopping=stop) for stop in (True, False))
    run(eager, model)
    run(patient, model)
    assert (eager.finished[0].tokens, patient.finished[0].tokens) == ([END], [A] * 4 + [END])


def test_every_eos_id_finishes_a_beam():
    vocab = ts.Vocab([b"", b"a", b""], eos_ids=[0, 2])
    search = ts.BeamSearch(ts.Matcher(ts.Grammar.regex(vocab, "a?")), beams=2, n_best=4)
    run(search, lambda text: np.float32([0, 0, 2]))
    assert [beam.tokens for beam in search.finished] == [[2], [1, 2], [0], [1, 0]]


def test_a_beam_at_a_dead_end_drops_out():
    search = over_abc("ax|bc", beams=2)
    run(search, ToyModel(4))
    assert [beam.tokens for beam in search.finished] == [[B, C, END]]
    with pytest.raises(ts.DeadEndError, match="beam 0"):
        run(over_abc("ax"), ToyModel(4))


def test_a_text_that_is_cut_off_is_not_a_result():
    search = over_abc("a{5}", max_tokens=5)
    assert len(run(search, ToyModel(4))) == 5 and search.finished == ()


def test_with_a_token_budget_every_beam_finishes(bpe_vocab):
    grammar = ts.Grammar.json_schema(bpe_vocab, PERSON)
    budget = grammar.min_tokens + 5
    search = ts.BeamSearch(ts.Matcher(grammar, max_tokens=budget), beams=6, n_best=6)
    run(search, ToyModel(len(bpe_vocab)))
    assert len(search.finished) == 6
    for beam in search.finished:
        assert len(beam.tokens) <= budget
        jsonschema.validate(json.loads(b"".join(map(bpe_vocab.piece, beam.tokens[:-1]))), PERSON)


def test_long_searches_keep_each_parse_apart(byte_vocab):
    grammar, model = ts.Grammar.gbnf(byte_vocab, SUMS), ToyModel(257)
    model.table[:, 256] = -np.inf
    for text in run(ts.BeamSearch(ts.Matcher(grammar), beams=8, max_tokens=200), model)[-2]:
        assert len(text) == 199 and ts.Matcher(grammar).accept_text(bytes(text))


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        (np.zeros((1, 4), np.float32), "1 rows, but 2 beams are live"),
        (np.zeros((2, 5), np.float32), "the width is 5"),
        (np.full((2, 4), np.nan, np.float32), "beam 0: nothing can be chosen"),
    ],
)
def test_a_failed_step_changes_nothing(logits, message):
    search, flat = over_abc("[ab]c", beams=2), np.zeros((2, 4), np.float32)
    search.step(flat)
    with pytest.raises(ts.Error, match=message):
        search.step(logits)
    assert search.step(flat) == ([C, C], [0, 1])


@pytest.mark.parametrize(
    "option",
    [{"beams": 0}, {"beams": 1025}, {"n_best": 0}, {"length_penalty": np.nan}, {"eos_ids": [0]}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ts.ArgumentError, match=f"^{next(iter(option))}"):
        over_abc("a", **option)


@pytest.mark.parametrize("eos_ids", [None, [], [-1]])
def test_a_search_without_a_grammar_needs_its_eos_ids(eos_ids):
    with pytest.raises(ts.ArgumentError, match=r"^eos_ids"):
        ts.BeamSearch(eos_ids=eos_ids)


def test_the_postfix_example_runs_all_its_results(build_folder):
    output = subprocess.check_output([build_folder / "examples" / "postfix_beams"], text=True)
    assert output.count(" = ") == 32 and output.endswith("32 programs ran, and none underflowed.\n")
