// Generated from templates/build/list.h.j2. Do not edit.
// UK_KERNEL(isa, CPU features, symbol, family, type, strategy, signature, element size, tile rows, tile columns, default)
UK_KERNEL(scalar, 0, uk_f32_attention_1x4__scalar, attention, f32, , attention, 4, 1, 4, 1)
UK_KERNEL(sse41, UK_CPU_SSE41, uk_f32_attention_1x16__sse41, attention, f32, , attention, 4, 1, 16, 1)
UK_KERNEL(avx2, UK_CPU_AVX2, uk_f32_attention_1x32__avx2, attention, f32, , attention, 4, 1, 32, 1)
UK_KERNEL(avx512, UK_CPU_AVX512, uk_f32_attention_1x64__avx512, attention, f32, , attention, 4, 1, 64, 1)
UK_KERNEL(neon, UK_CPU_NEON, uk_f32_attention_1x16__neon, attention, f32, , attention, 4, 1, 16, 1)
UK_KERNEL(wasm, UK_CPU_SIMD128, uk_f32_attention_1x16__wasm, attention, f32, , attention, 4, 1, 16, 1)
