// Generated from templates/build/formats.h.j2. Do not edit.
// UK_FORMAT(a product's type, left, right, accumulator, values of K in a group, bits, scale block)
UK_FORMAT(f32, float32, float32, float32, 1, 32, 0)
UK_FORMAT(f16, float32, float16, float32, 1, 16, 0)
UK_FORMAT(f64, float64, float64, float64, 1, 64, 0)
UK_FORMAT(u8s8, uint8, int8, int32, 4, 8, 0)
UK_FORMAT(bf16, float32, bfloat16, float32, 1, 16, 0)
UK_FORMAT(bf16bf16, bfloat16, bfloat16, float32, 2, 16, 0)
UK_FORMAT(bf16x2, float32, bfloat16, float32, 2, 16, 0)
