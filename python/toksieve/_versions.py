"""Refuses an engine whose plug-in points are not those that its adapter was written for."""

import re
from importlib.metadata import version

from toksieve._errors import BackendError


def _release(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:3]]


def require(package: str, oldest: str) -> None:
    """Call this before importing the engine: an old one lacks the modules that an adapter needs."""
    installed = version(package)
    if _release(installed) < _release(oldest):
        raise BackendError(f"toksieve needs {package} {oldest} or later, not {installed}")
