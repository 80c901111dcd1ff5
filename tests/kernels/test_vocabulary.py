"""Every step of every ISA against its scalar definition, and the contract that lists them."""

import platform
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ukern._native import lib

pytestmark = pytest.mark.host
jinja2 = pytest.importorskip("jinja2")

HERE, ROOT = Path(__file__).parent, Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))
from generator import isa as records  # noqa: E402
from generator import render, vocabulary, vocabulary_page  # noqa: E402
from generator.tables import Refused  # noqa: E402
from generator.vocabulary import contract  # noqa: E402
from generator.vocabulary.step import Prototype  # noqa: E402

sys.path.pop(0)

ISAS = {isa.name: isa for isa in records.ISAS}
SOURCES = ROOT / "generated/src"
SEED, CASES = 14, 1000
MACHINES = {"x86": "x86_64", "arm": "aarch64", "any": platform.machine()}


def header(isa):
    return render.environment().get_template(f"isa/{isa.vocabulary}.h.j2").render(isa=isa)


def promised(isa):
    return [step for step in vocabulary.steps() if step.needs.holds(isa)]


def runs_here(*features):
    return all(getattr(lib, f"UK_CPU_{name}") & lib.uk_cpu_features() for name in features)


def with_stand_in(isa):
    """A record that this CPU can run, where that takes no more than a stand-in."""
    if (
        isa.vector_bytes == 64
        and not runs_here(*isa.features)
        and Path("/usr/include/simde").exists()
    ):
        flags = "-Wno-psabi", "-include", str(ROOT / "tests/build/avx512bf16_stand_in.h")
        return replace(isa, flags=(*ISAS["avx2"].flags, *flags), features=("AVX2",))
    if "AVXVNNI" not in isa.features or runs_here("AVXVNNI"):
        return isa
    flags = "-mno-avxvnni", "-include", str(ROOT / "tests/build/avxvnni_stand_in.h")
    flags += ("-DUK_HAS_AVX512VNNI",) * runs_here("AVX512VNNI")
    return replace(isa, flags=(*isa.flags, *flags), features=("AVX2",))


def build(isa, folder, steps, text):
    """Returns the command that runs the check, which is none if this CPU cannot."""
    machine = MACHINES.get(isa.arch)
    native = machine == platform.machine()
    compiler, emulator = ("cc", []) if native else (f"{machine}-linux-gnu-gcc", [f"qemu-{machine}"])
    if isa.arch == "wasm":
        compiler, emulator = "clang", ["node", "--no-warnings", HERE / "in_wasi.mjs"]
        isa = replace(isa, flags=(*isa.flags, "--target=wasm32-wasi"))
        if not Path("/usr/include/wasm32-wasi").exists():
            pytest.skip("needs wasi-libc")
    if not all(map(shutil.which, [compiler, *emulator[:1]])):
        pytest.skip(f"needs {compiler} and {emulator[:1]}")
    template = render.environment().from_string((HERE / "vocabulary_check.c.j2").read_text())
    pointer_types = ["void *", "char *", "const void *", "const char *", "const uint8_t *"]
    (folder / f"isa_{isa.name}.h").write_text(text)
    (folder / "check.c").write_text(
        template.render(
            isa=isa, steps=steps, capabilities=records.CAPABILITIES, prototype=Prototype.of,
            pointer_types=pointer_types,
        )
    )  # fmt: skip
    flags = "-O2", "-ffp-contract=off", "-static", f"-I{HERE}", f"-I{SOURCES}", *isa.flags
    subprocess.run([compiler, *flags, "check.c", "-lm", "-o", "check"], cwd=folder, check=True)
    if not (runs_here(*isa.features) if native else isa.arch != "x86"):  # qemu's x86 lacks too much
        return None
    return [*emulator, folder / "check", str(SEED), str(CASES)]


