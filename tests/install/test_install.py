"""Each way to install toksieve, used from outside the checkout. Run by `make test-install`."""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic-errors", "-Werror"]
EOS = "256"
QUICK = ROOT / "tests/install/quick.cmake"


def run(*command, cwd=None, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True)


def snippets(page, language):
    source = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", source, re.MULTILINE | re.DOTALL)


def assert_colours(output):
    colours = json.loads(output)
    assert 2 <= len(colours) <= 5
    assert all(colour in ("red", "green", {"grey": 0.5}) for colour in colours)


def assert_has_llama_hook(command):
    """Only the hook, once it is loaded, can give this reason."""
    if sys.platform == "linux":
        assert b"libllama" in subprocess.run([command, "run", "true"], capture_output=True).stderr


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tokenizer(tmp_path_factory):
    """A tiktoken file with a token for each byte."""
    path = tmp_path_factory.mktemp("tokenizer") / "bytes.tiktoken"
    path.write_bytes(b"".join(base64.b64encode(bytes([i])) + b" %d\n" % i for i in range(256)))
    return path


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has since been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", ROOT / "build/test", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "second")


@pytest.fixture(scope="session")
def libraries(prefix):
    """The variables with which pkg-config and the loader find the installation."""
    folder = next(prefix.rglob("toksieve.pc")).parent
    return {"PKG_CONFIG_PATH": folder, "LD_LIBRARY_PATH": folder.parent}


def build_with_pkg_config(source, libraries, *flags):
    static = ["--static"] if "-static" in flags else []
    found = run("pkg-config", "--cflags", "--libs", *static, "toksieve", **libraries)
    run(*CC, "-std=c11", *STRICT, source, "-o", "program", *flags, *shlex.split(found))


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF")
def test_the_shared_library_is_versioned(prefix, libraries):
    version = run("pkg-config", "--modversion", "toksieve", **libraries).strip()
    assert version in run(prefix / "bin/toksieve", "--version")
    library = (libraries["LD_LIBRARY_PATH"] / "libtoksieve.so").resolve()
    assert library.name == f"libtoksieve.so.{version}"
    assert f"soname: [libtoksieve.so.{version.split('.')[0]}]" in run("readelf", "-d", library)


@pytest.mark.parametrize("language", [[*CC, "-xc", "-std=c11"], [*CXX, "-xc++", "-std=c++17"]])
@pytest.mark.parametrize("header", ["toksieve.h", "device.h", "cuda.h"])
def test_the_headers_compile_alone(prefix, language, header):
    Path("unit").write_text(f"#include <toksieve/{header}>\n")
    run(*language, *STRICT, "-fsyntax-only", f"-I{prefix}/include", "unit")


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_find_package(prefix, tokenizer, kind):
    [project] = snippets("docs/guides/c.md", "cmake")
    Path("CMakeLists.txt").write_text(project.replace("::shared", f"::{kind}"))
    shutil.copy(ROOT / "examples/generate.c", ".")
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert_colours(run("build/generate", tokenizer, EOS))


@pytest.mark.parametrize("flags", [[], ["-static"]] if sys.platform == "linux" else [[]])
def test_pkg_config(libraries, tokenizer, flags):
    build_with_pkg_config(ROOT / "examples/generate.c", libraries, *flags)
    assert_colours(run("./program", tokenizer, EOS, **libraries))


def test_the_c_manual_runs(libraries):
    [program] = snippets("docs/guides/c.md", "c")
    Path("manual.c").write_text(program)
    build_with_pkg_config("manual.c", libraries)
    assert run("./program", **libraries) in ("yes\n", "no\n")


def test_the_c_manuals_commands_install(tmp_path):
    [commands] = snippets("docs/guides/c.md", "sh")
    for entry in ROOT.iterdir():
        if entry.name != "build":
            Path(entry.name).symlink_to(entry)
    run("sh", "-ec", commands, HOME=tmp_path, CMAKE_TOOLCHAIN_FILE=QUICK, CMAKE_GENERATOR="Ninja")
    assert run(".local/bin/toksieve", "--version").startswith("toksieve")
    assert_has_llama_hook(".local/bin/toksieve")


# What the manual's C fragments take from the engine around them.
ENGINES_NAMES = {
    "docs/guides/decoding.md": """
        extern size_t n, width, stride; extern void *data; extern int32_t *tokens;
        extern tks_matcher **matchers; extern tks_sampler **samplers; extern tks_status *statuses;
        extern tks_batch *batch;
        int fail_all(const char *); void fail_request(size_t, const char *);""",
    "docs/guides/webgpu.md": """
        #include <toksieve/webgpu.h>
        extern WGPUInstance instance; extern WGPUDevice device; extern WGPUCommandEncoder encoder;
        extern WGPUBuffer tokens, positions, statuses, next_tokens, logit_buffer;
        extern uint32_t capacity, width, prompt_length; extern int32_t *prompt;
        extern tks_vocab *vocab; extern tks_grammar *regex; extern tks_sampler *sampler;
        void record_model(WGPUCommandEncoder);""",
}


@pytest.mark.parametrize("page", ENGINES_NAMES)
def test_the_c_fragments_compile(prefix, page):
    cache = (ROOT / "build/test/CMakeCache.txt").read_text()
    webgpu = re.search("^TKS_WEBGPU_INCLUDE_DIR:PATH=(.*)", cache, re.MULTILINE)[1]
    if "webgpu" in page and webgpu.endswith("NOTFOUND"):
        pytest.skip("webgpu.h is not installed")
    # Each fragment may hide a name of the engine's behind one of its own.
    bodies = [f"{{ {text} }}" for text in snippets(page, "c")]
    source = (
        f"#include <toksieve/toksieve.h>\n{ENGINES_NAMES[page]}\nint f(void) {{ tks_error error;"
    )
    Path("unit.c").write_text(f"{source}{''.join(bodies)} return 0; }}\n")
    run(*CC, "-std=c11", "-Werror", "-fsyntax-only", f"-I{prefix}/include", f"-I{webgpu}", "unit.c")


