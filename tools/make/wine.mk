.PHONY: wine-python wine-extension

# The Python package on conda-forge's Windows Python, under Wine. It needs micromamba, and Debian's
# wine and g++-mingw-w64-x86-64-posix.
IN_WINE := $(CURDIR)/build/wine-python
WINE_PYTHON := 3.12
# Wine 8's own C runtime lacks functions that NumPy calls, so the one beside Python is used.
WITH_WINE := WINEPREFIX=$(IN_WINE)/prefix WINEDEBUG=-all \
	WINEDLLOVERRIDES='mscoree,mshtml=;ucrtbase=n,b'

# Under Wine 8, Python fails to start if its output is a file, so that goes through a pipe.
wine-python: private SHELL := bash -o pipefail
wine-python: wine-extension build/wine-python/installed
	rm -rf build/wine-python/package && mkdir build/wine-python/package
	cp -R src/bitmill build/wine-python/package
	cp build/wine-python/native/_native.pyd build/wine-python/package/bitmill
	$(WITH_WINE) PYTHONPATH='Z:$(IN_WINE)/package;Z:$(IN_WINE)/site' LC_ALL=C.UTF-8 \
		wine build/wine-python/python/python.exe -m pytest --noconftest -p no:cacheprovider \
		tests/test_promises.py tests/test_pickles.py tests/test_portability.py \
		--deselect tests/test_promises.py::test_the_public_interface $(ARGS) < /dev/null 2>&1 | cat

wine-extension: .venv/tools build/wine-python/python/python.exe
	$(WITH_WINE) cmake -G Ninja -B build/wine-python/native -DSKBUILD=ON -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
		--toolchain $(CURDIR)/cmake/toolchains/windows.cmake \
		-DCMAKE_CROSSCOMPILING_EMULATOR=wine -DCMAKE_POLICY_DEFAULT_CMP0190=NEW \
		-DPython_EXECUTABLE=$(IN_WINE)/python/python.exe \
		-DPython_INCLUDE_DIR=$(IN_WINE)/python/include \
		-DPython_LIBRARY=$(IN_WINE)/python/libs/python$(subst .,,$(WINE_PYTHON)).lib \
		-Dnanobind_DIR=$$($(BIN)/python -m nanobind --cmake_dir) -DNB_SUFFIX=.pyd -DNB_SUFFIX_S=.pyd
	cmake --build build/wine-python/native --target _native

build/wine-python/python/python.exe:
	micromamba create --yes --quiet --root-prefix $(IN_WINE)/mamba --prefix $(IN_WINE)/python \
		--platform win-64 --channel conda-forge python=$(WINE_PYTHON)

# pip judges markers by this system, so it misses what only Windows needs.
build/wine-python/installed: .venv/tools
	$(BIN)/python -m tools.requirements runtime > build/wine-python/requirements.txt
	$(BIN)/pip install --quiet --no-compile --upgrade --target build/wine-python/site --only-binary :all: \
		--platform win_amd64 --python-version $(WINE_PYTHON) \
		-r build/wine-python/requirements.txt colorama "numpy>=2" pyarrow
	@touch $@
