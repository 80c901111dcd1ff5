"""An exported model under qemu, and cross-compiled for systems that the tests cannot run on."""

import subprocess
import sys

import numpy as np
import pytest
from exporting import STRICT, assert_near, run

# Writes both outputs whole.
CALLER = """
#include <stdio.h>
#include <stdlib.h>
#include "model.h"
int main(void) {
  static float image[MODEL_IN_INT_COUNT], outputs[MODEL_OUT_PROTO_COUNT + MODEL_OUT_INT_COUNT];
  static int64_t indices[14];
  if (!fread(image, sizeof image, 1, fopen("0.bin", "rb"))) return 99;
  if (!fread(indices, sizeof indices, 1, fopen("1.bin", "rb"))) return 99;
  void *workspace = malloc(model_workspace_bytes());
  const int status = model_run(image, indices, outputs, outputs + MODEL_OUT_PROTO_COUNT, workspace);
  fwrite(outputs, sizeof outputs, 1, stdout);
  return status;
}
"""


@pytest.mark.parametrize(
    ("isa", "machine", "able", "unable"),
    [
        ("neon", "aarch64", "cortex-a72", None),
        ("neoni8mm", "aarch64", "max", "neoverse-n1"),
        ("sse41", "x86_64", "Nehalem", "qemu64"),
        ("avx512vnni", "x86_64", None, "Nehalem"),
    ],
)
def test_it_runs_on_a_cpu_with_its_isa_and_says_so_on_another(
    exported, tmp_path, isa, machine, able, unable
):
    _, expected = exported(isa)
    compiler = f"{machine}-linux-gnu-gcc"
    run("make", f"CC={compiler}", STRICT, "LDFLAGS=-static", cwd=tmp_path)
    (tmp_path / "caller.c").write_text(CALLER)
    run(compiler, "-static", "caller.c", "libmodel.a", "-lm", "-o", "caller", cwd=tmp_path)

    def on(cpu):
        command = f"qemu-{machine}", "-cpu", cpu, "caller"
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        return done.returncode, np.frombuffer(done.stdout, "f4")

    if able:
        status, outputs = on(able)
        assert status == 0
        assert_near(np.split(outputs, [expected[0].size]), expected)
    if unable:
        status, outputs = on(unable)
        assert status == 1 and outputs.size and not outputs.any()


def test_a_compiler_for_another_machine_is_told_so(exported, tmp_path):
    exported("neon")
    with pytest.raises(AssertionError, match="exported for 64-bit Arm: set CC"):
        run("make", "CC=x86_64-linux-gnu-gcc", cwd=tmp_path)


@pytest.mark.parametrize(
    ("target", "isa", "products"),
    [
        ("aarch64-macos", "neondot", ["libmodel.so", "main"]),
        # Zig would take minutes to build the C library that linking needs.
        ("x86_64-windows-gnu", "avx2", ["libmodel.a", "main.o"]),
    ],
)
def test_it_cross_compiles(exported, tmp_path, target, isa, products):
    exported(isa)
    zig = f"{sys.executable} -m ziglang"
    tools = f"CC={zig} cc -target {target}", f"AR={zig} ar", "FLAGS_neondot=-mcpu=apple_m1"
    run("make", *tools, STRICT, *products, cwd=tmp_path)
    library = (tmp_path / products[0]).read_bytes()
    assert b"model_run" in library and (tmp_path / "model.weights").read_bytes() in library
    assert not (tmp_path / "uk_jobs.o").read_bytes().startswith(b"\x7fELF")
