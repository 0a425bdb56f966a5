"""Logits in, the next token out, always inside a grammar.

A `Vocab` is made once a model, a `Grammar` once a request, and a `Matcher` and a `Sampler` once a
sequence. Importing this package imports no framework.
"""

from toksieve._device import GrammarInfo, RowStatus
from toksieve._errors import (
    ArgumentError,
    BackendError,
    BudgetError,
    BusyError,
    DeadEndError,
    Error,
    FileError,
    GrammarError,
    LimitError,
    NoChoiceError,
    OutOfMemoryError,
    RefusedError,
    TokenizerError,
)
from toksieve._native import (
    Batch,
    BeamSearch,
    Compilation,
    Compiler,
    CudaDevice,
    DeviceBatch,
    DeviceBeams,
    Grammar,
    Matcher,
    Sampler,
    Vocab,
    __version__,
    additive_mask,
    apply_mask,
    backends,
    mask_words,
)
from toksieve._results import Beam, CompilerStats, RowResults, StepResults
from toksieve._tools import ToolTemplate, tool_grammar, tool_tag

__all__ = [
    "ArgumentError",
    "BackendError",
    "Batch",
    "Beam",
    "BeamSearch",
    "BudgetError",
    "BusyError",
    "Compilation",
    "Compiler",
    "CompilerStats",
    "CudaDevice",
    "DeadEndError",
    "DeviceBatch",
    "DeviceBeams",
    "Error",
    "FileError",
    "Grammar",
    "GrammarError",
    "GrammarInfo",
    "LimitError",
    "Matcher",
    "NoChoiceError",
    "OutOfMemoryError",
    "RefusedError",
    "RowResults",
    "RowStatus",
    "Sampler",
    "StepResults",
    "TokenizerError",
    "ToolTemplate",
    "Vocab",
    "__version__",
    "additive_mask",
    "apply_mask",
    "backends",
    "mask_words",
    "tool_grammar",
    "tool_tag",
]
