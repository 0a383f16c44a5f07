# Needs Python 3.11 or later, make and a C++20 compiler. Everything else goes into .venv.
PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find examples include native tests/native -name '*.[ch]' -o -name '*.cpp')
CLANG ?= $(firstword $(shell command -v clang++-19) clang++)
SHARED_OUT := --numprocesses 2 --dist worksteal
EXTENT := $(if $(CI),,-m "not slow" --hypothesis-profile brief)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint format bench drivers sanitized lowest latest clean
.PHONY: integrations servers

demo: .venv/built
	$(BIN)/python examples/demo.py $(FILE)

test: .venv/built .venv/dev
	$(BIN)/pytest $(SHARED_OUT) $(EXTENT) $(ARGS)

lint: .venv/built .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: .venv/dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(NATIVE)

bench: .venv/built .venv/dev
	$(BIN)/python -m bench $(ARGS)

CHECKED := -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
FOR_ARM := -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
	-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS_RELEASE=-O2 \
	-DCMAKE_EXE_LINKER_FLAGS=-static -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64
OVER_SIMDE := -DBITMILL_SIMDE=ON -DCMAKE_CXX_FLAGS_RELEASE=-O1
MEMORY_CHECKS := -fsanitize=address,undefined -fno-sanitize-recover=all
THREAD_CHECKS := -fsanitize=thread -DBITMILL_THREAD_SANITIZER
with_clang = -DCMAKE_C_COMPILER=$(subst clang++,clang,$(CLANG)) -DCMAKE_CXX_COMPILER=$(CLANG) \
	$(foreach language,C CXX,"-DCMAKE_$(language)_FLAGS_RELEASE=-O1 -gline-tables-only $(1)")
# $(call cmake,FOLDER,OPTIONS,TARGETS)
cmake = cmake -G Ninja -B build/$(1) $(CHECKED) $(2) && cmake --build build/$(1) --target $(3)

# The driver on NEON under qemu, on AVX-512 over SIMDe, and on this CPU under ThreadSanitizer.
DRIVERS ?= arm simde threads
BUILD_arm = $(FOR_ARM)
BUILD_simde = $(OVER_SIMDE)
BUILD_threads = $(call with_clang,$(THREAD_CHECKS))
RUN_arm = qemu-aarch64 build/arm/bitmill-driver
RUN_simde = BITMILL_SIMD=avx512 build/simde/bitmill-driver
RUN_threads = build/threads/bitmill-driver
drivers: .venv/built .venv/dev $(DRIVERS:%=driver-%)
	$(BIN)/pytest $(SHARED_OUT) tests/test_driver.py \
		$(foreach name,$(DRIVERS),--driver "$(RUN_$(name))") $(ARGS)

driver-%: .venv/tools
	$(call cmake,$*,$(BUILD_$*),bitmill-driver primitives sharing)

# The tests under AddressSanitizer and UBSan. They have an environment of their own, which sees this
# build first and then the packages of .venv, but not its editable install.
SANITIZED := $(CURDIR)/build/sanitized
KERNEL_TESTS := corpus/test_inputs $(addprefix forest/test_,catboost predict shapes tables) \
	test_fuzz test_images test_promises $(addprefix tokenizer/test_,builders cases families \
	fast_paths grammars interface long_words offsets patterns pipelines training word_cache)
NOT_EXHAUSTIVE := not (real_text or extending or every_short_string or every_block_alignment or \
	popular_patterns or every_family_shares or lines_count_across or both_widths)
sanitized: .venv/dev
	CMAKE_ARGS='$(CHECKED) $(call with_clang,$(MEMORY_CHECKS))' $(BIN)/pip install --quiet \
		--no-build-isolation --no-deps --upgrade --target $(SANITIZED)/site \
		-C build-dir=$(SANITIZED)/native -C install.strip=false .
	$(BIN)/python -m venv --without-pip $(SANITIZED)
	cd $(SANITIZED)/lib/python3*/site-packages && \
		printf '%s\n' $(SANITIZED)/site $(CURDIR)/.venv/lib/python3*/site-packages > bitmill.pth
	LD_PRELOAD="$$($(CLANG) -print-file-name=libclang_rt.asan-$$(uname -m).so) libstdc++.so.6" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16 \
	$(SANITIZED)/bin/python -m pytest $(SHARED_OUT) --capture sys --hypothesis-profile brief \
		-m "not measures_memory" \
		$(or $(ARGS),$(KERNEL_TESTS:%=tests/%.py) -k "$(strip $(NOT_EXHAUSTIVE))")

# The tests with other versions of everything, each in an environment and a build of its own.
UV := build/uv/bin/uv
LOWEST_PYTHON ?= $(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)
NEWEST_PYTHON ?= $(shell $(UV) python list --only-installed cpython | awk 'NR == 1 { print $$2 }')
OWN_PYTEST = PATH="$(CURDIR)/build/$@/venv/bin:$$PATH" pytest $(SHARED_OUT) $(EXTENT)

# $(call environment,PYTHON)
define environment
$(UV) venv --clear --seed --python $(1) build/$@/venv
build/$@/venv/bin/python -m tools.requirements $@ > build/$@/requirements.txt
$(UV) pip install --python build/$@/venv --upgrade --compile-bytecode \
	--requirements build/$@/requirements.txt
$(UV) pip install --python build/$@/venv --no-deps --no-build-isolation --editable . \
	-C build-dir=build/$@/native -C cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O1
endef

lowest: $(UV)
	$(call environment,$(LOWEST_PYTHON))
	$(OWN_PYTEST) -p lowest $(ARGS)

# Ray is not installed here. transformers holds tokenizers back, so its newest release comes last.
latest: $(UV)
	$(call environment,$(NEWEST_PYTHON))
	$(OWN_PYTEST) --ignore tests/corpus/test_runs.py $(ARGS)
	$(UV) pip install --python build/$@/venv --upgrade tokenizers
	$(OWN_PYTEST) -m slow tests/tokenizer/test_newest_tokenizers.py

# The tests that need heavy packages. Each folder lists its own, and has an environment under build/.
integrations servers: %: build/%/installed .venv/built
	$(BIN)/pip wheel --quiet --no-deps --no-build-isolation -C build-dir=build/native \
		--wheel-dir build/$@ .
	build/$@/venv/bin/pip install --quiet --no-deps --force-reinstall build/$@/bitmill-*.whl
	build/$@/venv/bin/python -m pytest tests/$@ $(ARGS)

# Those in no-deps.txt are installed without their dependencies, most of which need a GPU.
build/%/installed: tests/%/requirements.txt pyproject.toml
	$(PYTHON) -m venv build/$*/venv
	$(PYTHON) -m tools.requirements runtime > build/$*/runtime.txt
	build/$*/venv/bin/pip install --quiet --no-compile -r build/$*/runtime.txt -r $<
	$(foreach list,$(wildcard tests/$*/no-deps.txt),\
		build/$*/venv/bin/pip install --quiet --no-compile --no-deps -r $(list))
	@touch $@

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet uv

include $(wildcard tools/make/*.mk)

clean:
	rm -rf .venv build dist

.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --group build
	@touch $@

.venv/dev: .venv/tools
	$(BIN)/pip install --quiet --group dev
	@touch $@

# Editable, and without isolation, so that only what has changed is compiled again.
.venv/built: .venv/tools CMakeLists.txt $(NATIVE)
	@echo "Compiling bitmill's kernels. The first time, that takes a minute or two."
	@$(BIN)/pip install --quiet --no-build-isolation \
		--config-settings build-dir=build/native --editable .
	@touch $@
