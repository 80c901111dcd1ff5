# The runtime and some kernels, for systems that the tests cannot run on. Zig brings their headers.
.PHONY: test-portable
PORTABLE_TARGETS := aarch64-macos x86_64-macos aarch64-linux-musl x86_64-linux-musl
ZIG = $(BIN)/python -m ziglang cc -std=gnu11 -O1 -Wall -Wextra -Werror -D_GNU_SOURCE=1 -Iruntime -Igenerated/src
# The table needs every kernel, and the binding that system's Python.
PORTABLE_SOURCES = $(filter-out runtime/table.c,$(wildcard runtime/*.c runtime/drivers/*.c)) \
	$(wildcard generated/src/uk_*_dot_2x4__scalar.c generated/src/uk_*_dot_1x8__$(if $(filter aarch64%,$*),neon,sse41).c)

test-portable: $(PORTABLE_TARGETS:%=portable-%) ## Compile and link the C runtime for macOS and musl

portable-%: sources $(VENV)/has-portable
	@mkdir -p build/portable
	$(ZIG) -target $* $(if $(filter x86%,$*),-msse4.1) $(PORTABLE_SOURCES) tests/build/pool_stress.c -o build/portable/$*
	$(if $(filter $(shell uname -m)-linux-musl,$*),build/portable/$*)
