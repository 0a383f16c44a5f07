# Builds for other systems, and the checks of wheels: see docs/systems.md.
.PHONY: windows wine macos musl wheel workflows

LIBRARY_AND_DRIVER := bitmill_shared bitmill-driver
ZIG_PYTHON ?= $(CURDIR)/$(BIN)/python
with_zig = --toolchain cmake/toolchains/zig.cmake -DZIG_PYTHON=$(ZIG_PYTHON) -DZIG_TARGET=$(1) \
	"-DCMAKE_CXX_FLAGS_RELEASE=$(2) -g0 -fno-sanitize=all"
FOR_WINDOWS := --toolchain cmake/toolchains/windows.cmake -DCMAKE_CXX_FLAGS_RELEASE=-O1

windows: .venv/tools
	$(call cmake,$@,$(FOR_WINDOWS),$(LIBRARY_AND_DRIVER))

# It is never run, so it is not optimized.
macos: .venv/group-zig
	$(call cmake,$@,$(call with_zig,aarch64-macos.13.3,-O0),$(LIBRARY_AND_DRIVER))

musl: .venv/group-zig .venv/built .venv/dev
	$(call cmake,$@,$(call with_zig,$(shell uname -m)-linux-musl,-O1),bitmill-driver)
	$(BIN)/pytest $(SHARED_OUT) tests/test_driver.py --driver build/$@/bitmill-driver $(ARGS)

# Wine's server is started first, or each run of the driver would wait for one of its own.
wine: export WINEPREFIX := $(CURDIR)/build/wine
wine: export WINEDEBUG := -all
wine: windows .venv/built .venv/dev
	mkdir -p $(WINEPREFIX)
	trap 'wineserver --kill' EXIT; wineserver --persistent; wine wineboot > /dev/null 2>&1; \
	$(BIN)/pytest $(SHARED_OUT) tests/test_driver.py \
		--driver "wine build/windows/bitmill-driver.exe" $(ARGS)

# The wheel is packed from the build that .venv has. auditwheel fails unless a manylinux tag fits.
wheel: .venv/built .venv/group-wheels
	rm -rf build/wheel
	$(BIN)/pip wheel --quiet --no-deps --no-build-isolation -C build-dir=build/native \
		--wheel-dir build/wheel .
	$(BIN)/auditwheel repair --wheel-dir build/wheel/audited build/wheel/*.whl

workflows: .venv/group-wheels
	actionlint
	for system in linux macos windows; do \
		$(BIN)/cibuildwheel --print-build-identifiers --platform $$system || exit; done

.venv/group-%: .venv/tools
	$(BIN)/pip install --quiet --group $*
	@touch $@
