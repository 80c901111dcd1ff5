# What the objects hold, and the ISAs that few machines for CI have. docs/testing.md describes the targets.
.PHONY: test-instructions test-avxvnni test-avx512bf16

test-instructions: build build-arm ## See that each ISA's objects, x86 and Arm, hold only its instructions
	$(BIN)/pytest -q tests/build/instructions.py

cpu_has = $(shell grep -m1 -ow $1 /proc/cpuinfo)
flags_of = $$(sed -n 's/^set(UKERN_FLAGS_$1 \(.*\))/\1/p' generated/units/units.cmake)
on_isa = UKERN_MAX_ISA=$1 PYTHONPATH=$(CURDIR)/build/$1/site:$(DEV_PATH) $(BASE_PYTHON)

# $(call with_stand_in,ISA,FLAGS FOR ITS UNITS,FEATURES TO FIND,PREFIX OF THE ISAS TO COMPILE)
# The native build, in build/ISA, but that those ISAs' units are compiled anew.
define with_stand_in
	@rm -rf build/$1 && mkdir -p build/$1
	basename -s .c generated/units/*_$4*.c | xargs -P $$(nproc) -I % $(CC) -ffp-contract=off -fPIC $2 \
		-c generated/units/%.c -o build/$1/%.o
	$(CC) -shared -fPIC -pthread -Wl,-Bsymbolic,--wrap=uk_cpu_features -Iruntime -Igenerated/src -Igenerated/lists \
		$$(grep -o -- '-DUK_BUILT_[a-z0-9]*=.' build/native/build.ninja) \
		-DSTOOD_IN='$3' tests/build/stand_in_detection.c runtime/table.c build/$1/*.o \
		$$(ninja -C build/native -t inputs _native.abi3.so | sed -n '/_$4/d; /runtime.table/d; s|.*\.o$$|build/native/&|p') \
		-o build/$1/_native.abi3.so
	@make/stage.sh build/$1
endef

# Where the CPU lacks AVX-VNNI, those units have a stand-in for its instruction.
VNNI_FLAGS = -O1 $(call flags_of,avxvnni) \
	$(if $(call cpu_has,avx_vnni),,-mno-avxvnni -include tests/build/avxvnni_stand_in.h) \
	$(if $(call cpu_has,avx512_vnni),-DUK_HAS_AVX512VNNI)

test-avxvnni: build build/host-bits ## Run the library's tests with avxvnni as the highest ISA, on any CPU with AVX2
	$(call with_stand_in,avxvnni,$(VNNI_FLAGS),UK_CPU_AVXVNNI,avxvnni)
	$(call on_isa,avxvnni) -P tests/build/same_bits.py avxvnni build/host-bits
	$(call on_isa,avxvnni) $(PYTEST) $(PARALLEL) $(KERNEL_TESTS) tests/planning -k "not __scalar and not __sse41 and not __avx2"

# The whole of AVX-512 is emulated, at its true width. Without inlining, that compiles in seconds.
BF16_FLAGS = -O0 $(call flags_of,avx2) -Wno-psabi -DUK_INLINE='static inline' -include tests/build/avx512bf16_stand_in.h
AVX512_FEATURES = UK_CPU_AVX512 | UK_CPU_AVX512VNNI | UK_CPU_AVX512VBMI | UK_CPU_AVX512BF16

test-avx512bf16: build ## Run every AVX-512 kernel, and what plans bfloat16, emulated on any CPU with AVX2
	$(call with_stand_in,avx512bf16,$(BF16_FLAGS),$(AVX512_FEATURES),avx512)
	UKERN_EXPECTS_PAIRS=1 $(call on_isa,avx512bf16) $(PYTEST) tests/kernels/test_bfloat16.py tests/kernels/test_variants.py \
		-k "bfloat16 or __avx512 or operator"
