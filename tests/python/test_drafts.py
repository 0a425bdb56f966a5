"""Draft masks, verification and jump-forward, against decoding one token at a time."""

import numpy as np
import pytest
from decoding_support import (
    CITY,
    PERSON,
    ToyModel,
    allowed,
    decode_alone,
    grammars_of_each_kind,
    is_open,
    mask_of,
    small_vocab,
)
from scipy.stats import chisquare

import toksieve as ts

END, A, B, C = range(4)


def over_abc(pattern, **options):
    return ts.Matcher(ts.Grammar.regex(small_vocab("a", "b", "c"), pattern), **options)


def draft_masks(matcher, drafts, parents=None):
    masks = np.zeros((len(drafts) + 1, matcher.grammar.vocab.mask_words), np.int32)
    matcher.fill_drafts(masks, drafts, parents)
    return masks


def listed(masks):
    return ["open" if is_open(mask) else allowed(mask) for mask in masks]


def favouring(*tokens):
    """Rows of logits over a, b and c whose best tokens are these."""
    return np.eye(4, dtype=np.float32)[list(tokens)]


def verify(matcher, logits, drafts, prefilled, parents=None):
    masks = draft_masks(matcher, drafts, parents) if prefilled else None
    parents = parents and [parents]
    greedy = ts.Sampler(temperature=0)
    return ts.Batch().step(logits, [matcher], [greedy], [drafts], parents=parents, masks=masks)


@pytest.mark.parametrize(
    ("pattern", "drafts", "masks"),
    [
        pytest.param("ab?c", [], [[A]], id="no drafts"),
        pytest.param("ab?c", [A, B, C], [[A], [B, C], [C], [END]], id="a mask a position"),
        pytest.param("ab?c", [A, A, C], [[A], [B, C], "open", "open"], id="refused"),
        pytest.param("ab?c", [A, -1, C], [[A], [B, C], "open", "open"], id="placeholder"),
        pytest.param("a", [A, END, A], [[A], [END], "open", "open"], id="EOS"),
        pytest.param("aa", [A, END], [[A], [A], "open"], id="early EOS"),
        pytest.param("abx", [A, B, C], [[A], [B], "open", "open"], id="dead end ahead"),
    ],
)
def test_masks_of_a_chain(pattern, drafts, masks):
    matcher = over_abc(pattern, max_rollback=0)
    assert listed(draft_masks(matcher, drafts)) == masks
    assert allowed(mask_of(matcher)) == masks[0] and not matcher.terminated


def test_a_dead_end_here_is_an_error():
    with pytest.raises(ts.DeadEndError):
        draft_masks(over_abc("x"), [A])


def test_every_position_after_eos_is_open():
    matcher = over_abc("a?")
    assert matcher.accept(END)
    assert is_open(draft_masks(matcher, [A, B])) and matcher.terminated


def test_the_walk_keeps_the_history_however_deep_it_goes():
    matcher = over_abc("ab*", max_rollback=1)
    assert matcher.accept(A)
    assert listed(draft_masks(matcher, [B] * 1024)) == [[END, B]] * 1025
    matcher.rollback(1)
    assert allowed(mask_of(matcher)) == [A]


@pytest.mark.parametrize(
    ("rows", "drafts", "parents", "message"),
    [
        (3, [C, 4], None, r"drafts\[1\]: token id 4 is outside"),
        (2, [A, B], None, "masks must have 3 rows"),
        (3, [A, B], [-1, 1], r"parents\[1\] must be -1 or an earlier draft"),
        (3, [A, B], [-2, 0], r"parents\[0\]"),
        (3, [A, B], [], "parents must have an entry for each of 2 drafts"),
        (1026, [A] * 1025, None, "TKS_MAX_DRAFTS"),
    ],
)
def test_bad_drafts_are_named(rows, drafts, parents, message):
    with pytest.raises(ts.Error, match=message):
        over_abc("ab").fill_drafts(np.zeros((rows, 1), np.int32), drafts, parents)


def test_masks_of_random_trees_are_those_of_each_path(bpe_vocab):
    rng = np.random.default_rng(1)
    for grammar in grammars_of_each_kind(bpe_vocab) * 10:
        matcher = ts.Matcher(grammar)
        states, drafts, parents = [matcher.copy()], [], []  # None stands for an open position
        for index in range(24):
            parents.append(int(rng.integers(max(index - 4, -1), index)))
            state = states[parents[-1] + 1]
            fits = state and not state.terminated and rng.random() < 0.9
            drafts.append(int(rng.choice(allowed(mask_of(state)) if fits else [-1, 0, 77])))
            state = state and state.copy()
            states.append(state if state and drafts[-1] >= 0 and state.accept(drafts[-1]) else None)
        for mask, state in zip(draft_masks(matcher, drafts, parents), states, strict=True):
            assert (mask == (mask_of(state) if state else -1)).all()
        assert (mask_of(matcher) == mask_of(states[0])).all()


