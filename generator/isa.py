"""One record per instruction set, lowest first."""

from dataclasses import dataclass, replace

# What an ISA can declare. Templates and planners ask for these, never for a name or a flag.
CAPABILITIES = {
    "fma": "a float multiply-add is one instruction, and rounds once",
    "masks": "moving part of a vector costs about as much as moving all of it",
    "masked_rows": "a float load can leave out any of its lanes: see templates/isa/rows.h.j2",
    "dot": "one instruction adds four products of bytes to each int32",
    "byte_pairs": "one instruction sums two products of bytes in each int16: see vi_pair_sums",
    "halves_dot": "one instruction adds two products of int16 for each int32: see vi_dot_halves",
    "centred_dot": "that instruction sees its unsigned operand less 128: see VI_DOT_OFFSET",
    "matrix_dot": "one instruction multiplies 2 × 8 bytes by 8 × 2: see vi_matrix_dot",
    "pair_dot": "one instruction adds two products of bfloat16 to each float: see vf_pair_dot",
    "by_lane": "a multiply-add takes one factor from any lane of a vector, at no cost",
    "byte_insert": "loading bytes into place for that instruction costs less than it saves",
    "permute": "a byte shuffle reaches across the whole vector",
    "wide_table": "a byte shuffle picks among four vectors",
    "jit": "an engine allocates the registers: it keeps one, and does a block's loads before its arithmetic",
}
# By the feature that they bring, as LLVM names them.
MODELS = {
    "SSE41": "nehalem", "AVX2": "skylake", "AVXVNNI": "alderlake", "AVX512": "icelake-server",
    "AVX512BF16": "znver4", "NEON": "neoverse-n1", "NEONI8MM": "neoverse-v1",
}  # fmt: skip


@dataclass(frozen=True)
class Isa:
    name: str
    arch: str  # "any", "x86", "arm" or "wasm"
    vocabulary: str  # templates/isa/<vocabulary>.h.j2
    flags: tuple[str, ...]
    features: tuple[str, ...]  # UK_CPU_<feature> bits that its kernels need
    vector_bytes: int
    registers: int
    capabilities: tuple[str, ...] = ()
    # Those that it adds to the ISA which it extends; none for a base ISA.
    # Families use them to skip extensions that would not change their code.
    adds: tuple[str, ...] = ()
    # Kinds of variant that it has though their code is its base's, since users' files name them.
    repeats: tuple[str, ...] = ()

    @property
    def model(self) -> str:
        """A CPU that has it, for `ukern inspect` where this one does not."""
        return next((MODELS[f] for f in reversed(self.features) if f in MODELS), "native")

    def __post_init__(self) -> None:
        for capability in self.capabilities:
            self.has(capability)

    def has(self, capability: str) -> bool:
        if capability not in CAPABILITIES:
            raise ValueError(f"{capability!r} is not a capability: see generator/isa.py")
        return capability in self.capabilities

    @property
    def is_vector(self) -> bool:
        return self.vector_bytes >= 16

    @property
    def shuffle_bytes(self) -> int:
        """How far one byte shuffle reaches."""
        return self.vector_bytes if self.has("permute") else 16

    @property
    def dot_registers(self) -> int:
        """Registers that hold one operand of the 8-bit dot product."""
        return 1 if self.has("dot") else 2

    @property
    def row_lanes(self) -> tuple[int, ...]:
        """The lengths of the float vectors whose loads take a mask."""
        return tuple(n for n in (8, 16) if n <= self.lanes(4) and self.has("masked_rows"))

    def lanes(self, element_size: int) -> int:
        return max(1, self.vector_bytes // element_size)

    def extend(self, name: str, flag: str, feature: str, *adds: str) -> "Isa":
        return replace(
            self, name=name, flags=(*self.flags, flag), features=(*self.features, feature),
            capabilities=(*self.capabilities, *adds), adds=adds, repeats=(),
        )  # fmt: skip


# With its generic tuning GCC parks pointers in vector registers, and the moves take vector ports.
_AVX2_FLAGS = ("-mtune=skylake", "-mavx2", "-mfma", "-mf16c", "-mbmi2")
_AVX512_FLAGS = (*_AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl")
_AVX2_HAS = "byte_pairs", "halves_dot", "fma", "masked_rows"
_AVX2 = Isa("avx2", "x86", "avx2", _AVX2_FLAGS, ("AVX2",), 32, 16, _AVX2_HAS)
_AVX512 = Isa("avx512", "x86", "avx512", _AVX512_FLAGS, ("AVX512",), 64, 32, (*_AVX2_HAS, "masks"))
# Scheduling before it allocates registers, GCC hoists loads until tiles spill. Clang ignores the flag.
_NEON_FLAGS = ("-fno-schedule-insns", "-Wno-ignored-optimization-argument")
_NEON = Isa("neon", "arm", "neon", _NEON_FLAGS, ("NEON",), 16, 32, ("fma", "wide_table", "by_lane"))

ISAS = (
    Isa("scalar", "any", "scalar", (), (), 4, 16),
    Isa("sse41", "x86", "sse41", ("-msse4.1",), ("SSE41",), 16, 16, ("byte_pairs", "halves_dot")),
    _AVX2,
    _AVX2.extend("avxvnni", "-mavxvnni", "AVXVNNI", "dot"),
    _AVX512,
    replace(
        _AVX512.extend("avx512vnni", "-mavx512vnni", "AVX512VNNI", "dot", "byte_insert"),
        repeats=("qadd/split",),
    ),
    _AVX512.extend("avx512vbmi", "-mavx512vbmi", "AVX512VBMI", "permute"),
    _AVX512.extend("avx512bf16", "-mavx512bf16", "AVX512BF16", "pair_dot"),
    _NEON,
    _NEON.extend("neondot", "-march=armv8.2-a+dotprod", "NEONDOT", "dot", "centred_dot"),
    _NEON.extend("neoni8mm", "-march=armv8.2-a+i8mm", "NEONI8MM", "dot", "matrix_dot"),
    # For export alone: no build of the library has it.
    Isa("wasm", "wasm", "wasm", ("-msimd128",), ("SIMD128",), 16, 16, ("halves_dot", "jit")),
)


def isas(*capabilities: str) -> list[Isa]:
    """The base ISAs, and the extensions that add one of these capabilities."""
    return [isa for isa in ISAS if not isa.adds or not set(isa.adds).isdisjoint(capabilities)]