def test_go(libraries, tokenizer):
    folder = shutil.copytree(ROOT / "examples/go", "go")
    assert not run("gofmt", "-l", folder)
    # Go's cache would remember the flags of an earlier run's prefix.
    cache = Path("cache").resolve()
    assert_colours(run("go", "run", ".", tokenizer, EOS, cwd=folder, GOCACHE=cache, **libraries))


def wheel():
    [path] = (ROOT / "dist").glob("*-cp311-abi3-*.whl")
    return path


def sdist():
    folder = Path.cwd()
    program = "import sys, build_backend; build_backend.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", program, folder, cwd=ROOT, PYTHONPATH=ROOT / "scripts")
    return next(folder.glob("*.tar.gz"))


def repository():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"


def cuda_fault(python):
    program = """if True:
        import toksieve as ts
        try:
            ts.CudaDevice(1000)
        except ts.BackendError as error:
            print(error)"""
    return run(python, "-c", program)


@pytest.mark.parametrize("source", [wheel, sdist, repository])
def test_pip(tokenizer, source):
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    # The wheel is the optimized build. The others need only show that no file is missing.
    install = ["install", "--quiet", "--config-settings=cmake.build-type=Debug", source()]
    # The CUDA kernels are slow to compile, so only one build has them, and as PTX alone.
    cuda = {"TKS_CUDA": "" if source is sdist else "OFF", "TKS_CUDA_ARCHITECTURES": "none"}
    run(sys.executable, "-m", "pip", "--python", "venv/bin/python", *install, **cuda)
    program = f"""if True:
        import toksieve as ts
        vocab = ts.Vocab.from_file({str(tokenizer)!r}, eos_ids=[{EOS}])
        matcher = ts.Matcher(ts.Grammar.json_schema(vocab, {{"enum": [[1], [2]]}}))
        sampler, mask, text = ts.Sampler(), vocab.new_mask(), b""
        while matcher.fill(mask):
            token = sampler.sample(memoryview(bytes(4 * vocab.width)).cast("f"), mask)
            matcher.accept(token)
            text += vocab.piece(token)
        print(text.decode())"""
    assert json.loads(run("venv/bin/python", "-c", program)) in ([1], [2])
    assert run("venv/bin/toksieve", "--version").startswith("toksieve")
    assert_has_llama_hook("venv/bin/toksieve")
    if source is sdist and sys.platform == "linux":
        assert cuda_fault("venv/bin/python").startswith("CUDA: ")  # so it looked for a driver
    elif source is repository:
        assert "no CUDA back end, as TKS_CUDA was OFF" in cuda_fault("venv/bin/python")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("nvcc"), reason="needs nvcc")
def test_kernels_that_nvcc_rejects_fail_the_build_only_if_asked_for():
    configure = [
        "cmake",
        "-GNinja",
        "-S",
        ROOT,
        "-B.",
        f"--toolchain={QUICK}",
        "-DTKS_EXAMPLES=OFF",
    ]
    build = ["cmake", "--build", ".", "--target", "toksieve_cuda"]
    spoiled = {"NVCC_APPEND_FLAGS": "-Dtks_thread=1"}
    run(*configure, "-DTKS_CUDA=ON")
    with pytest.raises(subprocess.CalledProcessError):
        run(*build, **spoiled)
    run(*configure, "-DTKS_CUDA=auto")
    run(*build, **spoiled)
    Path("open.c").write_text("""#include <stdio.h>
        #include <toksieve/cuda.h>
        int main(void) {
            tks_device *device; tks_error error;
            if (tks_cuda_open(0, &device, &error)) puts(error.message);
        }""")
    parts = [*Path("src/gpu/cuda").rglob("*.o"), ROOT / "build/test/libtoksieve.a"]
    run(*CC, f"-I{ROOT}/include", "open.c", *parts, "-lm", "-ldl", "-pthread")
    assert "no CUDA kernels, as nvcc failed" in run("./a.out")


def test_the_wheel_has_types_adapters_and_extras():
    with zipfile.ZipFile(wheel()) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
        plugins = archive.read(next(name for name in names if name.endswith("/entry_points.txt")))
    assert b"[sglang.srt.plugins]\ntoksieve = toksieve.sglang:register" in plugins
    assert b"[vllm.general_plugins]\ntoksieve = toksieve._vllm_plugin:register" in plugins
    adapters = ["transformers", "llama_cpp", "mlx_lm", "vllm", "sglang"]
    files = ["py.typed", "_native.pyi", *(f"{adapter}.py" for adapter in adapters)]
    assert {f"toksieve/{file}" for file in files} <= set(names)
    extras = re.findall("^Provides-Extra: (.*)", metadata, re.MULTILINE)
    assert {"transformers", "llama-cpp", "mlx", "vllm", "sglang"} <= set(extras)
    assert all("extra ==" in line for line in re.findall("^Requires-Dist.*", metadata, re.M))


@pytest.mark.parametrize("page", ["docs/guides/engines.md", "docs/guides/migrating.md"])
def test_the_guides_run_on_the_wheel(page):
    program = "".join(snippets(page, "python"))
    assert program
    run(sys.executable, "-c", program, PYTHONPATH=ROOT / "build/wheel")
