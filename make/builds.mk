# The tests on other builds and other CPUs. docs/testing.md describes the targets.
.PHONY: test-clang test-sanitize test-pool test-build wheel test-wheel
.PHONY: build-arm test-arm test-neoni8mm test-neondot test-neon test-x86 test-nehalem test-haswell

# The tests that run kernels, drivers and the pool. The rest test tools, which no build changes.
KERNEL_TESTS = tests/kernels
LIBRARY_TESTS = $(KERNEL_TESTS) tests/api tests/planning tests/networks/test_model.py
# EFFORT=ukern gives them as many random cases as `make test` has.
EFFORT ?= brief
PYTEST = -P -m pytest -q --disable-plugin-autoload -p _hypothesis_pytestplugin -m "not host" \
	--hypothesis-profile=$(EFFORT) $(ARGS)
PARALLEL = -p xdist -n auto

# Outside the virtual environment, whose `ukern` is always the checkout's, but with its packages.
BASE_PYTHON = $(realpath $(BIN)/python)
DEV_PATH = $(shell $(BIN)/python -c 'import sys; print(*(p for p in sys.path if "-packages" in p), sep=":")')

# $(call build_in,FOLDER,CMAKE OPTIONS)
define build_in
	@test -f $1/build.ninja || $(CONFIGURE) -B $1 $2 >/dev/null
	@cmake --build $1
	@make/stage.sh $1
endef

test-clang: sources ## Build with clang and run the library's tests
	$(call build_in,build/clang,-DCMAKE_C_COMPILER=clang)
	PYTHONPATH=$(CURDIR)/build/clang/site:$(DEV_PATH) $(BASE_PYTHON) $(PYTEST) $(PARALLEL) $(LIBRARY_TESTS)

# Instrumenting inlined vocabularies takes ten times as long. pointer-overflow objects to NULL + 0,
# which is how drivers step through an operand that is absent.
SANITIZE = -O0 -gline-tables-only -DUK_INLINE='static __attribute__((unused))' -shared-libasan \
	-fsanitize=address,undefined -fno-sanitize=pointer-overflow -fno-sanitize-recover=all
SANITIZE_OPTIONS = -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="$(SANITIZE)" \
	$(if $(call cpu_has,avx512f),,-DUKERN_SKIP=avx512)

# Python frees little at exit, so leaks are left to tests/api/test_resources.py.
test-sanitize: sources test-pool ## The same under ASan and UBSan, and the pool under TSan
	$(call build_in,build/sanitize,$(SANITIZE_OPTIONS))
	LD_PRELOAD=$$(clang -print-file-name=libclang_rt.asan-$$(uname -m).so) \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	PYTHONPATH=$(CURDIR)/build/sanitize/site:$(DEV_PATH) $(BASE_PYTHON) $(PYTEST) $(PARALLEL) $(LIBRARY_TESTS) --capture=sys

test-pool:
	@mkdir -p build
	clang -std=c11 -D_GNU_SOURCE -O1 -g -Wall -Wextra -fsanitize=thread -Iruntime -Itemplates \
		tests/build/pool_stress.c runtime/pool.c runtime/program.c runtime/workspace.c -o build/pool_stress
	build/pool_stress

# $(call emulated,ENVIRONMENT,THE HIGHEST ISA THAT IT MUST FIND,TESTS)
# One process for each CPU, since starting Python takes long there: `make -j` runs them side by side.
define emulated
	@$1 $(CURDIR)/make/emulated-python $(PYTEST) $3
	@$1 $(CURDIR)/make/emulated-python -P tests/build/same_bits.py $2 build/host-bits
endef

.PHONY: build/host-bits
build/host-bits: build
	$(BIN)/python tests/build/same_bits.py record $@

ARM = $(CURDIR)/build/arm
ARM_OPTIONS = -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_C_FLAGS="-idirafter $(ARM)/root/usr/include" \
	-DUKERN_INCLUDES=$(ARM)/root/usr/include/$(shell readlink $(ARM)/root/usr/bin/python3)
on_arm = EMULATOR="qemu-aarch64 -L $(ARM)/root -cpu $1" EMULATED_PYTHON=$(ARM)/root/usr/bin/python3 \
	PYTHONHOME=$(ARM)/root/usr PYTHONPATH=$(ARM)/site:$(ARM)/wheels

build/arm/has-root: make/arm-root.sh | $(VENV)/has-dev
	make/arm-root.sh build/arm
	@touch $@

build-arm: sources build/arm/has-root
	$(call build_in,build/arm,$(ARM_OPTIONS))

test-arm: test-neondot test-neoni8mm test-neon ## Run them under qemu on Arm, as three generations of CPU

# No kernel uses SVE, and with it NumPy's references can come out NaN under qemu.
I8MM_CPU = max,sve=off,sme=off

test-neoni8mm: build-arm build/host-bits
	$(call emulated,$(call on_arm,$(I8MM_CPU)),neoni8mm,tests/kernels/test_variants.py -k "neoni8mm or operator")

test-neondot: build-arm build/host-bits
	$(call emulated,$(call on_arm,neoverse-n1),neondot,$(KERNEL_TESTS) -k "not __scalar")

test-neon: build-arm build/host-bits
	$(call emulated,$(call on_arm,cortex-a72),neon,tests/kernels/test_variants.py -k "operator")

# Anything that pip builds from: WHEEL_FROM=git+file://$PWD takes the last commit.
WHEEL_FROM ?= .
WHEEL = $(CURDIR)/build/wheel
# NumPy keeps to SSE: qemu lets its masked AVX loads fault on the protected pages, and is slow at FMA.
on_x86 = EMULATOR="qemu-x86_64 -cpu $1" EMULATED_PYTHON=$(BASE_PYTHON) \
	NPY_DISABLE_CPU_FEATURES="X86_V3 AVX AVX2 FMA3 F16C" OPENBLAS_CORETYPE=Nehalem \
	PYTHONHOME=$(shell $(BIN)/python -c 'import sys; print(sys.base_prefix)') \
	PYTHONPATH=$(wildcard $(WHEEL)/lib/python*/site-packages):$(DEV_PATH)

wheel: $(VENV)/has-portable ## Build a manylinux wheel into dist/
	rm -f dist/ukern-*.whl build/plain-wheel/*.whl
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir build/plain-wheel $(WHEEL_FROM)
	$(BIN)/auditwheel repair --wheel-dir dist build/plain-wheel/*.whl

test-wheel: wheel $(VENV)/has-dev ## Install the wheel with no extras, and use it outside the checkout
	$(PYTHON) -m venv --clear --without-pip $(WHEEL)
	$(BIN)/pip --python $(WHEEL)/bin/python install --quiet dist/ukern-*.whl
	UKERN_INSTALLED=$(WHEEL) $(BIN)/pytest -q tests/build/wheel.py

test-build: $(VENV)/has-dev ## Build a small copy of the project with a compiler that lacks an ISA
	$(BIN)/pytest -q tests/build/compilers.py

# qemu would warn of each feature that it lacks.
HASWELL = Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid

test-x86: test-nehalem test-haswell ## Run the operators' tests on that wheel under qemu, as Nehalem and Haswell

test-nehalem: test-wheel build/host-bits
	$(call emulated,$(call on_x86,Nehalem),sse41,tests/kernels/test_variants.py -k operator)

test-haswell: test-wheel build/host-bits
	$(call emulated,$(call on_x86,$(HASWELL)),avx2,tests/kernels/test_variants.py -k operator)
