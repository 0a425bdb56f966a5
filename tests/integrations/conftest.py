"""What `make test-integrations` has prepared for llama.cpp."""

from pathlib import Path

import pytest
from engine_cases import ROOT

import toksieve as ts


@pytest.fixture(scope="session")
def gguf_model():
    return ROOT / "build/engines/model.gguf"


@pytest.fixture(scope="session")
def llama_programs():
    """Their folder, in the CMake build that the package was imported from."""
    return Path(ts.__file__).parents[2] / "integrations/llama.cpp"
