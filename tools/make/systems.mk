# Builds for other systems, and the checks of wheels: see docs/systems.md.
.PHONY: windows wine macos macos-static musl wheel workflows

LIBRARY_AND_DRIVER := bitmill_shared bitmill-driver
ZIG_PYTHON ?= $(CURDIR)/$(BIN)/python
# What zig builds is never run, so it is not optimized.
with_zig = --toolchain cmake/toolchains/zig.cmake -DZIG_PYTHON=$(ZIG_PYTHON) -DZIG_TARGET=$(1) \
	"-DCMAKE_CXX_FLAGS_RELEASE=-O0 -g0 -fno-sanitize=all"
FOR_WINDOWS := --toolchain cmake/toolchains/windows.cmake -DCMAKE_CXX_FLAGS_RELEASE=-O1
FOR_MACOS = $(call with_zig,aarch64-macos.13.3)

windows: .venv/tools
	$(call cmake,$@,$(FOR_WINDOWS),$(LIBRARY_AND_DRIVER))
	x86_64-w64-mingw32-objdump -p build/$@/libbitmill.dll | \
		sed -n '/Name Pointer. Table/,/^$$/s/^\t\[.*\s//p' | diff - tests/c/exports.txt

macos: .venv/group-zig
	$(call cmake,$@,$(FOR_MACOS),$(LIBRARY_AND_DRIVER))

# Before its first link zig compiles libc++, which takes longer than all of bitmill. These never link.
WITHOUT_LINKING := -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DCMAKE_C_FLAGS=-c -DCMAKE_CXX_FLAGS=-c
macos-static: .venv/group-zig
	$(call cmake,$@,$(FOR_MACOS) $(WITHOUT_LINKING),bitmill)

musl: .venv/group-zig
	$(call cmake,$@,$(call with_zig,x86_64-linux-musl) $(WITHOUT_LINKING),bitmill)

# Wine's server is started first, or each run of the driver would wait for one of its own.
wine: export WINEPREFIX := $(CURDIR)/build/wine
wine: export WINEDEBUG := -all
wine: windows .venv/built .venv/dev
	cmake --build build/windows --target sharing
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
