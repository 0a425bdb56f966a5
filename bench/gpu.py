"""Times a decoding step on a CUDA GPU, beside one read of the logits, PyTorch, FlashInfer, and
masks from the CPU. It needs PyTorch, and toksieve built with CUDA.

Each figure is microseconds a step: the median of several replays of a CUDA graph of many steps,
each with logits of its own. CPU masks cannot be captured, and are timed by the host's clock.
"""

import argparse
import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gpu_workload as workload
import numpy as np
import torch

import toksieve as ts

STEPS = 96
STAGGER = 32  # rows stand at this many different places in the text
REPLAYS = 7
USUAL: dict[str, Any] = {"temperature": 0.8, "top_p": 0.95}
SETTINGS: dict[str, dict[str, Any]] = {
    "greedy": {"temperature": 0},
    "temperature 0.8": {"temperature": 0.8},
    "top-p 0.95": USUAL,
    "top-k 40, top-p 0.95": USUAL | {"top_k": 40},
    "min-p 0.05": {"temperature": 0.8, "min_p": 0.05},
    "top-k 40, penalties": {"top_k": 40, "repetition_penalty": 1.1, "frequency_penalty": 0.1},
}


def replay_time(step: Callable[[int], object], reset: Callable[[], None] = lambda: None) -> float:
    reset()
    step(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for index in range(STEPS):
            step(index)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(REPLAYS):
        reset()
        # The device stays busy while the host launches the graph.
        torch.cuda._sleep(2_000_000)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000 / STEPS)
    return float(statistics.median(times))


