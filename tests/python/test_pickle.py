"""Vocabularies, grammars, tools and samplers reach other processes, and behave alike there."""

import copy
import gc
import itertools
import multiprocessing
import pickle
import subprocess
import sys
import weakref
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pydantic
import pytest

import toksieve as ts
from toksieve import _pickling

LOGITS = np.random.default_rng(0).normal(size=(40, 257)).astype(np.float32)
OBJECT = {"properties": {"a": {"type": "integer"}, "b": {"type": "null"}}, "type": "object"}
TOOLS = [{"name": "f", "parameters": OBJECT}]


def new_vocab(end=b"<end>"):
    return ts.Vocab([bytes([byte]) for byte in range(256)] + [end], [256])


def again(value):
    return pickle.loads(pickle.dumps(value))


def masks_of(grammar):
    """The masks along a few seeded walks."""
    masks, mask = [], grammar.vocab.new_mask()
    for seed in range(8):
        matcher, sampler = ts.Matcher(grammar), ts.Sampler(seed=seed)
        for row in LOGITS:
            matcher.fill(mask)
            masks.append(bytes(mask))
            matcher.accept(sampler.sample(row, mask))
    return masks, grammar.drops


def grammars(vocab):
    class Local(pydantic.BaseModel):  # which pickle could not find by name
        x: bool

    compiler, grammar = ts.Compiler(vocab), ts.Grammar
    documents = MappingProxyType({"d": {"const": Decimal("0.10000000000000000001")}, "e": Local})
    pops, pushes = [token % 3 for token in range(257)], [1] * 257
    return [
        grammar.json_schema(vocab, OBJECT, key_order="any", closed=True, max_whitespace=0),
        grammar.json_schema(schema=OBJECT, vocab=vocab, separators=iter([", ", ": "])),
        grammar.json_schema(vocab, Local, closed=None),
        grammar.json_schema(vocab, {"$ref": "d"}, documents=documents),
        grammar.json_schema(vocab, {"type": "string", "pattern": r"(a)\1"}, lenient=True),
        grammar.regex(vocab, "é\0?[a-c]+", max_work=np.int64(10**7)),
        grammar.gbnf(vocab, 'root ::= "(" root ")" | "x"'),
        grammar.lark(vocab, 'start: "a"+\n%ignore " "', max_ignored=1),
        grammar.structural_tag(vocab, {"format": {"type": "const_string", "value": "hi"}}),
        grammar.choice(vocab, iter(["yes", "no"])),
        grammar.stack_machine(vocab, pops, pushes, pops, final_depth=1),
        ts.Tools(TOOLS, format="qwen_3", tool_choice="required").grammar(vocab, max_whitespace=1),
        ts.tool_grammar(vocab, TOOLS, tool_choice="required"),
        compiler.compile("json_schema", Local, max_whitespace=1),
        compiler.submit("json_schema", OBJECT, closed=True).result(),
    ]


def facts_of(vocab):
    controls = list(filter(vocab.is_control, range(len(vocab))))
    return vocab.pieces(), controls, vocab.eos_ids, vocab.width, vocab.drops_leading_space


def report(grammar):
    """Also the task in which the worker first met this vocabulary, which it does not hold."""
    return masks_of(grammar), SEEN.setdefault(grammar.vocab, next(TASKS))


SEEN, TASKS = weakref.WeakKeyDictionary(), itertools.count()


@pytest.fixture(scope="module")
def worker():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


def test_a_vocabulary_reaches_a_spawned_worker(worker):
    vocab = ts.Vocab([b"", b" a", b"\xff", b"<c>", b"<e>"], [4, 0], [3], 70, leading_space="drop")
    assert worker.apply(facts_of, [vocab]) == facts_of(vocab)
    assert worker.apply(again, [vocab]) is vocab


def test_every_kind_of_grammar_reaches_it_on_one_vocabulary(worker):
    made = grammars(new_vocab())
    masks, vocabs = zip(*worker.map(report, made, chunksize=1), strict=True)
    assert list(masks) == list(map(masks_of, made))
    assert len(set(vocabs)) == 1


def test_an_option_travels_as_it_was_when_compiled():
    documents, separators = {"d": {"const": [1, 2]}}, [", ", ": "]
    grammar = ts.Grammar.json_schema(
        new_vocab(), {"$ref": "d"}, documents=documents, separators=separators
    )
    documents["d"]["const"], separators[0] = 3, ","
    assert ts.Matcher(again(grammar)).accept_text("[1, 2]")


