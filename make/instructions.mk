# What the objects hold, and the ISA that few machines for CI have. docs/testing.md describes the targets.
.PHONY: test-instructions test-avxvnni

test-instructions: build build-arm ## See that each ISA's objects, x86 and Arm, hold only its instructions
	$(BIN)/pytest -q tests/build/instructions.py

# The native build, but that where the CPU lacks AVX-VNNI, those units have a stand-in for its instruction.
VNNI = build/avxvnni
cpu_has = $(shell grep -m1 -ow $1 /proc/cpuinfo)
STAND_IN = $(if $(call cpu_has,avx_vnni),,-mno-avxvnni -include tests/build/avxvnni_stand_in.h) \
	$(if $(call cpu_has,avx512_vnni),-DUK_HAS_AVX512VNNI)
on_vnni = UKERN_MAX_ISA=avxvnni PYTHONPATH=$(CURDIR)/$(VNNI)/site:$(DEV_PATH) $(BASE_PYTHON)

test-avxvnni: build build/host-bits ## Run the library's tests with avxvnni as the highest ISA, on any CPU with AVX2
	@rm -rf $(VNNI) && mkdir -p $(VNNI)
	basename -s .c generated/units/*_avxvnni*.c | xargs -P $$(nproc) -I % $(CC) -O1 -ffp-contract=off -fPIC \
		$$(sed -n 's/^set(UKERN_FLAGS_avxvnni \(.*\))/\1/p' generated/units/units.cmake) $(STAND_IN) \
		-c generated/units/%.c -o $(VNNI)/%.o
	$(CC) -shared -fPIC -pthread -Wl,-Bsymbolic,--wrap=uk_cpu_features -Iruntime tests/build/avxvnni_detection.c $(VNNI)/*.o \
		$$(ninja -C build/native -t inputs _native.abi3.so | sed -n '/_avxvnni/d; s|.*\.o$$|build/native/&|p') \
		-o $(VNNI)/_native.abi3.so
	@make/stage.sh $(VNNI)
	$(on_vnni) -P tests/build/same_bits.py avxvnni build/host-bits
	$(on_vnni) $(PYTEST) $(PARALLEL) $(KERNEL_TESTS) tests/planning -k "not __scalar and not __sse41 and not __avx2"
