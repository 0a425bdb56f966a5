# Fuzzing, with libFuzzer.

FUZZED := $(SANITIZED) -DTKS_TESTS=OFF -DTKS_EXAMPLES=OFF -DCMAKE_C_COMPILER=clang \
	-DTKS_SANITIZE=address,undefined,fuzzer-no-link

.PHONY: fuzz
FUZZ_SECONDS ?= 600
FUZZERS ?= json_schema regex gbnf lark structural_tag tokenizer
fuzz: $(VENV)/.test ## Run each fuzzer for FUZZ_SECONDS, under ASan and UBSan (needs clang)
	$(call build,test,$(EVERYTHING))
	PYTHONPATH=build/test/python $(BIN)/python tests/fuzz/seeds.py build/corpus
	$(call build,fuzz,$(FUZZED))
	for name in $(FUZZERS); do build/fuzz/tests/fuzz/fuzz_$$name build/corpus/$$name -verbosity=0 \
		-dict=build/corpus/$$name.dict -max_len=2000 -timeout=20 -max_total_time=$(FUZZ_SECONDS) \
		-print_final_stats=1 -artifact_prefix=build/fuzz/ || exit; done
