"""WGSL lets a compiler regroup float operations, and on a Mac it is told to. So the shaders' float
arithmetic is rewritten as C++, compiled with fast math, and compared with the CPU's."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHADER = (ROOT / "src/gpu/webgpu/shaders/recipe.wgsl").read_text().partition("fn octaves")[0]
TO_CPP = [
    (r"//.*", ""),
    (r"struct [^}]+}", lambda found: found[0].replace(",", ";") + ";"),
    (r"(\w+): (\w+)", r"\2 \1"),
    (r"\bfn ", "static auto "),
    (r"\b(let|var) ", "auto "),
    (r"\bif (.+) {", r"if (\1) {"),
    (r"\b\d+\.\d+\b", r"\g<0>f"),
    (r"\b[A-Z][A-Z_]+\b", r"TKS_\g<0>"),
]


@pytest.fixture(params=["g++", "clang++"])
def differences(request, require, tmp_path):
    compiler = shutil.which(request.param)
    require(compiler, f"{request.param} is missing")
    command = [compiler, "-std=c++17", "-O2", f"-I{ROOT / 'src'}", f"-I{tmp_path}"]
    command += [f"-I{ROOT / 'include'}", ROOT / "tests/webgpu/fast_math.cpp"]

    def run(*arguments):
        return subprocess.check_output(arguments, cwd=tmp_path, text=True)

    def differences_of(shader):
        for pattern, replacement in TO_CPP:
            shader = re.sub(pattern, replacement, shader)
        (tmp_path / "recipe_wgsl.h").write_text(shader)
        run(*command, "-ffast-math", "-c", "-o", "shaders.o")
        run(*command, "shaders.o", "-o", "compare")
        return run("./compare")

    return differences_of


def test_the_shaders_arithmetic_is_exact_under_fast_math(differences):
    assert differences(SHADER) == ""


def test_halving_by_a_product_would_not_be(differences):
    assert "result 0" in differences(
        re.sub(r"half_logit\((top|key)\)", r"key_logit(\1) * 0.5", SHADER)
    )
