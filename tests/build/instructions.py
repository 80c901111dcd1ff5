"""Each ISA's objects hold only its own instructions. `make test-instructions` runs this.

An object is disassembled, and then assembled again with no more than the CPU features that its
ISA's record makes the library detect. The compiler's flags play no part, so wrong ones show too.
"""

import re
import subprocess
from pathlib import Path

import pytest

from ukern._native import lib
from ukern.core import cpu

ROOT = Path(__file__).parents[2]
BUILDS = {"x86": ROOT / "build/native", "arm": ROOT / "build/arm"}
TOOLS = {"x86": "x86_64-linux-gnu-", "arm": "aarch64-linux-gnu-"}
# What every CPU runs: endbr64 does nothing on an old one, and xgetbv is asked for before it is used.
BASELINES = {"x86": "generic64+ibt+xsave", "arm": "armv8-a"}
# By feature, in the assembler's names. Each brings those that it builds on.
ALLOWED = {
    "SSE41": "+sse4.1",
    "AVX2": "+avx2+fma+f16c+bmi2",
    "AVXVNNI": "+avx_vnni",
    "AVX512": "+fma+f16c+bmi2+avx512f+avx512bw+avx512dq+avx512vl",
    "AVX512VNNI": "+avx512_vnni",
    "AVX512VBMI": "+avx512vbmi",
    "AVX512BF16": "+avx512_bf16",
    "NEON": "",
    "NEONDOT": "+dotprod",
    "NEONI8MM": "+i8mm",
}
EVEX = re.compile(r"((2e|3e|6[457]) )*62 ")  # its first byte, after any prefix of an address


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def instructions(objects, arch):
    """Each once, without padding, and with every address of code replaced."""
    listing = output(f"{TOOLS[arch]}objdump", "--disassemble", "--no-addresses", "--wide", *objects)
    found = set()
    for code, text in set(re.findall(r"^\t([0-9a-f ]+)\t(?!.*\bnop)(.+)", listing, re.MULTILINE)):
        text = re.sub(r"<.*>", ".", re.split(r"# |//", text)[0]).strip()
        # Left to itself, an assembler without AVX-512 would take the other encoding of the same text.
        if EVEX.match(code):
            text = "{evex} " + text.removeprefix("{evex} ")
        # Compilers write bsf with a prefix that old CPUs ignore, and that makes it read as tzcnt.
        found.add(re.sub(r"^tzcnt", "bsf", text))
    return sorted(found)


def foreign(objects, arch, isa):
    """The instructions that a CPU with only that ISA's features would trap on."""
    features = cpu.isas()[isa].features
    allowed = (text for name, text in ALLOWED.items() if features & getattr(lib, f"UK_CPU_{name}"))
    lines = instructions(objects, arch)
    assert lines
    # Both of Arm's extensions presume Armv8.2, and the assembler knows it.
    march = "".join([BASELINES[arch], *allowed]).replace("armv8-a+", "armv8.2-a+")
    command = f"{TOOLS[arch]}as", f"-march={march}", "-o", "/dev/null"
    done = subprocess.run(command, input="\n".join(lines) + "\n", capture_output=True, text=True)
    refused = sorted({int(n) for n in re.findall(r":(\d+): Error", done.stderr)})
    assert bool(refused) == bool(done.returncode), done.stderr
    return [" ".join(lines[n - 1].split()) for n in refused]


def objects_of(isa, arch):
    """The runtime counts as scalar, since every CPU runs it."""
    names = output("ninja", "-t", "inputs", "_native.abi3.so", cwd=BUILDS[arch]).splitlines()

    def owner(name):
        unit = re.search(r"/units/\w+?_([a-z][a-z0-9]*)(_\d+)?\.c\.o$", name)
        return unit[1] if unit else "scalar"

    return [BUILDS[arch] / name for name in names if name.endswith(".o") and owner(name) == isa]


@pytest.mark.parametrize(
    ("arch", "isa"),
    [(arch, i.name) for arch in BUILDS for i in cpu.isas().values() if i.arch in (arch, "any")],
)
def test_an_isas_objects_hold_only_its_instructions(arch, isa):
    objects = objects_of(isa, arch)
    assert objects and foreign(objects, arch, isa) == []


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_avxvnni_is_vex_encoded_by_either_compiler(compiler, tmp_path):
    sources = [min(ROOT.glob(f"generated/src/uk_*_{f}_*__avxvnni*.c")) for f in ("gemm", "dot")]
    output(compiler, "-O2", "-c", *cpu.isas()["avxvnni"].flags.split(), *sources, cwd=tmp_path)
    objects = list(tmp_path.glob("*.o"))
    assert any(line.startswith("{vex} vpdpbusd") for line in instructions(objects, "x86"))
    assert foreign(objects, "x86", "avxvnni") == []


@pytest.mark.parametrize(
    ("arch", "isa", "instruction"),
    [
        ("x86", "avxvnni", "vpdpbusd %ymm2,%ymm1,%ymm0"),  # as an assembler encodes it by default
        ("x86", "avxvnni", "{evex} vpaddd %ymm2,%ymm1,%ymm0"),
        ("x86", "avxvnni", "vpaddd %ymm16,%ymm1,%ymm0"),
        ("x86", "avx512vnni", "{vex} vpdpbusd %ymm2,%ymm1,%ymm0"),
        ("x86", "avx2", "{vex} vpdpbusd %ymm2,%ymm1,%ymm0"),
        ("x86", "avx512", "vpermb %zmm2,%zmm1,%zmm0"),
        ("x86", "sse41", "vaddps %xmm2,%xmm1,%xmm0"),
        ("x86", "sse41", "pcmpgtq %xmm1,%xmm0"),
        ("x86", "scalar", "pshufb %xmm1,%xmm0"),
        ("arm", "neon", "sdot v0.4s, v1.16b, v2.16b"),
        ("arm", "neondot", "usdot v0.4s, v1.16b, v2.16b"),
    ],
)
def test_a_foreign_instruction_is_found(arch, isa, instruction, tmp_path):
    everything = ["-march=armv8.6-a"] if arch == "arm" else []
    output(f"{TOOLS[arch]}as", *everything, "-o", tmp_path / "a.o", input=f"{instruction}\nret\n")
    [found] = foreign([tmp_path / "a.o"], arch, isa)
    assert found.endswith(instruction)
