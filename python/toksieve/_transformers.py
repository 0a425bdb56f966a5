"""Reads the vocabulary of a live transformers or tokenizers object, without importing either."""

from typing import Any

from toksieve._errors import TokenizerError
from toksieve._native import Vocab


def _eos_ids(*holders: object) -> list[int]:
    """Every EOS id that these tokenizers and configs name, each once."""
    ids: list[int] = []
    for holder in holders:
        named = getattr(holder, "eos_token_id", None)
        ids += [named] if isinstance(named, int) else named or []
    return list(dict.fromkeys(ids))


def from_transformers(tokenizer: Any, model: Any = None, **options: Any) -> Vocab:
    """The body of `Vocab.from_transformers`."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not hasattr(backend, "to_str"):
        raise TokenizerError(
            f"{type(tokenizer).__name__} is not backed by the tokenizers library: "
            "load its fast version, or give its pieces to Vocab"
        )
    if options.get("eos_ids") is None:
        options["eos_ids"] = _eos_ids(tokenizer, getattr(model, "generation_config", None))
    if options.get("width") is None and model is not None:
        options["width"] = model.config.get_text_config().vocab_size
    return Vocab.from_bytes(backend.to_str(), **options)