class Bench:
    """One batch size. In each row, the likeliest logit is moved to the text's next token."""

    def __init__(self, vocab: ts.Vocab, text: list[int], pool: torch.Tensor, rows: int) -> None:
        self.vocab, self.text, self.rows = vocab, text, rows
        self.device = ts.CudaDevice()
        self.grammar = ts.Grammar.json_schema(vocab, workload.SCHEMA)
        self.tokens = torch.zeros(rows, 1200, dtype=torch.int32, device="cuda")
        self.positions, self.statuses, self.next = self.tokens.new_zeros(3, rows)
        index = torch.arange(rows, device="cuda")
        self.logits = [pool[(index + step) % len(pool)] for step in range(STEPS)]
        self.wanted = torch.tensor(text, device="cuda")[
            index % STAGGER + torch.arange(STEPS, device="cuda")[:, None]
        ]

    def steer(self) -> None:
        for logits, wanted in zip(self.logits, self.wanted, strict=True):
            logits.scatter_(1, wanted[:, None], logits.amax(1, keepdim=True) + 16)

    def batch(self, **options: Any) -> ts.DeviceBatch:
        buffers = self.tokens, self.positions, self.statuses, self.next
        return ts.DeviceBatch(self.device, *buffers, width=self.vocab.width, **options)

    def sampler(self, settings: dict[str, Any]) -> float:
        batch = self.batch()

        def reset() -> None:
            prompt = self.text * 3
            for row in range(self.rows):
                batch.set_row(row, None, ts.Sampler(seed=row, **settings), prompt[:1000])

        return replay_time(lambda step: batch.step(self.logits[step]), reset)

    def resident(self, settings: dict[str, Any], **options: Any) -> float:
        batch = self.batch(vocab=self.vocab, resident_only=True, **options)

        def reset() -> None:
            for row in range(self.rows):
                lag = STAGGER - row % STAGGER
                sampler = ts.Sampler(seed=row, **settings)
                batch.set_row(row, self.grammar, sampler, prompt_length=lag, prefilled=0)
                self.tokens[row, lag : lag + STAGGER] = self.tokens.new_tensor(self.text[:STAGGER])
            for _ in range(STAGGER):
                batch.accept()

        figure = replay_time(lambda step: batch.step(self.logits[step]), reset)
        assert torch.equal(self.tokens[:, STAGGER : STAGGER + STEPS].long(), self.wanted.T)
        return figure

    def cpu_masks(self, settings: dict[str, Any]) -> float:
        """The usual way: read the tokens back, fill the masks on the CPU, and copy them over."""
        batch, threads = self.batch(), ts.Batch(threads=1 if self.rows == 1 else 8)
        masks = torch.zeros(self.rows, ts.mask_words(self.vocab.width), dtype=torch.int32)
        masks, on_device = masks.pin_memory(), masks.cuda()
        filled = masks.numpy()
        times = []
        for _ in range(3):
            matchers = [ts.Matcher(self.grammar) for _ in range(self.rows)]
            for row, matcher in enumerate(matchers):
                batch.set_row(row, None, ts.Sampler(seed=row, **settings))
                for token in self.text[: row % STAGGER]:
                    matcher.accept(token)
            torch.cuda.synchronize()
            start = time.perf_counter()
            for logits in self.logits:
                threads.fill(filled, matchers)
                batch.step(logits, on_device.copy_(masks, non_blocking=True))
                threads.accept(self.next.cpu().numpy()[:, None], matchers)
            times.append((time.perf_counter() - start) * 1e6 / STEPS)
        return min(times)

    def pytorch(self, step: int) -> torch.Tensor:
        """Top-p by a sort, and a draw by exponential noise, as vLLM's own sampler does them."""
        ordered, order = (self.logits[step].float() / USUAL["temperature"]).sort(dim=-1)
        dropped = ordered.softmax(-1).cumsum(-1) <= 1 - USUAL["top_p"]
        chances = ordered.masked_fill(dropped, -torch.inf).softmax(-1)
        choice = (chances / torch.empty_like(chances).exponential_()).argmax(-1, keepdim=True)
        return order.gather(1, choice)

    def flashinfer(self, step: int) -> object:
        chances = (self.logits[step].float() / USUAL["temperature"]).softmax(-1)
        sampling = importlib.import_module("flashinfer.sampling")
        return sampling.top_p_sampling_from_probs(chances, USUAL["top_p"])

    def run(self) -> dict[str, float]:
        figures = {"one read (amax)": replay_time(lambda step: self.logits[step].amax())}
        figures |= {name: self.sampler(settings) for name, settings in SETTINGS.items()}
        figures["PyTorch, top-p 0.95"] = replay_time(self.pytorch)
        if importlib.util.find_spec("flashinfer"):
            figures["FlashInfer, top-p 0.95"] = replay_time(self.flashinfer)
        self.steer()
        for name in list(SETTINGS)[:4]:
            figures[f"schema, {name}"] = self.resident(SETTINGS[name])
        figures["schema, top-p, no mask cache"] = self.resident(USUAL, mask_cache_bytes=0)
        figures["schema, top-p, CPU masks"] = self.cpu_masks(USUAL)
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", type=Path, help="a tokenizer.json; synthetic by default")
    parser.add_argument("--logits", type=Path, help="from record_logits.py; synthetic by default")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32, 256])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    args = parser.parse_args()
    vocab = workload.synthetic_vocab()
    if args.tokenizer:
        vocab = ts.Vocab.from_file(args.tokenizer, eos_ids=[0])
    text = workload.tokenize(vocab, workload.TEXT)
    pool = torch.from_numpy(np.ascontiguousarray(workload.logit_rows(args.logits, vocab.width)))
    columns = {}
    for dtype in args.dtypes:
        for rows in args.batches:
            print(f"Timing {dtype} at batch {rows}", flush=True)
            bench = Bench(vocab, text, pool.to("cuda", getattr(torch, dtype)), rows)
            columns[f"{dtype} {rows}"] = bench.run()
            del bench
            torch.cuda.empty_cache()
    print(f"\n{torch.cuda.get_device_name()}, {vocab.width:,} logits, microseconds a step")
    print(" " * 30 + "".join(f"{name:>14}" for name in columns))
    for name in next(iter(columns.values())):
        print(f"{name:30}" + "".join(f"{column[name]:14.1f}" for column in columns.values()))


if __name__ == "__main__":
    main()
