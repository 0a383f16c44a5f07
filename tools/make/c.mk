# The C interface.
.PHONY: c fuzzer fuzz

C_LIBRARY = build/c/libbitmill.$(if $(filter Darwin,$(shell uname)),dylib,so)
c: .venv/built .venv/dev
	$(call cmake,c,$(C_OPTIONS),all classes)
	$(BIN)/pytest $(SHARED_OUT) $(EXTENT) tests/c --library $(C_LIBRARY) $(ARGS)

fuzzer: .venv/tools
	$(call cmake,fuzzer,$(call with_clang,$(MEMORY_CHECKS) -fsanitize=fuzzer-no-link),fuzz)

# For each of several small images.
FUZZ_SECONDS ?= 10
fuzz: .venv/built .venv/dev fuzzer
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(BIN)/pytest $(SHARED_OUT) tests/native/test_libfuzzer.py $(ARGS)
