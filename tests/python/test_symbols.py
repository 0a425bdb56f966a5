"""The built libraries define no name outside tks_, and hold no writable global."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import pytest

from toksieve import _native

HEADERS = Path(__file__).parents[2] / "include/toksieve"
ON_MAC = sys.platform == "darwin"
SHARED = "libtoksieve.dylib" if ON_MAC else "libtoksieve.so"


@pytest.fixture(scope="module")
def built(build_folder):
    cache = (build_folder / "CMakeCache.txt").read_text()
    if re.search(r"^(TKS_SANITIZE:STRING=.|CMAKE_C_FLAGS:.*--coverage)", cache, re.MULTILINE):
        pytest.skip("sanitizers and counters add symbols and globals of their own")
    return build_folder


def output(*command):
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def defined_symbols(path, dynamic):
    flags = ["-gU"] if ON_MAC else ["-D" if dynamic else "-g", "--defined-only"]
    names = re.findall(r"^[0-9a-f]+ \w (\S+)$", output("nm", *flags, path), re.MULTILINE)
    return {name.removeprefix("_") if ON_MAC else name for name in names}


def declared_in(header):
    return set(re.findall(r"^TKS_API [^(;]*?(\w+)\(", header.read_text(), re.MULTILINE))


def test_the_shared_library_exports_the_headers_functions_and_no_more(built):
    exported = defined_symbols(built / SHARED, dynamic=True)
    has_webgpu = "TKS_HAS_WEBGPU:INTERNAL=ON" in (built / "CMakeCache.txt").read_text()
    headers = [path for path in HEADERS.glob("*.h") if has_webgpu or path.name != "webgpu.h"]
    assert exported == set().union(*map(declared_in, headers))
    assert {name for name in exported if not name.startswith("tks_")} == set()


def test_the_shared_library_loads_alone(built):
    version = ctypes.CDLL(built / SHARED).tks_version
    version.restype = ctypes.c_char_p
    assert version().decode() == _native.__version__


def test_the_static_library_defines_only_tks_names(built):
    names = defined_symbols(built / "libtoksieve.a", dynamic=False)
    assert "tks_version" in names
    assert {name for name in names if not name.startswith("tks_")} == set()


def test_the_extension_exports_only_its_entry_point(built):
    assert defined_symbols(_native.__file__, dynamic=True) == {"PyInit__native"}


def test_the_library_has_no_writable_global(built):
    if ON_MAC:
        table = output("nm", "-m", built / "libtoksieve.a")
        writable = r"\(__DATA,__(?:data|bss|common|thread_\w+)\).* (_\S+)$"
    else:
        table = output("nm", "--format=sysv", built / "libtoksieve.a")
        # Constant tables of pointers sit in .data.rel.ro, which only the loader writes.
        writable = r"^(\S+) *\|.*\|(?:\.t?data(?!\.rel\.ro)|\.t?bss|\*COM\*)\S*$"
    assert "tks_version" in table
    # A CUDA build lists the memory that it cannot free yet, which outlives every device.
    expected = ["postponed"] if "[driver.c.o]" in table else []
    assert re.findall(writable, table, re.MULTILINE) == expected
