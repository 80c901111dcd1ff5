// Generated from templates/build/list.h.j2. Do not edit.
// UK_KERNEL(isa, CPU features, symbol, family, type, strategy, signature, element size, tile rows, tile columns, default)
UK_KERNEL(scalar, 0, uk_u32_select_1x2__scalar, select, u32, , map, 1, 1, 2, 1)
UK_KERNEL(sse41, UK_CPU_SSE41, uk_u32_select_1x8__sse41, select, u32, , map, 1, 1, 8, 1)
UK_KERNEL(avx2, UK_CPU_AVX2, uk_u32_select_1x16__avx2, select, u32, , map, 1, 1, 16, 1)
UK_KERNEL(avx512, UK_CPU_AVX512, uk_u32_select_1x32__avx512, select, u32, , map, 1, 1, 32, 1)
UK_KERNEL(neon, UK_CPU_NEON, uk_u32_select_1x8__neon, select, u32, , map, 1, 1, 8, 1)
UK_KERNEL(wasm, UK_CPU_SIMD128, uk_u32_select_1x8__wasm, select, u32, , map, 1, 1, 8, 1)
UK_KERNEL(scalar, 0, uk_u64_select_1x16__scalar, select, u64, , map, 8, 1, 16, 1)
