# Python without a GIL. FREE_PYTHON is such an interpreter; conda-forge's is `python-freethreading`.
FREE_PYTHON ?= python3.14t
FREE := $(CURDIR)/build/free-threads
FREE_SUPPRESSED := $(CURDIR)/tools/free_threads/suppressions.txt
FREE_TESTS := -m pytest --noconftest --capture sys tests/test_sharing.py

.PHONY: free-threads free-threads-sanitized free-threads-bench

# $(call free_install,FOLDER,OPTIONS)
free_install = CMAKE_ARGS='$(CHECKED) $(2)' $(FREE)/venv/bin/pip install --quiet --no-deps \
	--upgrade --target $(FREE)/$(1)/site -C build-dir=$(FREE)/$(1)/native -C install.strip=false .

free-threads: $(FREE)/plain/built
	PYTHONPATH=$(FREE)/plain/site $(FREE)/venv/bin/python $(FREE_TESTS) $(ARGS)

free-threads-bench: $(FREE)/plain/built
	PYTHONPATH=$(FREE)/plain/site $(FREE)/venv/bin/python -m bench.free_threads $(ARGS)

free-threads-sanitized: $(FREE)/sanitized/built
	LD_PRELOAD="$$($(CLANG) -print-file-name=libclang_rt.tsan-$$(uname -m).so) libstdc++.so.6" \
	TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1:suppressions=$(FREE_SUPPRESSED) \
	PYTHONPATH=$(FREE)/sanitized/site $(FREE)/venv/bin/python $(FREE_TESTS) $(ARGS)

FREE_LOCKS := PyMutex_Lock PyMutex_Unlock $(addprefix PyCriticalSection,_Begin _End 2_Begin 2_End)
FREE_WRAPPED := $(addprefix -Xlinker --wrap=,$(FREE_LOCKS))
FREE_OPTIONS_sanitized = $(call with_clang,$(THREAD_CHECKS)) \
	"-DCMAKE_MODULE_LINKER_FLAGS=$(FREE_WRAPPED) $(FREE)/locks.o"

$(FREE)/sanitized/built: $(FREE)/locks.o
$(FREE)/locks.o: tools/free_threads/locks.cpp $(FREE)/installed
	$(CLANG) -c -fPIC -o $@ $< \
		-I"$$($(FREE_PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')"

$(FREE)/%/built: $(FREE)/installed CMakeLists.txt $(NATIVE) $(shell find src -name '*.py')
	$(call free_install,$*,$(FREE_OPTIONS_$*))
	@touch $@

$(FREE)/installed: pyproject.toml
	$(FREE_PYTHON) -m venv $(FREE)/venv
	$(FREE_PYTHON) -m tools.requirements runtime > $(FREE)/runtime.txt
	$(FREE)/venv/bin/pip install --quiet --requirement $(FREE)/runtime.txt pytest
	@touch $@
