"""The examples of the Python manual run as they are printed."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["python.md", "matching.md", "decoding.md", "limits.md"])
def test_the_manuals_examples_run(name):
    page = (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert examples
    exec("".join(examples), {})
