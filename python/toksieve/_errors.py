"""The exceptions. An argument of the wrong Python type raises a plain TypeError instead."""


class Error(Exception):
    """The base of every toksieve exception."""

    status: str = "argument"
    """The C library's name for the kind of fault, such as "syntax" or "dead_end"."""
    line: int | None = None
    """From 1, if the fault has a place in a source text."""
    column: int | None = None
    """From 1, in code points."""
    offset: int | None = None
    """From 0, in bytes."""
    pointer: str = ""
    """The JSON Pointer of the fault in a JSON source."""


class ArgumentError(Error, ValueError):
    """A value, size or array that the call cannot take."""


class GrammarError(Error, ValueError):
    """A grammar is malformed, unsupported, unsatisfiable or past a limit: see `status`."""

    status = "syntax"


class TokenizerError(Error, ValueError):
    """A tokenizer is broken or of an unknown kind."""

    status = "tokenizer"


class FileError(Error, OSError):
    """A file could not be read."""

    status = "io"


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""

    status = "memory"


class LimitError(Error):
    """A named limit was passed."""

    status = "limit"


class RefusedError(Error):
    """A text is outside the grammar."""

    status = "refused"


class DeadEndError(Error):
    """No token of this vocabulary continues the text."""

    status = "dead_end"


class NoChoiceError(Error):
    """Every logit of a row is masked, NaN or -inf."""

    status = "no_choice"


class BackendError(Error):
    """A back end is missing, or its device failed."""

    status = "backend"


class BudgetError(Error):
    """`max_tokens` is too small to finish a text."""

    status = "budget"


class BusyError(Error, RuntimeError):
    """Two threads used one matcher or sampler at the same moment."""

    status = "busy"


_CLASS_OF_STATUS = {kind.status: kind for kind in Error.__subclasses__()}

# Tracebacks and pickles then name them as they are imported.
for _kind in (Error, *_CLASS_OF_STATUS.values()):
    _kind.__module__ = "toksieve"


def from_library(
    status: str, message: str, line: int, column: int, offset: int, pointer: str, compiling: bool
) -> Error:
    """The exception for the fields of a tks_error."""
    is_grammar = compiling and status != OutOfMemoryError.status
    error = (GrammarError if is_grammar else _CLASS_OF_STATUS.get(status, Error))(message)
    error.status, error.pointer = status, pointer
    if line:
        error.line, error.column = line, column
    if line or status == RefusedError.status:
        error.offset = offset
    return error
