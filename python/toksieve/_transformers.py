"""Reads the vocabulary of a live transformers or tokenizers object, without importing either."""

from typing import Any

from toksieve._errors import TokenizerError
from toksieve._native import Vocab


def eos_ids_of(*holders: object) -> list[int]:
    """Every EOS id that these tokenizers and configs name, each once."""
    ids: list[int] = []
    for holder in holders:
        named = getattr(holder, "eos_token_id", None)
        ids += [named] if isinstance(named, int) else named or []
    return list(dict.fromkeys(ids))


def _backend_of(tokenizer: Any) -> Any:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not hasattr(backend, "to_str"):
        raise TokenizerError(
            f"{type(tokenizer).__name__} is not backed by the tokenizers library: "
            "load its fast version, or give its pieces to Vocab"
        )
    return backend


def from_transformers(tokenizer: Any, model: Any = None, **options: Any) -> Vocab:
    """The body of `Vocab.from_transformers`."""
    backend = _backend_of(tokenizer)
    if options.get("eos_ids") is None:
        options["eos_ids"] = eos_ids_of(tokenizer, getattr(model, "generation_config", None))
    if options.get("width") is None and model is not None:
        options["width"] = model.config.get_text_config().vocab_size
    return Vocab.from_bytes(backend.to_str(), **options)


def matching_vocab(tokenizer: Any, width: int, model_eos_ids: list[int], **options: Any) -> Vocab:
    """The vocabulary for a model with `width` logits, unless the tokenizer is plainly another's."""
    _backend_of(tokenizer)
    eos_ids = list(dict.fromkeys([*eos_ids_of(tokenizer), *model_eos_ids]))
    mismatch = "the tokenizer does not match the model"
    added = tokenizer.get_added_vocab().values()
    if model_eos_ids and not set(model_eos_ids) & {*added, *tokenizer.all_special_ids}:
        raise TokenizerError(
            f"{mismatch}: the model ends at {model_eos_ids}, and the tokenizer has no special "
            "token there"
        )
    # Models pad their logits by a few percent, and tokenizers gain a few tokens later on.
    count = len(tokenizer.get_vocab())
    if count - len(added) > width or count < 0.9 * width or max(eos_ids, default=0) >= width:
        raise TokenizerError(f"{mismatch}: it has {count} tokens, for {width} logits")
    return from_transformers(tokenizer, eos_ids=eos_ids, width=width, **options)


def server_vocab(tokenizer: Any, width: int, model_eos_ids: list[int]) -> Vocab:
    """Servers decode a reply after its prompt, so its first token keeps its space."""
    return matching_vocab(tokenizer, width, model_eos_ids, leading_space="keep")
