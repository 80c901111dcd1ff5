// Generated from templates/build/list.h.j2. Do not edit.
// UK_KERNEL(isa, CPU features, symbol, family, type, strategy, signature, element size, tile rows, tile columns, default)
UK_KERNEL(scalar, 0, uk_f32_rotary_1x1__scalar, rotary, f32, , lines, 4, 1, 1, 1)
UK_KERNEL(sse41, UK_CPU_SSE41, uk_f32_rotary_1x4__sse41, rotary, f32, , lines, 4, 1, 4, 1)
UK_KERNEL(avx2, UK_CPU_AVX2, uk_f32_rotary_1x8__avx2, rotary, f32, , lines, 4, 1, 8, 1)
UK_KERNEL(avx512, UK_CPU_AVX512, uk_f32_rotary_1x16__avx512, rotary, f32, , lines, 4, 1, 16, 1)
UK_KERNEL(neon, UK_CPU_NEON, uk_f32_rotary_1x4__neon, rotary, f32, , lines, 4, 1, 4, 1)
UK_KERNEL(wasm, UK_CPU_SIMD128, uk_f32_rotary_1x4__wasm, rotary, f32, , lines, 4, 1, 4, 1)
