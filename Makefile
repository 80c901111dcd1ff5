# `make generate && make bench` sets everything up. `make help` lists the targets.
PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
export PATH := $(BIN):$(PATH)
# No recipe runs make again, and ninja would complain of the job server of `make -j`.
unexport MAKEFLAGS

# The tiles of the last `make generate` stay in force until the next.
TILES ?= default
# Through the environment, a pattern meets neither make's quoting nor the shell's.
export UKERN_ONLY := $(value ONLY)
unexport ONLY
CONFIGURE = cmake -G Ninja -S . --log-level=NOTICE -DCMAKE_BUILD_TYPE=Release \
	-DPython_EXECUTABLE=$(BIN)/python -DUKERN_GENERATED=$(CURDIR)/generated
# The checkout is installed in place, without a build: the targets below do that incrementally.
# pip shows errors only, since it may repeat a warning for every package.
INSTALL = $(BIN)/pip install -qq -Cwheel.cmake=false -Cwheel.py-api=py3 -Cwheel.packages=ukern -Ceditable.mode=inplace -e

.PHONY: build generate sources bench bench-peers tune test fuzz lint clean help

# On a terminal ninja keeps to one line; in a log it would write one for each file.
build: sources ## Compile what changed
	@test -f build/native/build.ninja || { echo 'Compiling the kernels'; $(CONFIGURE) -B build/native >/dev/null; }
	@cmake --build build/native -- $$(test -t 1 || echo --quiet)
	@cmp -s build/native/_native.abi3.so ukern/_native.abi3.so || install build/native/_native.abi3.so ukern/
	@$(BIN)/python -m compileall -q ukern

generate: $(VENV)/has-dev ## Render the templates; TILES=all adds every tile that fits, or ONLY=<regex> of them
	@$(BIN)/python -m generator --tiles $(TILES) --only="$$UKERN_ONLY"
	@mkdir -p build && printf '%s\n' --tiles=$(TILES) --only="$$UKERN_ONLY" > build/generator-options

sources: $(VENV)/has-dev ukern/harness
	@$(BIN)/python -m generator $(addprefix @,$(wildcard build/generator-options)) >/dev/null

bench: build ## Time every variant and operator; ARGS go to `ukern bench`
	@$(BIN)/ukern bench $(ARGS)

bench-peers: build $(VENV)/has-peers ## The same, beside other libraries
	@env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/ukern bench --peers $(ARGS)

tune: build ## Tune for this CPU; ARGS go to `ukern tune`
	@$(BIN)/ukern tune $(ARGS)

test: build ## Run the tests; ARGS go to pytest
	$(BIN)/pytest -q -n auto $(ARGS)

fuzz: build ## Run random cases through every variant and operator; ARGS go to `ukern fuzz`
	@$(BIN)/ukern fuzz $(ARGS)

lint: sources $(VENV)/has-lint ## Run ruff and mypy
	$(BIN)/ruff check . && $(BIN)/ruff format --check . && $(BIN)/mypy

clean: ## Remove what the build made, but for the virtual environment
	rm -rf build generated/*/ ukern/_native.abi3.so

help:
	@sed -n 's/^\([a-zA-Z_%.-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 16

include $(wildcard make/*.mk)

$(VENV)/bin/python:
	@echo 'Making a virtual environment in $(VENV)'
	@$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(VENV)/bin/python
	@echo 'Installing the "$*" extra'
	@$(INSTALL) ".[$*]"
	@$(if $(filter peers,$*),$(BIN)/pip uninstall --quiet --yes openvino-telemetry)
	@touch $@

# The wheel ships harness/ as ukern.harness; in the checkout a link does the same.
ukern/harness:
	@ln -s ../harness $@