def test_only_the_latest_unpickled_vocabularies_are_kept_alive():
    pickles = [pickle.dumps(new_vocab(b"<%d>" % n)) for n in range(10)]
    loaded = [weakref.ref(pickle.loads(data)) for data in pickles]
    gc.collect()
    assert [reference() is not None for reference in loaded] == [False] * 6 + [True] * 4


def test_what_never_changes_is_its_own_copy():
    grammar = ts.Grammar.regex(new_vocab(), "a")
    for value in grammar, grammar.vocab:
        assert copy.copy(value) is value and copy.deepcopy([value])[0] is value


@pytest.mark.parametrize("duplicate", [again, copy.deepcopy])
def test_tools_and_their_replies_travel(duplicate):
    class Local(pydantic.BaseModel):
        x: pydantic.UUID4  # a prompt shows another schema than the grammar has

    parameters = MappingProxyType(OBJECT | {"maxProperties": Decimal(2)})
    listed = [{"name": "f", "parameters": parameters}, {"name": "g", "parameters": Local}]
    tools, vocab = ts.Tools(listed, format="qwen_3"), new_vocab()
    twin = duplicate(tools)
    text = '<tool_call>\n{"name": "f", "arguments": {"a": 1}}\n</tool_call>'
    assert (twin.format, twin.definitions, twin.tag()) == ("qwen_3", tools.definitions, tools.tag())
    assert masks_of(twin.grammar(vocab)) == masks_of(tools.grammar(vocab))
    assert duplicate(twin.parse(text)).calls[0].arguments == {"a": 1}


def test_a_raised_error_travels(worker):
    with pytest.raises(ts.GrammarError) as caught:
        worker.apply(ts.Grammar.json_schema, [new_vocab(), '{"type":\n"x"}'])
    assert (caught.value.pointer, caught.value.line) == ("/type", 2)


def go_on(sampler):
    """What a sampler says now, and after its history is extended and then cut."""
    seen = [sampler.seed, sampler.step, sampler.accepted, sampler.logprob, sampler.top_logprobs]
    token = 7
    for row in LOGITS:
        sampler.accept(token)
        seen.append(token := sampler.sample(row))
    sampler.rollback(sampler.accepted - 2)
    return seen, list(sampler.probabilities(LOGITS[0]))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "repetition_penalty": 2,
            "presence_penalty": -1,
            "dry_multiplier": 1,
            "dry_breaker_ids": [9, 3],
        },
        {"mirostat_tau": 3, "logit_bias": {7: 12}, "logprobs": "filtered", "top_logprobs": 3},
        {"mirostat_tau": 1e-6},  # which rounds to 0 in fixed point
        {"banned_ids": range(100), "eos_ids": [200], "min_tokens": 20, "backend": "scalar"},
    ],
    ids=["plain", "penalties", "mirostat", "tiny tau", "bans"],
)
def test_a_sampler_goes_on_where_it_was(worker, settings):
    sampler = ts.Sampler(**settings)
    sampler.set_prompt([1, 2, 1, 2])
    for row in LOGITS[:5]:
        sampler.accept(sampler.sample(row))
    sampler.sample(LOGITS[5])
    assert again(sampler).backend == sampler.backend
    assert worker.apply(go_on, [sampler]) == go_on(copy.deepcopy(sampler)) == go_on(sampler)


def test_a_sampler_is_restored_without_a_search_for_gpus():
    """That search loads drivers and starts threads in every worker."""
    program = """if True:
        import pickle, toksieve as ts
        del ts._native.backends
        pickle.loads(pickle.dumps(ts.Sampler()))"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_sampler_from_another_processor_takes_this_ones_back_end():
    restore, (*state, _) = ts.Sampler(seed=1).__reduce__()
    lacking = "avx2" if "neon" in ts.backends() else "neon"
    assert restore(*state, lacking).backend == ts.Sampler().backend


def test_another_versions_pickle_is_refused(monkeypatch):
    vocab = new_vocab()
    values = [vocab, ts.Grammar.regex(vocab, "a"), ts.Sampler(), ts.Tools(TOOLS, format="qwen_3")]
    pickles = list(map(pickle.dumps, values))
    monkeypatch.setattr(_pickling, "__version__", "9.0")
    for data in pickles:
        with pytest.raises(
            ts.ArgumentError, match=rf"from toksieve {ts.__version__}, and this is 9\.0"
        ):
            pickle.loads(data)
