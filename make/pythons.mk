# The library's tests on the oldest dependencies that it allows, and on a Python without the GIL.
.PHONY: test-oldest test-free-threaded

# Each lower bound in pyproject.toml, as an exact version.
OLDEST = $(shell $(BIN)/python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	extras = [r for name in ("onnx", "plots", "fuzz") for r in p["optional-dependencies"][name]]; \
	print(*(r.replace(">=", "==") for r in p["dependencies"] + extras))')
OLDEST_TESTS = $(LIBRARY_TESTS) tests/tools/test_docs.py tests/tools/test_report.py tests/tools/test_tuning_file.py tests/networks/test_reading.py

# The oracle of the tf2onnx test is onnx's evaluator, whose oldest version pads SAME_UPPER wrongly.
test-oldest: test-wheel ## Run the library's tests on that wheel, with the oldest versions that it allows
	$(PYTHON) -m venv --without-pip build/oldest
	$(BIN)/pip --python build/oldest/bin/python install --quiet $(OLDEST) pytest threadpoolctl
	$(BIN)/pip --python build/oldest/bin/python install --quiet --no-deps --force-reinstall dist/ukern-*.whl
	build/oldest/bin/python $(PYTEST) $(OLDEST_TESTS) -k "not test_variants and not tf2onnx"

FREE_THREADED_PYTHON ?= python3.14t
FREE_THREADED = build/free-threaded

test-free-threaded: ## Build for FREE_THREADED_PYTHON, and run the tests of calls and threads there
	$(FREE_THREADED_PYTHON) -m venv $(FREE_THREADED)
	UKERN_SKIP="avx512|vnni" $(FREE_THREADED)/bin/pip install --quiet -Cbuild-dir=$(FREE_THREADED)/build ".[onnx,fuzz]" pytest threadpoolctl
	$(FREE_THREADED)/bin/python -W error -P -c 'import sys, ukern; ukern.transpose([1]); assert not sys._is_gil_enabled()'
	$(FREE_THREADED)/bin/python $(PYTEST) tests/api tests/kernels/test_threads.py
