"""What release 0.1.0 wrote, and what its manual showed, still work. released/ holds both."""

import json
from pathlib import Path

import pytest
from calls import save_model
from test_docs import run_examples

from ukern.core import cpu
from ukern.harness.bench import comparison

RELEASED = Path(__file__).with_name("released")
TUNING = json.loads((RELEASED / "tuning.json").read_text())["cpus"]
# No tuner would find these faster, and with them a layer's bits would depend on the threads.
UNFUSED_IN_CONVOLUTIONS = {
    (f"product/f4f4/KP/{m}x{k}x64/gemm/panels_of_{n}", "kernel", f"uk_f32_gemm_{rows}x{n}__sse41")
    for m in ("256", "1K")
    for k, rows, n in ((256, 6, 8), (64, 2, 16))
}


@pytest.mark.parametrize("machine", TUNING)
def test_every_entry_of_its_tuning_file_still_applies(machine, python):
    """Each entry differs from the default, so one that is passed over shows."""
    name, isa = machine.rsplit(" ", 1)
    if isa not in cpu.in_use():
        pytest.skip(f"needs {isa}")
    script = f"""
    import functools, json, runpy, warnings
    import ukern
    from ukern.core import cpu

    warnings.simplefilter("error")
    cpu.name, cpu.caches = lambda: {name!r}, lambda: cpu.Caches(32 << 10, 512 << 10, 32 << 20)
    # Winograd's algorithm would leave one layer's direct product unplanned.
    ukern.Conv2d = functools.partial(ukern.Conv2d, algorithm="direct")
    made = runpy.run_path({str(RELEASED / "calls.py")!r})["decisions"]()
    print(json.dumps([(d.key, d.knob, d.value) for d in made]))
    """
    output = python(script, UKERN_PROFILE=str(RELEASED / "tuning.json"), UKERN_MAX_ISA=isa)
    entries = {(key, *pair) for key, knobs in TUNING[machine].items() for pair in knobs.items()}
    assert len(entries) > 50
    assert entries - set(map(tuple, json.loads(output))) == UNFUSED_IN_CONVOLUTIONS & entries


def test_its_benchmark_compares_whole_with_a_new_one(command, tmp_path):
    old, new = RELEASED / "benchmark.json", tmp_path / "new.json"
    rows = json.loads(old.read_text())["benchmarks"]
    names = {row["run_name"] for row in rows if "real_time" in row and not row.get("skipped")}
    assert len(names) == 8 and set(comparison.read(old).timings) == names
    pattern = r"x32_transpose_\dx\d__scalar/64$|^transpose/x32/64$|^qadd/49x512$|1x4__scalar_fixed"
    assert command("bench", "--filter", pattern, "--passes", 1, "--json", new)[0] == 0
    assert names <= set(comparison.read(new).timings)
    status, output, errors = command("compare", old, new)
    assert status in (0, 1) and output and not errors


@pytest.mark.parametrize("page", sorted(RELEASED.glob("*.md")), ids=lambda page: page.name)
def test_the_examples_of_its_manual_run(page, python, tmp_path):
    save_model(tmp_path / "model.onnx", resolution=224)  # its README took one for granted
    run_examples(page, python, tmp_path)
