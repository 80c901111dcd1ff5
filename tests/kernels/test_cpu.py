import itertools
import os
import platform
from pathlib import Path

import pytest

from ukern._native import lib
from ukern.core import cpu, topology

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
    assert lib.uk_x86_features(leaf1, leaf7_ebx, leaf7_ecx, 0, xcr0) == bits


@pytest.mark.parametrize(("xcr0", "found"), [(0x07, True), (0x03, False)])
def test_avx_vnni_needs_no_avx_512(xcr0, found):
    features = lib.uk_x86_features(LEAF1, AVX2 | BMI2, 0, 1 << 4, xcr0)
    assert bool(features & lib.UK_CPU_AVXVNNI) == found and not features & lib.UK_CPU_AVX512


@pytest.mark.parametrize(("xcr0", "found"), [(0xE7, True), (0x07, False)])
def test_bfloat16_needs_avx_512(xcr0, found):
    assert bool(lib.uk_x86_features(LEAF1, LEAF7, 0, 1 << 5, xcr0) & lib.UK_CPU_AVX512BF16) == found
    assert not lib.uk_x86_features(LEAF1, LEAF7, 0, 1 << 4, xcr0) & lib.UK_CPU_AVX512BF16


@pytest.mark.host
@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86's flags")
def test_detection_agrees_with_linux(python):
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {
        "scalar": set(),
        "sse41": {"sse4_1"},
        "avx2": {"avx2", "fma", "f16c", "bmi2"},
        "avxvnni": {"avx_vnni"},
        "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
        "avx512vnni": {"avx512_vnni"},
        "avx512vbmi": {"avx512vbmi"},
        "avx512bf16": {"avx512_bf16"},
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


K, M = 1 << 10, 1 << 20
# For each kind of core: its CPUs, a file that ranks it, its threads, and its caches with their sharers.
MACHINES = {
    "two threads share a core": (
        [(range(4), "cpu_capacity 1024", "0,2", "48K 0,2", "1280K 0,2", "54M 0-3")],
        (48 * K, 1280 * K, 54 * M),
    ),
    "four cores share the last cache": (
        [(range(4), "cpu_capacity 1024", "0", "32K 0", "1024K 0-3")],
        (32 * K, 256 * K, M),
    ),
    "little cores come first": (
        [
            (range(2), "cpu_capacity 414", "0", "32K 0", "128K 0", "3072K 0-3"),
            (range(2, 4), "cpu_capacity 1024", "2", "64K 2", "512K 2", "3072K 0-3"),
        ],
        (64 * K, 512 * K, 3 * M),
    ),
    "only the clock tells them apart": (
        [
            ((0, 1), "cpufreq/cpuinfo_max_freq 3300000", "0", "32K 0", "2048K 0-1", "12M 0-3"),
            ((2, 3), "cpufreq/cpuinfo_max_freq 4700000", "2-3", "48K 2-3", "1280K 2-3", "12M 0-3"),
        ],
        (48 * K, 1280 * K, 12 * M),
    ),
}


def describe_cores(root, kinds):
    for cpus, rank, threads, *caches in kinds:
        files = dict([rank.split()]) | {"topology/thread_siblings_list": threads}
        rows = [(1, "Instruction", "64K 0"), *((i, "Data", c) for i, c in enumerate(caches, 1))]
        for index, (level, kind, cache) in enumerate(rows):
            fields = zip(
                ("level", "type", "size", "shared_cpu_list"),
                (level, kind, *cache.split()),
                strict=True,
            )
            files |= {f"cache/index{index}/{name}": text for name, text in fields}
        for number, (name, text) in itertools.product(cpus, files.items()):
            (root / f"cpu{number}" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / f"cpu{number}" / name).write_text(f"{text}\n")


@pytest.mark.parametrize("machine", MACHINES)
def test_a_big_cores_share_of_the_caches_is_read_from_sysfs(machine, tmp_path, monkeypatch):
    describe_cores(tmp_path, MACHINES[machine][0])
    monkeypatch.setattr(topology, "SYSFS_CPUS", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    assert topology.read_caches() == MACHINES[machine][1]


def test_a_process_that_is_held_to_little_cores_gets_their_caches(tmp_path, monkeypatch):
    describe_cores(tmp_path, MACHINES["only the clock tells them apart"][0])
    monkeypatch.setattr(topology, "SYSFS_CPUS", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    assert topology.read_caches() == (32 * K, M, 12 * M)


def test_macos_gives_the_caches_of_its_performance_cores(monkeypatch):
    names = {
        "hw.l1dcachesize": 64 * K, "hw.l2cachesize": 4 * M, "hw.logicalcpu": 8, "hw.physicalcpu": 8,
        "hw.perflevel0.l1dcachesize": 128 * K, "hw.perflevel0.l2cachesize": 12 * M,
        "hw.perflevel0.cpusperl2": 4,
    }  # fmt: skip
    monkeypatch.setattr(topology, "_sysctl", lambda name: names.get(name, 0))
    assert topology.read_caches() == (128 * K, 3 * M, 12 * M)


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
