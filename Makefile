# The everyday commands. Each installs what it needs first; CMake does the building.

PYTHON ?= python3
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

VENV := .venv
DEMO_VENV := .venv-demo
BENCH_VENV := .venv-bench
BIN := $(CURDIR)/$(VENV)/bin

C_FOLDERS := $(wildcard include src cli examples bench tests python integrations js)
C_FILES = $(shell find $(C_FOLDERS) -type f \( -name '*.[ch]' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh' \))
# Some need the headers of llama.cpp or CUDA, and those are left out where that is missing.
# Those of js/ are for `make lint-js`.
C_UNITS = $(filter-out js/% $(if $(wildcard build/test/tests/cuda),,src/gpu/cuda/driver.c tests/cuda/%) \
	$(if $(wildcard build/engines/llama.cpp),,integrations/% tests/integrations/%), \
	$(filter %.c,$(C_FILES)))
PACKAGE_FILES = pyproject.toml CMakeLists.txt \
	$(shell find $(wildcard cmake include src cli python integrations) -type f ! -name '*.pyc')

# Each is called with the name of a folder in build/, and `build` with CMake's flags too.
build = $(BIN)/cmake -S . -B build/$(1) -G Ninja --log-level=WARNING \
	-DCMAKE_MAKE_PROGRAM=$(BIN)/ninja -DPython_EXECUTABLE=$(BIN)/python $(2) $(CMAKE_FLAGS) \
	&& $(BIN)/cmake --build build/$(1) -j $(JOBS)
ctest = $(BIN)/ctest --test-dir build/$(1) -j $(JOBS) --output-on-failure --no-tests=error
only = -R '^($(subst $() ,|,$(1)))$$'
pytest = PYTHONPATH=$(CURDIR)/build/$(1)/python $(BIN)/python -m pytest -q $(PYTEST_FLAGS)
SPREAD = -n $(JOBS) --maxprocesses 8 --dist loadfile
# The tests of `toksieve run` take its hook from the wheel.
EVERYTHING := -DTKS_TESTS=ON -DTKS_PYTHON=ON -DTKS_LLAMA=OFF -DTKS_LLAMA_HOOK=OFF
# pip would build the CUDA kernels, which takes minutes of CPU. TKS_CUDA=ON still asks for them.
WITHOUT_CUDA := TKS_CUDA=$(or $(TKS_CUDA),OFF)
SANITIZED := -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 -DTKS_TESTS=ON
ASAN := $(SANITIZED) -DTKS_PYTHON=ON -DTKS_SANITIZE=address,undefined
ARM_CC := aarch64-linux-gnu-gcc -std=gnu11 -O3 -ffp-contract=off -Wall -Wextra -Wconversion \
	-Werror $(addprefix -I$(CURDIR)/,include src tests/bare)

.PHONY: help build build-tests demo test test-wheel sanitize sanitize-python sanitize-threads lint format clean

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: $(VENV)/.build ## Build the libraries, the command and the examples in build/release
	$(call build,release,-DTKS_TESTS=OFF)

# The values reach the demo unexpanded, through the environment, so any prompt is safe.
MODEL :=
PROMPT :=
SCHEMA :=
unexport MODEL PROMPT SCHEMA
demo: export DEMO_MODEL := $(value MODEL)
demo: export DEMO_PROMPT := $(value PROMPT)
demo: export DEMO_SCHEMA := $(value SCHEMA)
demo: $(DEMO_VENV)/.toksieve ## Have a small model write JSON (MODEL=name PROMPT=text SCHEMA=file)
	@$(DEMO_VENV)/bin/python demo/extract.py $${DEMO_MODEL:+"--model=$$DEMO_MODEL"} \
		$${DEMO_PROMPT:+"--prompt=$$DEMO_PROMPT"} $${DEMO_SCHEMA:+"--schema=$$DEMO_SCHEMA"}

build-tests: $(VENV)/.test ## Build the tests and the Python package in build/test
	$(call build,test,$(EVERYTHING))

test: build-tests ## Run the C and Python tests
	$(call ctest,test)
	$(call pytest,test) $(SPREAD)

test-wheel: $(VENV)/.test ## Build the wheel in dist, install it in build/wheel and run it
	rm -rf dist build/wheel build/wheel-cmake
	$(WITHOUT_CUDA) PATH="$(BIN):$$PATH" $(BIN)/pip wheel --quiet --no-build-isolation --wheel-dir dist \
		-Cbuild-dir=build/wheel-cmake .
	$(BIN)/pip install --quiet --target build/wheel dist/*-cp311-abi3-*.whl
	build/wheel/bin/toksieve --version
	PYTHONPATH=build/wheel $(BIN)/python -m pytest -q tests/python/test_package.py

.PHONY: test-arm
test-arm: ## Cross-build the sampler for 64-bit Arm, and test its kernels under QEMU (Linux)
	@sh scripts/setup.sh arm build/arm
	mkdir -p build/arm
	cd build/arm && $(ARM_CC) -c $(abspath $(wildcard src/base/*.c src/sample/*.c)) \
		$(abspath src/gpu/webgpu/absent.c)
	for test in recipe search backends; do \
		$(ARM_CC) tests/c/test_sample_$$test.c build/arm/*.o -static -lm -o build/arm/$$test \
			&& qemu-aarch64 build/arm/$$test || exit; \
	done

# WebGPU's conformance suite spends its time in the driver, and its other tests cover our host code.
sanitize: $(VENV)/.test ## Run the C tests under ASan and UBSan
	$(call build,asan,$(ASAN))
	$(call ctest,asan) -E '^webgpu_test_device'

# Python itself is not built with ASan, so the runtime is preloaded, and its leaks are not ours.
sanitize-python: $(VENV)/.test ## Run the Python tests under ASan and UBSan (Linux, gcc)
	$(call build,asan,$(ASAN))
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6" ASAN_OPTIONS=detect_leaks=0 \
		PYTHONMALLOC=malloc $(call pytest,asan) --capture=sys

THREADED := test_cache test_decode_calls test_decode_threads test_sample_changing_row soak
sanitize-threads: $(VENV)/.test ## Run the C tests whose threads share objects under TSan
	$(call build,tsan,$(SANITIZED) -DTKS_SANITIZE=thread) --target $(THREADED)
	$(call ctest,tsan) $(call only,$(THREADED))

lint: $(VENV)/.lint lint-hook ## Check with clang-format, clang-tidy, ruff and mypy
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(call build,test,$(EVERYTHING))
	@echo $(C_UNITS) | xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy -p build/test --quiet \
		--extra-arg=-I$(CURDIR)/tests/c --extra-arg=-I$(CURDIR)/integrations/llama.cpp \
		--extra-arg=-idirafter$(CURDIR)/build/engines/llama.cpp/include \
		--extra-arg=-fno-caret-diagnostics --extra-arg=-Wno-ignored-optimization-argument
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	PYTHONPATH=build/test/python $(BIN)/python -m mypy.stubtest toksieve._native

# As one unit, so that the standard library's headers are read once. GCC 12's use what they deprecate.
.PHONY: lint-hook
HOOK := integrations/llama.cpp/server
lint-hook: $(VENV)/.lint
	@mkdir -p build
	@printf '#include "%s"\n' $(abspath $(filter $(HOOK)/%.cpp,$(C_FILES))) >build/hook.cpp
	$(BIN)/clang-tidy --quiet --header-filter=$(HOOK) build/hook.cpp -- -std=c++17 \
		-Wall -Wextra -Wconversion -Wno-deprecated-declarations \
		-Iinclude -I$(HOOK) -I$(HOOK)/.. -I$(HOOK)/preload

format: $(VENV)/.lint ## Format the C and Python code
	@$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/ruff check --quiet --select I --fix .
	$(BIN)/ruff format .

clean: ## Remove the builds and the virtual environments
	rm -rf build dist $(VENV) .venv-* .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(VENV)/.build $(VENV)/.test $(VENV)/.lint $(DEMO_VENV)/.demo: pyproject.toml scripts/setup.sh
	@PYTHON='$(PYTHON)' CC='$(CC)' sh scripts/setup.sh $(patsubst .%,%,$(@F)) $(@D)
	@touch $@

$(DEMO_VENV)/.toksieve: $(DEMO_VENV)/.demo $(PACKAGE_FILES)
	@echo "==> Building toksieve and installing it into $(DEMO_VENV)"
	@$(WITHOUT_CUDA) $(DEMO_VENV)/bin/pip install --quiet --disable-pip-version-check --force-reinstall .
	@touch $@

include $(sort $(wildcard make/*.mk))
