"""`ukern inspect`"""

import re
import shutil

import pytest

from ukern.harness.inspection import programs
from ukern.harness.inspection.loops import inner_loop

X86 = """
kernel:
\tpushq\t%rbp
.L2:
\tmovq\t%rax, -8(%rsp)
.L3:
\tvmovups\t(%rdx), %ymm1  # a comment
\tvfmadd231ps\t32(%rsp), %ymm1, %ymm0
\t{vex} vpdpbusd\t8(%rbp), %ymm1, %ymm12
\taddl\t$32, %edx
\tcmpq\t%rdx, %r8
\tjne\t.L3
\tjb\t.L2
.L4:
\tvmulps\t%ymm1, %ymm1, %ymm1
\tjne\t.L4
\tret
"""
ARM = """
kernel:
\tstp\tx29, x30, [sp, -16]!
\tmov\tx29, sp
.L3:
\tldr\tq1, [x1], 16  // a comment
\tsdot\tv0.4s, v1.16b, v2.4b[0]
\tstr\tq0, [x29, 32]
\tsubs\tw2, w2, #1
\tb.ne\t.L3
\tret
"""
tools = pytest.mark.skipif(
    not (shutil.which("llvm-mca-19") and shutil.which("clang")), reason="needs llvm-19 and clang"
)


@pytest.mark.parametrize(
    ("text", "arch", "counts"), [(X86, "x86", (6, 2, 3, 3, 1)), (ARM, "arm", (5, 1, 3, 3, 1))]
)
def test_the_busiest_innermost_loop_is_found_and_counted(text, arch, counts):
    name, instructions, multiplies, vectors, general, spills = inner_loop(text, arch)
    assert (len(instructions), len(multiplies), vectors, general, len(spills)) == counts
    assert name == "kernel" and not any("comment" in line for line in instructions)


def test_the_whole_tile_wins_over_a_busier_one_and_a_matrix_loop_over_its_tail():
    def loop(label, *lines):
        return "\n".join([f".L{label}:", *lines, f"bne .L{label}", ""])

    dot, matrix = "sudot v0.4s, v1.16b, v2.4b[0]", "usmmla v0.4s, v1.16b, v2.16b"
    main, tail = loop(2, "ldr q1, [x0]", "ldr q2, [x1]", matrix), loop(3, "ldr q1, [x0]", matrix)
    found = inner_loop(f"k_3:\n{loop(1, dot, dot)}k_6.isra.0:\n{tail}{main}", "arm", "k_6")
    assert found.instructions[-1] == "bne .L2"


@tools
@pytest.mark.parametrize(
    ("variant", "cpu", "multiply", "cycles"),
    [
        ("uk_f32_gemm_6x16__avx2", "skylake", "vfmadd", 6),  # 12 of them, on two ports
        ("uk_f32_gemm_6x64__avx512", "znver4", "vfmadd", 24),  # each takes two halves
        ("uk_f32_dot_5x4__neon", "neoverse-n1", "fmla", 10),
    ],
)
def test_a_variant_of_any_architecture_is_held_to_its_ports(
    command, variant, cpu, multiply, cycles
):
    status, output, _ = command("inspect", variant, "--cpu", cpu)
    assert status == 0 and multiply in output and f"models {cpu}" in output
    assert float(re.search(r"multiply ports +([\d.]+)", output)[1]) == cycles
    assert float(re.search(r"^cycles +([\d.]+)", output, re.MULTILINE)[1]) >= cycles


@tools
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["uk_none"], "does not exist"),
        (["uk_f32_dot_1x8__avx2", "--cpu", "neoverse-v1"], "no x86_64 CPU 'neoverse-v1'"),
        (["uk_f32_dot_1x8__avx512", "--cpu", "znver3"], "lacks an instruction"),
    ],
)
def test_what_cannot_be_inspected_is_named(command, arguments, message):
    status, _, errors = command("inspect", *arguments)
    assert status == 2 and message in errors


@pytest.mark.parametrize(("hidden", "named"), [("llvm-mca", "llvm-mca"), ("", "C compiler")])
def test_a_missing_program_is_named(command, monkeypatch, hidden, named):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if hidden in name else which(name))
    programs._llvm_mca.cache_clear()
    status, _, errors = command("inspect", "uk_f32_gemm_4x2__scalar")
    assert status == 2 and f"needs {named}" in errors.replace("a C", "C")