@pytest.mark.parametrize("prefilled", [False, True])
@pytest.mark.parametrize(
    ("pattern", "drafts", "best", "tokens"),
    [
        pytest.param("[abc]*", [A, B], [A, B, C], [A, B, C], id="all pass, and one more"),
        pytest.param("[abc]*", [A, B], [A, C, C], [A, C], id="a miss ends it"),
        pytest.param("ab+", [A, C], [A, C, C], [A, B], id="nothing after a refused draft"),
        pytest.param("[abc]*", [A, -1], [A, B, C], [A, B], id="nothing after a placeholder"),
        pytest.param("a*", [A, END], [A, END, C], [A, END], id="nothing after EOS"),
        pytest.param("abx", [A, B], [A, B, C], [A, B], id="nothing at a dead end"),
    ],
)
def test_verification_never_draws_at_an_open_position(pattern, drafts, best, tokens, prefilled):
    matcher, follower = over_abc(pattern), over_abc(pattern)
    result = verify(matcher, favouring(*best), drafts, prefilled)
    assert (result.tokens, result.errors) == ([tokens], {})
    assert result.finished == [END in tokens] == [matcher.terminated]
    assert all(map(follower.accept, tokens)) and follower.next_bytes() == matcher.next_bytes()


def test_the_step_after_reaching_a_dead_end_fails():
    matcher = over_abc("abx")
    assert verify(matcher, favouring(A, B, C), [A, B], False).counts == [2]
    result = verify(matcher, favouring(C), [], False)
    assert result.tokens == [[]] and isinstance(result.errors[0], ts.DeadEndError)


@pytest.mark.parametrize("prefilled", [False, True])
def test_verifying_a_tree_gives_the_path_taken(prefilled):
    drafts, parents = [A, B, C, A, C], [-1, -1, 0, 1, 1]
    result = verify(over_abc("[abc]*"), favouring(B, A, C, A, A, B), drafts, prefilled, parents)
    assert (result.tokens, result.positions) == ([[B, C, B]], [[0, 2, 5]])


def test_committing_skips_what_follows_eos_and_stops_at_a_fault():
    matchers = [over_abc("a"), over_abc("abx"), over_abc("ab"), over_abc("a+"), over_abc("a+")]
    samplers = [ts.Sampler() for _ in matchers]
    tokens = [[A, END, C], [A, B, C], [A, C, B], [A, -1, A], [A, 9]]
    result = ts.Batch().accept(tokens, matchers, samplers)
    assert result.counts == [sampler.accepted for sampler in samplers] == [2, 2, 1, 1, 1]
    assert result.finished == [True, False, False, False, False]
    statuses = {row: error.status for row, error in result.errors.items()}
    assert statuses == {1: "dead_end", 2: "refused", 4: "argument"}
    assert str(result.errors[2]).startswith("row 2: tokens[1]: ")
    assert matchers[2].next_bytes() == b"b"


def test_trees_of_plain_drafts_keep_a_seeds_tokens(bpe_vocab):
    rng, model, batch = np.random.default_rng(2), ToyModel(len(bpe_vocab)), ts.Batch()
    passes = total = 0
    for seed, grammar in enumerate(grammars_of_each_kind(bpe_vocab) * 4):
        matcher, sampler = ts.Matcher(grammar), ts.Sampler(seed=seed, repetition_penalty=1.3)
        wanted, tokens = decode_alone(model, matcher.copy(), sampler.copy(), 30), []
        while len(tokens) < len(wanted):
            drafts, parents, node = [], [], -1
            for right in wanted[len(tokens) : len(tokens) + 3]:
                drafts += [(right + 1) % len(bpe_vocab), right if rng.random() < 0.8 else -1]
                parents += [node, node]
                node = len(drafts) - 1
            logits = np.array(model.after_drafts(tokens, drafts, parents))
            tokens += batch.step(logits, [matcher], [sampler], [drafts], parents=[parents]).tokens[
                0
            ]
            passes += 1
        assert tokens[: len(wanted)] == wanted
        total += len(wanted)
    assert passes < total / 2


