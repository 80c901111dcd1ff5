"""Caches and registers."""

from .step import VECTORS, Step, width

_NO_EFFECT = "// Changes nothing, and no address faults."

STEPS = [
    Step("void prefetch_far(const void *p, ptrdiff_t offset)", "Fetches a line into L2.",
         _NO_EFFECT, touches="0"),
    Step("void prefetch_surely(const void *p, ptrdiff_t offset)",
         "The same for an operand that may come from memory: into L1, where a CPU may drop the weaker hint.",
         _NO_EFFECT, touches="0"),
    Step("void prefetch_lines(const char *p, ptrdiff_t offset, int count, int ragged)",
         "Fetches `count` lines into L2, and one more if they are `ragged`.", _NO_EFFECT, VECTORS,
         given="count = between(0, 16), offset = between(-9000, 9000);", touches="0"),
    Step("void vi_stream(void *p, vi v)", "A store that may bypass the caches.",
         "each(i, V) p->u8[i] = v.u8[i];", VECTORS, touches="V", aligned=True),
    Step("void vi_stream_scatter16(char *p, ptrdiff_t stride, vi v)", "The same for vi_scatter16.",
         "each(i, V) p->u8[i / 16 * stride + i % 16] = v.u8[i];", width(32),
         given="stride = 16 * between(0, 6);", touches="stride + 16", aligned=True),
    Step("void stream_lines(char *to, const char *from, ptrdiff_t owned, ptrdiff_t limit, int head)",
         "Streams the lines that start in the first `owned` bytes, up to byte `limit`. "
         "With `head`, also copies the bytes before the first line.",
         "each(i, limit) {\n"
         "  const ptrdiff_t line = i - (ptrdiff_t)((uintptr_t)&to->u8[i] % 64);\n"
         "  if (line < 0 ? head : line < owned) to->u8[i] = from->u8[i];\n}", VECTORS,
         given="limit = between(1, 300), owned = between(1, limit), head = between(0, 1);",
         touches="limit; limit"),
    Step("void stream_fence(void)", "Orders streamed stores before later ones. It ends every such kernel.",
         "// Changes nothing that one thread can see.", VECTORS),
    Step("const char *opaque(const char *p)",
         "The same pointer, which the compiler keeps in a register rather than derive it anew.",
         "r = p;", via="size_t via(size_t p) { return (size_t)opaque((const char *)p); }"),
    Step("void UK_HOLD(vi v)", "Keeps a vector in a register, where the compiler would load it for each use.",
         "each(i, V) r.u8[i] = v.u8[i];", via="vi via(vi v) { UK_HOLD(v); return v; }"),
]  # fmt: skip
