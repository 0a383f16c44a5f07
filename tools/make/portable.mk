# Finds what assumes POSIX or a default encoding, without running anything.
.PHONY: portable

portable: .venv/built .venv/dev
	$(BIN)/mypy --platform win32 --cache-dir build/mypy-win32
	$(BIN)/ruff check --preview --select PLW1514 src