@pytest.mark.parametrize("settings", [{}, {"temperature": 0.7, "top_k": 2}])
def test_rejection_sampling_keeps_the_distribution_of_whole_texts(settings):
    """The drafter ignores the grammar, and disagrees with the model."""
    rows, rng = 6000, np.random.default_rng(3)
    model, start = ToyModel(4, spread=0.7), over_abc("[ab][abc][bc]")
    drafter = np.array([[0.1, 0.2, 0.4, 0.3], [0, 0.7, 0.1, 0.2]], np.float32)
    matchers = [start.copy() for _ in range(rows)]
    samplers = [ts.Sampler(seed=seed, **settings) for seed in range(rows)]
    texts, batch, lengths = [[] for _ in range(rows)], ts.Batch(), set()
    while live := [row for row in range(rows) if len(texts[row]) < 3]:
        drafts = np.stack([rng.choice(4, len(live), p=p / p.sum()) for p in drafter], axis=1)
        logits = [model.after_drafts(texts[row], d) for row, d in zip(live, drafts, strict=True)]
        result = batch.step(
            np.array(logits),
            [matchers[row] for row in live],
            [samplers[row] for row in live],
            drafts,
            draft_probabilities=[drafter] * len(live),
        )
        result.check()
        lengths.update(result.counts)
        for row, tokens in zip(live, result.tokens, strict=True):
            texts[row] += tokens
    assert lengths == {1, 2, 3}

    chances = {(): 1.0}
    for choices in ([A, B], [A, B, C], [B, C]):
        longer = {}
        for text, chance in chances.items():
            best = sorted(choices, key=lambda t: -model(text)[t])[: settings.get("top_k")]
            weights = np.exp(model(text)[best].astype(float) / settings.get("temperature", 1))
            for token, weight in zip(best, weights, strict=True):
                longer[*text, token] = chance * weight / weights.sum()
        chances = longer
    counts = [sum(tuple(text[:3]) == known for text in texts) for known in chances]
    assert sum(counts) == rows
    assert chisquare(counts, [rows * chance for chance in chances.values()]).pvalue > 1e-3


def test_a_drafter_that_is_the_model_always_passes():
    logits = np.zeros((50, 3, 4), np.float32)
    drafts = np.random.default_rng(4).integers(0, 4, (50, 2))
    samplers = [ts.Sampler(seed=seed) for seed in range(50)]
    exact = np.full((50, 2, 4), 0.25, np.float32)
    result = ts.Batch().step(logits, None, samplers, drafts, draft_probabilities=exact)
    assert [tokens[:2] for tokens in result.tokens] == drafts.tolist()
    assert [sampler.step for sampler in samplers] == [3] * 50


# ---- Jump-forward ----


@pytest.mark.parametrize("kind", ["bpe", "sentencepiece"])
@pytest.mark.parametrize(
    "text", ["the lazy dog jumps over the fox", '{"population": 77544}', "naïve 東京 ☃ café"]
)
def test_forced_tokens_are_the_tokenizers_own(kind, text, request):
    tokenizer, vocab = (request.getfixturevalue(f"{kind}_{it}") for it in ("tokenizer", "vocab"))
    matcher = ts.Matcher(ts.Grammar.choice(vocab, [text]))
    wanted = tokenizer.encode(text).ids
    assert matcher.forced_tokens() == wanted
    assert matcher.forced_tokens(2) == wanted[:2]
    assert matcher.accept(wanted[0]) and matcher.forced_tokens() == wanted[1:]


@pytest.mark.parametrize(
    ("pieces", "pattern", "spelled"),
    [
        (["a", "b", "c", "bc", "ab"], "abc", ["a", "bc"]),
        (["a", "b", "c", "ab", "bc"], "abc", ["ab", "c"]),
        (["c", "city", "y"], "cityc", ["city", "c"]),
        (["a", "b"], "abxa", ["a", "b"]),
        (["a", "b"], "a[ab]a", ["a"]),
        (["a", "b"], "a?", []),
        (["a"], "a{300}", ["a"] * 256),
    ],
)
def test_forced_tokens_in_small_vocabularies(pieces, pattern, spelled):
    matcher = ts.Matcher(ts.Grammar.regex(small_vocab(*pieces), pattern))
    assert [pieces[token - 1] for token in matcher.forced_tokens()] == spelled


@pytest.mark.parametrize("schema", [CITY, PERSON])
def test_jump_forward_saves_passes_and_keeps_the_output(bpe_vocab, schema):
    grammar = ts.Grammar.json_schema(bpe_vocab, schema, separators=(", ", ": "))
    model, batch = ToyModel(len(bpe_vocab)), ts.Batch()
    passes = total = 0
    for seed in range(20):
        matcher, sampler, tokens = ts.Matcher(grammar), ts.Sampler(seed=seed), []
        wanted = decode_alone(model, matcher.copy(), sampler.copy(), 200)
        while not matcher.terminated:
            drafts = matcher.forced_tokens()
            logits = np.array(model.after_drafts(tokens, drafts))
            tokens += batch.step(logits, [matcher], [sampler], [drafts]).tokens[0]
            passes += 1
        assert tokens == wanted
        total += len(tokens)
    assert passes < total
