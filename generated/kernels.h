// Generated from templates/build/kernels.h.j2. Do not edit.
// UK_ISA(name, CPU features, vector bytes, compiler flags, capabilities, architecture, a CPU that has it), lowest first.
UK_ISA(scalar, 0, 4, "", "", "any", "native")
UK_ISA(sse41, UK_CPU_SSE41, 16, "-msse4.1", "byte_pairs halves_dot", "x86", "nehalem")
UK_ISA(avx2, UK_CPU_AVX2, 32, "-mtune=skylake -mavx2 -mfma -mf16c -mbmi2", "byte_pairs halves_dot fma masked_rows", "x86", "skylake")
UK_ISA(avxvnni, UK_CPU_AVX2 | UK_CPU_AVXVNNI, 32, "-mtune=skylake -mavx2 -mfma -mf16c -mbmi2 -mavxvnni", "byte_pairs halves_dot fma masked_rows dot", "x86", "alderlake")
UK_ISA(avx512, UK_CPU_AVX512, 64, "-mtune=skylake -mavx2 -mfma -mf16c -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl", "byte_pairs halves_dot fma masked_rows masks", "x86", "icelake-server")
UK_ISA(avx512vnni, UK_CPU_AVX512 | UK_CPU_AVX512VNNI, 64, "-mtune=skylake -mavx2 -mfma -mf16c -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni", "byte_pairs halves_dot fma masked_rows masks dot byte_insert", "x86", "icelake-server")
UK_ISA(avx512vbmi, UK_CPU_AVX512 | UK_CPU_AVX512VBMI, 64, "-mtune=skylake -mavx2 -mfma -mf16c -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi", "byte_pairs halves_dot fma masked_rows masks permute", "x86", "icelake-server")
UK_ISA(avx512bf16, UK_CPU_AVX512 | UK_CPU_AVX512BF16, 64, "-mtune=skylake -mavx2 -mfma -mf16c -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512bf16", "byte_pairs halves_dot fma masked_rows masks pair_dot", "x86", "znver4")
UK_ISA(neon, UK_CPU_NEON, 16, "-fno-schedule-insns -Wno-ignored-optimization-argument", "fma wide_table by_lane", "arm", "neoverse-n1")
UK_ISA(neondot, UK_CPU_NEON | UK_CPU_NEONDOT, 16, "-fno-schedule-insns -Wno-ignored-optimization-argument -march=armv8.2-a+dotprod", "fma wide_table by_lane dot centred_dot", "arm", "neoverse-n1")
UK_ISA(neoni8mm, UK_CPU_NEON | UK_CPU_NEONI8MM, 16, "-fno-schedule-insns -Wno-ignored-optimization-argument -march=armv8.2-a+i8mm", "fma wide_table by_lane dot matrix_dot", "arm", "neoverse-v1")
UK_ISA(wasm, UK_CPU_SIMD128, 16, "-msimd128", "halves_dot jit", "wasm", "native")

#include "activation.h"
#include "arithmetic.h"
#include "attention.h"
#include "axpy.h"
#include "binary.h"
#include "bivariate.h"
#include "blockwise.h"
#include "cast.h"
#include "compare.h"
#include "convert.h"
#include "copy.h"
#include "decode.h"
#include "depthwise.h"
#include "dot.h"
#include "finish.h"
#include "gather.h"
#include "gemm.h"
#include "grouped.h"
#include "lookup.h"
#include "norm.h"
#include "pack.h"
#include "planar.h"
#include "pool.h"
#include "probe.h"
#include "qadd.h"
#include "qmul.h"
#include "quantise.h"
#include "qwinograd.h"
#include "reduce.h"
#include "resize.h"
#include "rotary.h"
#include "rounding.h"
#include "scan.h"
#include "select.h"
#include "shuffle.h"
#include "softmax.h"
#include "stream.h"
#include "transpose.h"
#include "winograd.h"
