import platform
from pathlib import Path

import pytest

from ukern._native import lib
from ukern.core import cpu

# CPUID bits, from Intel's Software Developer's Manual: leaf 1 ECX, leaf 7 EBX and leaf 7 ECX.
SSSE3, FMA, SSE41, AVX, F16C = (1 << bit for bit in (9, 12, 19, 28, 29))
AVX2, BMI2, F, DQ, BW, VL = (1 << bit for bit in (5, 8, 16, 17, 30, 31))
VBMI, VNNI = 1 << 1, 1 << 11
LEAF1, LEAF7 = SSSE3 | FMA | SSE41 | AVX | F16C, AVX2 | BMI2 | F | DQ | BW | VL

USABLE = """
    from ukern.core import cpu
    print(*list(cpu.in_use()))
"""
TRANSPOSE = """
    import numpy as np, ukern
    x = np.arange(70 * 90, dtype="i4").reshape(70, 90)
    plan = ukern.plan(ukern.transpose, x)
    assert (plan() == x.T).all()
"""


@pytest.mark.parametrize(
    "leaf1, leaf7_ebx, leaf7_ecx, xcr0, expected",
    [
        pytest.param(LEAF1, LEAF7, VNNI | VBMI, 0xE7, "SSE41 AVX2 AVX512 AVX512VNNI AVX512VBMI"),
        pytest.param(LEAF1, LEAF7, VNNI, 0xE7, "SSE41 AVX2 AVX512 AVX512VNNI", id="Cascade Lake"),
        pytest.param(LEAF1, LEAF7, VBMI, 0xE7, "SSE41 AVX2 AVX512 AVX512VBMI", id="Cannon Lake"),
        pytest.param(LEAF1, LEAF7, VNNI | VBMI, 0x07, "SSE41 AVX2", id="the OS saves no zmm"),
        pytest.param(LEAF1, LEAF7, VNNI | VBMI, 0x03, "SSE41", id="the OS saves no ymm"),
        pytest.param(LEAF1, AVX2 | BMI2 | F, 0, 0xE7, "SSE41 AVX2", id="Knights Landing"),
        pytest.param(LEAF1 & ~FMA, LEAF7, 0, 0xE7, "SSE41", id="FMA hidden by a hypervisor"),
        pytest.param(LEAF1, AVX2, 0, 0x07, "SSE41", id="BMI2 hidden by a hypervisor"),
        pytest.param(SSSE3, 0, 0, 0, "", id="Core 2"),
    ],
)
def test_x86_features_need_both_the_cpu_and_the_os(leaf1, leaf7_ebx, leaf7_ecx, xcr0, expected):
    bits = sum(getattr(lib, f"UK_CPU_{name}") for name in expected.split())
    assert lib.uk_x86_features(leaf1, leaf7_ebx, leaf7_ecx, xcr0) == bits


@pytest.mark.host
@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86's flags")
def test_detection_agrees_with_linux(python):
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {
        "scalar": set(),
        "sse41": {"sse4_1"},
        "avx2": {"avx2", "fma", "f16c", "bmi2"},
        "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
        "avx512vnni": {"avx512_vnni"},
        "avx512vbmi": {"avx512vbmi"},
    }
    expected = [name for name in needs if needs[name] <= flags and cpu.isas()[name].built]
    assert python(USABLE, UKERN_MAX_ISA="").split() == expected


@pytest.mark.parametrize("place", [0, 1, -2])
def test_max_isa_caps_what_plans_use(python, place):
    usable = list(cpu.in_use())
    allowed = usable[: place % len(usable) + 1]
    script = (
        f"{USABLE}{TRANSPOSE}    print(*[k.split('__')[1].split('_')[0] for k in plan.kernels])"
    )
    in_use, in_plan = python(script, UKERN_MAX_ISA=allowed[-1].upper()).splitlines()
    assert in_use.split() == allowed
    assert in_plan and set(in_plan.split()) <= set(allowed)


def test_an_unknown_max_isa_is_named_with_the_choices(monkeypatch):
    monkeypatch.setenv("UKERN_MAX_ISA", "avx9")
    with pytest.raises(ValueError, match=r"UKERN_MAX_ISA is 'avx9'.*scalar, sse41, avx2"):
        cpu.in_use.__wrapped__()


def test_caches_are_read_from_sysfs(tmp_path, monkeypatch):
    rows = ("1 Data 48K", "1 Instruction 32K", "2 Unified 1280K", "3 Unified 54M")
    for index, row in enumerate(rows):
        (tmp_path / f"index{index}").mkdir()
        for field, text in zip(("level", "type", "size"), row.split(), strict=True):
            (tmp_path / f"index{index}" / field).write_text(f"{text}\n")
    monkeypatch.setattr(cpu, "SYSFS_CACHES", str(tmp_path))
    assert cpu.caches.__wrapped__() == (48 << 10, 1280 << 10, 54 << 20)


def test_it_works_where_sys_proc_and_home_are_unreadable(python):
    script = """
    import builtins, os
    del os.environ["UKERN_PROFILE"]
    real_open = builtins.open

    def sandboxed(path, mode="r", *args, **kwargs):
        if str(path).startswith(("/sys", "/proc")) or set(mode) & set("wax"):
            raise PermissionError(path)
        return real_open(path, mode, *args, **kwargs)

    builtins.open = sandboxed
    from ukern.core import cpu, threads
    assert cpu.caches() == cpu.Caches() and cpu.name() and threads.default_threads() >= 1
    """
    environment = {
        "HOME": "/dev/null",
        "XDG_CONFIG_HOME": "",
        "PYTHONWARNINGS": "error::UserWarning",
    }
    assert python(f"{script}{TRANSPOSE}    print('ran')", **environment) == "ran"
