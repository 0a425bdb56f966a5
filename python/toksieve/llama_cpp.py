"""llama-cpp-python: a logits processor, with a way for errors to get past the engine's callback."""

from toksieve._versions import require

require("llama-cpp-python", "0.3.16")

from typing import Any, Self

import llama_cpp
import numpy as np
import numpy.typing as npt

from toksieve._errors import ArgumentError, NoChoiceError, TokenizerError
from toksieve._follower import Follower
from toksieve._native import Grammar, Vocab, apply_mask

__all__ = ["LogitsProcessor", "load_vocab"]

_Scores = npt.NDArray[np.float32]


def _ends_at(llm: Any, tokens: range | tuple[int, ...]) -> list[int]:
    """Those of these tokens at which llama.cpp stops."""
    vocab = llama_cpp.llama_model_get_vocab(llm.model)
    return [token for token in tokens if llama_cpp.llama_vocab_is_eog(vocab, token)]


def load_vocab(llm: Any) -> Vocab:
    """The vocabulary of a `llama_cpp.Llama`, from its file."""
    eos_ids = _ends_at(llm, range(llm.n_vocab()))
    return Vocab.from_file(llm.model_path, eos_ids=eos_ids, leading_space="keep")


class LogitsProcessor:
    """Keeps each reply inside a grammar. With `max_tokens`, it ends within that many, EOS included.

    The engine swallows a processor's exceptions and carries on without it. So this one ends the
    reply instead, and raises at the end of the `with` block that should surround the request.
    """

    def __init__(self, llm: Any, grammar: Grammar, *, max_tokens: int | None = None) -> None:
        vocab = grammar.vocab
        if vocab.width != llm.n_vocab() or tuple(_ends_at(llm, vocab.eos_ids)) != vocab.eos_ids:
            raise TokenizerError("the grammar is for another model: use load_vocab(llm)")
        if llm.draft_model is not None:
            raise ArgumentError("with a draft_model, the engine hides which token a row is for")
        self._llm, self._follower = llm, Follower([grammar], max_tokens)
        self._error: BaseException | None = None
        self._was_called = False

    def __enter__(self) -> Self:
        self._follower.reset()
        self._error, self._was_called = None, False
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        error, self._error = self._error, None
        if error:
            raise error
        if not kind and not self._was_called:
            raise ArgumentError(
                "the engine never called the processor: pass it in logits_processor, without "
                "logit_bias, and read a stream inside the with block"
            )

    def __call__(self, input_ids: npt.NDArray[np.intc], scores: _Scores) -> _Scores:
        self._was_called = True
        if not self._error:
            try:
                return self._masked(input_ids, scores)
            except BaseException as error:  # Ctrl-C too would otherwise lift the mask
                self._error = error
        ending = np.full(len(scores), -np.inf, np.float32)
        ending[self._follower.vocab.eos_ids[0]] = 0
        return ending

    def _masked(self, input_ids: npt.NDArray[np.intc], scores: _Scores) -> _Scores:
        # The engine makes a sampler for each request.
        masks, _ = self._follower.masks(input_ids[None], len(scores), call=self._llm._sampler)
        result = np.array(scores, np.float32)  # the engine's are 12 bytes apart
        apply_mask(result, masks[0])
        if not result.max() > -np.inf:
            raise NoChoiceError("each token that the grammar allows is banned or NaN")
        return result
