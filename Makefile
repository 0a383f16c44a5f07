# Needs Python 3.11 or later, make and a C++20 compiler. Everything else goes into .venv.
PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find native -name '*.h' -o -name '*.cpp')

.PHONY: demo test lint format bench clean

demo: .venv/built
	$(BIN)/python examples/demo.py $(FILE)

test: .venv/built .venv/dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(if $(CI),,-m "not slow") $(ARGS)

lint: .venv/built .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: .venv/dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(NATIVE)

bench: .venv/built .venv/dev
	$(BIN)/python -m bench $(ARGS)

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
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pip install --quiet --no-build-isolation \
		--config-settings build-dir=build/native --editable .
	@touch $@
