# Tests of toksieve as others use it: installed, and inside real engines.

.PHONY: test-install test-integrations
test-install: test-wheel ## Install by CMake and by pip outside the checkout, and use each from C, Go or Python
	@sh scripts/setup.sh install $(VENV)
	$(call build,test,$(EVERYTHING))
	PATH="$(BIN):$$PATH" $(BIN)/python -m pytest -q $(PYTEST_FLAGS) tests/install

# PyPI's MLX would load the system's C++ library, which is too old for conda-forge's PyTorch.
ENGINES := $(CURDIR)/build/engines
test-integrations: $(VENV)/.test $(ENGINES)/model.gguf ## Test the adapters on real engines (needs micromamba)
	$(call build,test,$(EVERYTHING) -DTKS_LLAMA=ON -DLLAMA_ROOT=$(ENGINES)/llama.cpp)
	THREADS=1 LD_PRELOAD=$(ENGINES)/python/lib/libstdc++.so.6 PYTHONPATH=$(CURDIR)/build/test/python \
		$(ENGINES)/python/bin/python -m pytest -q $(PYTEST_FLAGS) tests/integrations

$(ENGINES)/model.gguf: scripts/setup-engines.sh integrations/llama.cpp/convert.py
	@sh scripts/setup-engines.sh $(ENGINES)
	$(ENGINES)/python/bin/python integrations/llama.cpp/convert.py HuggingFaceTB/SmolLM2-135M-Instruct $@
