"""The adapters' masking on each device that PyTorch finds. It needs no model and no server."""

import json
import re

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

import toksieve as ts
from toksieve import _torch
from toksieve._replies import Masker, Reply
from toksieve._requests import constraint_of, request_args
from toksieve.transformers import LogitsProcessor

EOS, PAD = 256, 257
VOCAB = ts.Vocab([bytes([byte]) for byte in range(256)] + [b"", b"<pad>"], [EOS], [PAD], 301)
PATTERN = "[a-c]{2,5}-[0-9]{3}"


@pytest.fixture(params=["cpu", "cuda", "mps"])
def device(request):
    if not getattr(torch, request.param).is_available():
        pytest.skip(f"PyTorch has no {request.param} device here")
    return request.param


def reply_of(kind, source, room=100, **options):
    reply = Reply(ts.Compiler(VOCAB), [EOS])
    reply.begin(constraint_of(request_args(kind, source, **options)), room)
    return reply


def allowed(logits):
    return [row.isfinite().nonzero().flatten().tolist() for row in logits]


def test_each_way_of_masking_equals_numpys(device):
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for width in (1, 101, 151_936):
            shape = (3, ts.mask_words(width))
            masks = np.random.default_rng(0).integers(-(2**31), 2**31, shape).astype(np.int32)
            bits = np.unpackbits(masks.view(np.uint8), axis=1, bitorder="little")[:, :width]
            for mask in (_torch.mask_in_place, _torch.mask_by_torch):
                whole = torch.randn(3, 2, width, dtype=dtype)
                expected = whole.clone()
                expected[:, 1][torch.from_numpy(bits == 0)] = -torch.inf
                whole = whole.to(device)
                mask(whole[:, 1], torch.from_numpy(masks).to(device))
                assert torch.equal(whole.cpu(), expected)


def test_transformers_samples_searches_and_drafts_inside_the_grammar(device):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    ids = {"vocab_size": VOCAB.width, "eos_token_id": EOS, "pad_token_id": PAD}
    config = AutoConfig.for_model("llama", num_hidden_layers=1, **sizes, **ids)
    model, assistant = (AutoModelForCausalLM.from_config(config).to(device) for _ in range(2))
    processor = LogitsProcessor(ts.Grammar.regex(VOCAB, PATTERN))
    for options in (
        {"do_sample": True, "num_return_sequences": 8},
        {"num_beams": 3, "num_return_sequences": 3},
        {"assistant_model": assistant},
    ):
        prompt = torch.tensor([list(b"Hi")], device=device)
        output = model.generate(prompt, logits_processor=[processor], max_new_tokens=12, **options)
        for row in output[:, 2:].tolist():
            assert re.fullmatch(PATTERN, bytes(row[: row.index(EOS)]).decode())


def test_a_servers_batch_follows_each_grammar(device):
    torch.manual_seed(0)
    story = {"type": "array", "items": {"type": "string"}, "minItems": 2}
    replies = [reply_of("regex", PATTERN), None, reply_of("json_schema", story, room=20)]
    masker, steps = Masker(VOCAB), [[[], [], []]]
    for _ in range(20):
        logits = torch.randn(3, VOCAB.width, device=device)
        masker.mask(logits, replies, steps[-1])
        assert logits[1].isfinite().all()
        steps.append(logits.argmax(-1, keepdim=True).tolist())
    code, _, text = ([token for [token] in row] for row in zip(*steps[1:], strict=True))
    assert re.fullmatch(PATTERN, bytes(code[: code.index(EOS)]).decode())
    assert len(json.loads(bytes(text[: text.index(EOS)]))) >= 2


def test_each_draft_has_the_mask_of_its_place(device):
    replies = [reply_of("regex", "abc"), None, reply_of("choice", ["x", "yz"])]
    logits = torch.zeros(7, VOCAB.width, device=device)
    Masker(VOCAB).mask(logits, replies, [list(b"a"), [], []], [list(b"bc"), [5], list(b"y")])
    free = list(range(VOCAB.width))
    assert allowed(logits) == [[98], [99], [EOS], free, free, [120, 121], [122]]


def test_a_failed_reply_can_neither_end_nor_go_free(device):
    replies = [reply_of("regex", "a*") for _ in range(3)] + [reply_of("regex", "(")]
    masker = Masker(VOCAB)
    for new_tokens in ([[98], [-1], [97], []], [[PAD], [PAD], [97], [PAD]]):
        logits = torch.zeros(4, VOCAB.width, device=device)
        masker.mask(logits, replies, new_tokens)
        assert allowed(logits) == [[PAD], [PAD], [97, EOS], [PAD]]


def test_a_servers_step_never_waits_for_the_gpu(device):
    if device != "cuda":
        pytest.skip("only CUDA reports waits")
    masker, logits = Masker(VOCAB), torch.zeros(3, VOCAB.width, device=device)
    replies = [reply_of("regex", "ab"), None, reply_of("regex", "(")]
    masker.mask(logits.clone(), replies, [[], [], []])
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            logits = torch.zeros(3, VOCAB.width, device=device)
            masker.mask(logits, replies, [[97], [], []])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    assert allowed(logits) == [[98], list(range(VOCAB.width)), [PAD]]
