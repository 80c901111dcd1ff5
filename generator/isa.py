"""One record per instruction set, lowest first."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Isa:
    name: str
    arch: str  # "any", "x86" or "arm"
    vocabulary: str  # templates/isa/<vocabulary>.h.j2
    flags: tuple[str, ...]
    features: tuple[str, ...]  # UK_CPU_<feature> bits that its kernels need
    vector_bytes: int
    registers: int
    # What an extension adds to the ISA that it extends; None for a base ISA.
    # Families use it to skip extensions that would not change their code.
    extension: str | None = None

    @property
    def is_vector(self) -> bool:
        return self.vector_bytes >= 16

    @property
    def has_masks(self) -> bool:
        """Whether moving part of a vector costs no more than moving all of it."""
        return "AVX512" in self.features

    @property
    def shuffle_bytes(self) -> int:
        """How far one byte shuffle reaches."""
        return self.vector_bytes if self.extension == "permute" else 16

    @property
    def dot_registers(self) -> int:
        """Registers that hold one operand of the 8-bit dot product."""
        return 1 if self.extension == "dot" else 2

    @property
    def fuses(self) -> bool:
        """Whether a float multiply-add is one instruction."""
        return self.arch == "arm" or "-mfma" in self.flags

    @property
    def masks(self) -> bool:
        """Whether moving part of a vector costs about as much as moving all of it."""
        return "-mavx512bw" in self.flags

    @property
    def centres_dot(self) -> bool:
        """Whether the 8-bit dot product takes 128 off its unsigned operand: see VI_DOT_OFFSET."""
        return self.arch == "arm" and self.extension == "dot"

    @property
    def inserts_bytes(self) -> bool:
        """Whether loading bytes into place for the dot product costs less than that saves."""
        return self.arch == "x86" and self.extension == "dot"

    @property
    def row_lanes(self) -> tuple[int, ...]:
        """The lengths of the float vectors whose loads take a mask: see templates/isa/rows.h.j2."""
        return tuple(n for n in (8, 16) if n <= self.lanes(4) and self.arch == "x86")

    def lanes(self, element_size: int) -> int:
        return max(1, self.vector_bytes // element_size)

    def extend(self, name: str, extension: str, flag: str, feature: str) -> "Isa":
        flags, features = (*self.flags, flag), (*self.features, feature)
        return replace(self, name=name, extension=extension, flags=flags, features=features)


# With its generic tuning GCC parks pointers in vector registers, and the moves take vector ports.
_AVX2_FLAGS = ("-mtune=skylake", "-mavx2", "-mfma", "-mf16c", "-mbmi2")
_AVX512_FLAGS = (*_AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl")
_AVX512 = Isa("avx512", "x86", "avx512", _AVX512_FLAGS, ("AVX512",), 64, 32)
_NEON = Isa("neon", "arm", "neon", (), ("NEON",), 16, 32)

ISAS = (
    Isa("scalar", "any", "scalar", (), (), 4, 16),
    Isa("sse41", "x86", "sse41", ("-msse4.1",), ("SSE41",), 16, 16),
    Isa("avx2", "x86", "avx2", _AVX2_FLAGS, ("AVX2",), 32, 16),
    _AVX512,
    _AVX512.extend("avx512vnni", "dot", "-mavx512vnni", "AVX512VNNI"),
    _AVX512.extend("avx512vbmi", "permute", "-mavx512vbmi", "AVX512VBMI"),
    _NEON,
    _NEON.extend("neondot", "dot", "-march=armv8.2-a+dotprod", "NEONDOT"),
)


def isas(*extensions: str) -> list[Isa]:
    """The base ISAs, and those with one of the named extensions."""
    return [isa for isa in ISAS if isa.extension is None or isa.extension in extensions]
