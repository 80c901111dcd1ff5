"""Shuffles."""

from .step import VECTORS, Step, at_least, having, width

_HALVES, _PARITIES = tuple(enumerate(("low", "high"))), tuple(enumerate(("even", "odd")))

STEPS = [
    *(Step(f"vi vi_zip_{half}{bits}(vi a, vi b)", f"Interleaves the {half} halves of each lane.",
           f"const int n = {128 // bits};\n"
           f"each(i, V / {bits // 8}) r.u{bits}[i] = (i % 2 ? b : a)"
           f".u{bits}[i / n * n + i % n / 2{' + n / 2' * second}];", VECTORS)
      for bits in (8, 16, 32, 64) for second, half in _HALVES),
    *(Step(f"vi vi_{parity}_lanes(vi a, vi b)", f"The {parity} lanes of a, then those of b.",
           f"each(i, V) r.u8[i] = JOINED(a, b, u8, V, i / 16 * 32 + i % 16{' + 16' * odd});", at_least(32))
      for odd, parity in _PARITIES),
    *(Step(f"vi vi_from_byte{first}(vi v)", f"Brings the {first} bytes from byte {first} on to the front.",
           f"each(i, {first}) r.u8[i] = v.u8[{first} + i];", at_least(2 * first))
      for first in (16, 32)),
    Step("vi vi_from_quarter(vi v, int q)", "Brings quarter q to the front, and if q is even, the rest too.",
         "each(i, q % 2 ? N : V - q * N) r.u8[i] = v.u8[q * N + i];", having("masks"),
         given="q = between(0, 3);"),
    Step("vi order_unpacked(vi v)", "Deals the int32 out to the lanes, so that zips leave them in order.",
         "each(i, N) r.u32[i] = v.u32[i % 4 * (V / 16) + i / 4];", VECTORS),
    Step("void vi_interleave_rows(vi v[4])",
         "From four rows of bytes to four vectors, in which each int32 holds one column.",
         "each(i, 4 * V) to->u8[i] = from->u8[i % 4 * V + i / 4];", touches="4 * V; 4 * V",
         via="void via(char *to, const char *from) {\n"
             "  vi v[4];\n"
             "  memcpy(v, from, sizeof v), vi_interleave_rows(v), memcpy(to, v, sizeof v);\n}"),
    Step("vi vi_shuffle_into(vi into, vi v, vi indices)",
         "Bytes of v by index, within a lane unless the ISA has `permute`. At 0x80, `into` stays.",
         "const int n = has(permute) ? V : 16;\n"
         "each(i, V) r.u8[i] = indices.u8[i] == 0x80 ? into.u8[i] : v.u8[i / n * n + indices.u8[i]];",
         width(16) | width(32) | having("permute"),
         given="each(i, V) {\n"
               "  if (between(0, 2)) indices.u8[i] = between(0, has(permute) ? V - 1 : 15), into.u8[i] = 0;\n"
               "  else indices.u8[i] = 0x80;\n}"),
    *(Step(f"vi vi_zip_{half}_packed_x24(vi a, vi b)", f"vi_zip_{half}32, from elements of 24 bits.",
           f"each(i, N) each(j, 3) r.u8[4 * i + j] = (i % 2 ? b : a)"
           f".u8[3 * (i / 4 * 4 + i % 4 / 2{' + 2' * second}) + j];", having("permute"))
      for second, half in _HALVES),
    *(Step(f"void vi_store_{parity}_lanes_x24(char *p, vi a, vi b)",
           f"Stores the low 24 bits of each 32 of vi_{parity}_lanes.",
           f"each(i, N) each(j, 3) p->u8[3 * i + j] = "
           f"JOINED(a, b, u8, V, i / 4 * 32 + i % 4 * 4 + j{' + 16' * odd});",
           having("permute"), touches="3 * N")
      for odd, parity in _PARITIES),
    *(Step(signature, meaning, "each(i, V) r.u8[i] = p->u8[v.u8[i]];", touches="256",
           via="vi via(const uint8_t *p, vi v) { const vtable t = vtable_load(p); return vi_lookup(&t, v); }")
      for signature, meaning in (
          ("vtable vtable_load(const uint8_t *p)", "Readies a table of 256 bytes."),
          ("vi vi_lookup(const vtable *t, vi v)", "Each byte's entry in it."))),
]  # fmt: skip