def run(command):
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("name", ISAS)
def test_every_step_matches_its_definition(name, tmp_path):
    isa = with_stand_in(ISAS[name])
    if not (command := build(isa, tmp_path, promised(isa), header(isa))):
        pytest.skip(f"it compiles, but this CPU cannot run {name}")
    done = run(command)
    failures = "".join(re.findall(r"FAILED.*\n(?:  .*\n)*", done.stdout))
    assert done.returncode == 0, failures or f"{done.stdout.split()[-1]} crashed"
    assert done.stdout.split() == [step.name for step in promised(isa)]


@pytest.mark.parametrize(
    ("name", "old", "new", "crashes"),
    [
        ("vf_max", "return a > b ? a : b;", "return b > a ? b : a;", False),
        ("vi_mul_fraction", "+ (1 << 30))", "+ (1 << 30) - 1)", False),
        ("vi_load_u8", "return *(const uint8_t *)p;", "return *(volatile vi *)p & 255;", True),
        ("vf_store_f16", "memcpy(p, &h, 2);", "memcpy(p, &h, 2); ((char *)p)[2] = 0;", False),
    ],
)
def test_a_wrong_step_is_found(name, old, new, crashes, tmp_path):
    isa, steps = ISAS["scalar"], [step for step in vocabulary.steps() if step.name == name]
    assert header(isa).count(old) == 1
    done = run(build(isa, tmp_path, steps, header(isa).replace(old, new)))
    assert done.returncode != 0
    assert done.stdout.split() == [name] if crashes else f"FAILED {name}" in done.stdout


@pytest.mark.parametrize(
    ("capability", "step"), [("byte_insert", "vi_insert_bytes"), ("permute", "vi_load_packed_x24")]
)
def test_a_step_that_a_capability_promises_is_missed_by_name(capability, step, monkeypatch):
    claiming = ISAS["avx2"].extend("avx2more", "-mavx2", "AVX2", capability)
    monkeypatch.setattr(render, "ISAS", (claiming,))
    with pytest.raises(
        Refused, match=rf"avx2.h.j2 lacks, on avx2more: .*{step} \(for `{capability}`"
    ):
        render.render()


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("vf_unheard_of", "does not list"),
        ("lane_load", "does not list"),  # the vocabulary's own helper
        ("vi_gather64", "is for V ≥ 64, on avx2"),
    ],
)
def test_a_template_may_use_only_what_is_listed_for_its_isa(call, reason, monkeypatch):
    variant = next(v for v in render.collect()["copy"] if v.isa.name == "avx2")
    monkeypatch.setattr(render, "collect", lambda explored=None: {"copy": [variant]})
    monkeypatch.setattr(render, "laid_out", lambda source: source.replace("vi_load(", f"{call}("))
    with pytest.raises(Refused, match=rf"templates/copy.c.j2 uses {call}, which .*{reason}"):
        render.render()


def test_so_may_a_header_that_a_template_includes(tmp_path, monkeypatch):
    header = shutil.copytree(ROOT / "templates", tmp_path / "templates") / "gemm_panels.h"
    header.write_text(header.read_text().replace("vi_store_n(", "vi_store_some("))
    variant = render.collect()["gemm"][0]
    monkeypatch.setattr(render, "collect", lambda explored=None: {"gemm": [variant]})
    monkeypatch.setattr(render, "TEMPLATES", header.parent)
    with pytest.raises(Refused, match=r"templates/gemm_panels.h uses vi_store_some"):
        render.render()


def test_every_step_is_used_by_a_template_or_by_another_step():
    used = {"VI_DOT_OFFSET"}  # a constant, which nothing calls
    for path in SOURCES.iterdir():
        used |= contract.called(re.sub(r"(?m)^(UK_\w+LINE|#define) [^(\n]*", "", path.read_text()))
    assert [step.name for step in vocabulary.steps() if step.name not in used] == []


def test_no_step_is_listed_twice():
    names = [step.name for step in vocabulary.steps()]
    assert len(names) == len(set(names))


def test_the_reference_page_is_fresh():
    fresh = vocabulary_page.PAGE.read_text(encoding="utf-8") == vocabulary_page.page()
    assert fresh, "run `make vocabulary`"
