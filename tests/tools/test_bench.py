"""`ukern info`, `list` and `bench`. The timings are real, so only their form is checked."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from ukern._native import ffi
from ukern.core import cpu, kernels, tuning
from ukern.core.program import Work
from ukern.harness import families, terminal
from ukern.harness.bench import measuring, passes, summary, sweep, tables, timing
from ukern.harness.bench.measuring import Row
from ukern.harness.bench.timing import Timing

GOOGLES_COMPARE = Path("/usr/share/benchmark/compare.py")  # Debian's libbenchmark-tools
SMALL = r"uk_x32_transpose_4x4__[a-z0-9]+/32$|^transpose/x32/32$"


def row(case, entrant, microseconds, group="adds"):
    return Row(
        case if entrant == "ukern" else f"{case}/{entrant}", case, group, entrant,
        timing=Timing((microseconds * 1e-6,) * 3, 1), elements=1, work=Work(1), limit=1e-6,
    )  # fmt: skip


def cells(text, label):
    """Those of the first line that starts with the label."""
    return next(re.split(r"\s{2,}", s.strip())[1:] for s in text.splitlines() if label in s)


def test_info_names_the_cpu_the_isas_and_the_state_of_tuning(command, tuning_file):
    status, output, _ = command("info")
    assert status == 0 and cpu.name() in output and str(tuning_file) in output
    assert cells(output, "ISAs in use")[0].split() == [n for n, i in cpu.isas().items() if i.usable]
    tuning_file.write_text("{")
    assert "not JSON" in command("info")[1]
    cpus = {tuning.cpu_key(): {"a": {"kernel": "uk_gone"}, "b": {"depth": 256}}, "another": {}}
    tuning_file.write_text(json.dumps({"version": 1, "cpus": cpus}))
    assert re.search("2 classes.*lacks their variants: 1.*other CPUs.*: 1", command("info")[1])


def test_list_gives_every_row_of_the_generated_lists(command):
    lists = Path(__file__).parents[2].glob("generated/lists/*.h")
    names = {
        n for p in lists if p.stem != "probe" for n in re.findall(r", (uk_\w+)", p.read_text())
    }
    listed = json.loads(command("list", "--json")[1])
    assert sorted(entry["name"] for entry in listed) == sorted(names)
    for entry in listed:
        assert entry["supported"] == cpu.isas()[entry["isa"]].usable
        assert f"_{entry['family']}_" in entry["name"]
    lines = command("list", "--filter", "x32_transpose_4x4__(neon|sse41)$")[1].splitlines()
    assert len(lines) == 2 and any("skipped" in line for line in lines)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("list", "--filter", "nothing"), "nothing"),
        (("bench", "--filter", "nothing"), "nothing"),
        (("bench", "--filter", "["), "regular expression"),
        (("bench", "--threads", "1,0"), "--threads"),
        (("bench", "--json", "no/such/folder.json"), "folder"),
        (("bench", "--json", "same", "--html", "same"), "different files"),
        (("bench", "--seed", 1), "--sweep"),
        (("bench", "--sweep", "--seed", -1), "--seed"),
        (("bench", "--sweep", "--cases", 2, "--filter", "nothing"), "nothing"),
    ],
    ids=str,
)
def test_bad_options_are_named(command, arguments, named):
    status, _, errors = command(*arguments)
    assert status == 2 and named in errors


def test_bench_writes_google_benchmarks_format(command, tmp_path):
    status, output, _ = command("bench", "--filter", SMALL, "--json", tmp_path / "run.json")
    assert status == 0 and re.search(r"__\w+ [*=] ", output) and "skipped" in output
    document = json.loads((tmp_path / "run.json").read_text())
    assert document["context"]["ukern_format"] == 1
    entries = {entry["name"]: entry for entry in document["benchmarks"]}
    for kernel in kernels.variants().values():
        if re.search(SMALL, name := f"{kernel.name}/32"):
            assert entries[name].get("skipped", False) != kernel.supported
    median = entries["transpose/x32/32_median"]
    assert median["bytes_per_second"] * median["real_time"] == pytest.approx(2 * 4096 * 1e9)
    samples = [e for e in document["benchmarks"] if e["name"] == "transpose/x32/32"]
    assert [e["pass_index"] for e in samples] == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert all(e["control_seconds"] > 0 for e in samples)
    assert median["label"] in kernels.variants()
    assert command("compare", tmp_path / "run.json", tmp_path / "run.json")[0] == 0


@pytest.mark.skipif(not GOOGLES_COMPARE.exists(), reason="needs libbenchmark-tools")
@pytest.mark.host
def test_googles_compare_reads_the_json(command, tmp_path):
    pytest.importorskip("scipy")
    command("bench", "--filter", SMALL, "--json", old := tmp_path / "old.json")
    document = json.loads(old.read_text())
    for entry in document["benchmarks"]:
        entry["real_time"] *= 1.25
    (new := tmp_path / "new.json").write_text(json.dumps(document))
    arguments = sys.executable, "-B", GOOGLES_COMPARE, "--no-color", "benchmarks", old, new
    output = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert cells(output, "transpose/x32/32_median")[:2] == ["+0.2500", "+0.0000"]


def test_a_wrong_variant_is_reported_and_not_timed(command, add_variant, tmp_path):
    idle = ffi.callback("uk_transpose_fn", lambda *arguments: None)
    add_variant(kernels.named("uk_x32_transpose_4x4__scalar"), "uk_idle", idle)
    arguments = "--filter", "(x32_transpose_4x4__scalar|uk_idle)/32$", "--json", tmp_path / "r"
    status, output, _ = command("bench", *arguments)
    assert status == 1 and "WRONG, so not timed: uk_idle/32" in output
    entries = json.loads((tmp_path / "r").read_text())["benchmarks"]
    assert [e["error_occurred"] for e in entries if e["run_name"] == "uk_idle/32"] == [True]


def test_operators_race_the_peers_on_each_thread_count(command, monkeypatch):
    monkeypatch.setattr("ukern.harness.bench.peers.installed", lambda: ["NumPy"])
    options = "--peers", "--threads", "1,2", "--passes", 1
    _, output, _ = command("bench", "--filter", "^transpose/x8/64$", *options)
    assert output.index("transpose/x8/64/plain") < output.index("transpose/x8/64 ")
    assert "× NumPy" in output and "transpose/x8/64/threads:2" in output
    assert "not installed: OpenCV" in output


def test_a_model_gets_a_line_for_each_layer(command, model_file):
    status, output, _ = command("bench", model_file, "--threads", "1,2")
    assert status == 0 and "model.onnx/threads:2" in output and "\x1b" not in output
    assert r"[red]first\x1b[2J" in output and "_gemm_" in output and "_depthwise_" in output
    assert cells(output, "second")[-1].endswith("%")
    model_file.write_bytes(model_file.read_bytes()[:99])
    assert command("bench", model_file)[0] == 2


def test_a_convolution_shows_its_phases_and_workspace(command):
    status, output, _ = command("bench", "--filter", "^conv/1x1_nchw/256to256_16x16$")
    phases = {"input transform", "kernel transform", "multiplication", "output transform"}
    totals = "weights reused", "packing", "packing included"
    assert status == 0 and set(cells(output, "workspace")) == {*phases, *totals, "workspace"}


def test_the_default_run_holds_every_variant_under_distinct_names():
    raced = {k.name for race in measuring.variant_races(None) for k in race.args[2]}
    assert raced == kernels.variants().keys()
    names = [case.name for case in measuring.standard_cases()]
    assert len(set(names)) == len(names)


def test_repetitions_are_interleaved():
    order = []

    def timer(name):
        return lambda iterations: order.append(name) or iterations * 1e-3

    timings = timing.race({name: timer(name) for name in "ab"})
    assert "".join(order).count("ab") > timing.REPETITIONS
    assert timings["a"].samples == (1e-3,) * timing.REPETITIONS


def telling_race(visit):
    """Its time is its process's id."""
    wrong = replace(row("b", "ukern", 1), timing=None, error="wrong")
    return [row("a", "ukern", os.getpid()), wrong if visit.first else row("b", "ukern", 1)]


def failing_race(status, visit):
    if visit.first:
        return []
    if status:
        os._exit(status)
    raise ValueError("the model has gone")


@pytest.mark.host
def test_each_pass_has_its_own_process_and_only_the_first_checks():
    pooled, wrong = passes.measure(partial(list, [telling_race]), passes=4)
    assert len(set(pooled.timing.samples)) == 4 and pooled.timing.passes[::3] == (0, 1, 2, 3)
    assert wrong.error and not wrong.timing


@pytest.mark.host
@pytest.mark.parametrize(("status", "named"), [(0, "has gone"), (7, "died, with code 7")])
def test_a_later_pass_that_fails_says_why(status, named):
    with pytest.raises((ValueError, OSError), match=named):
        passes.measure(partial(list, [partial(failing_race, status)]))


def variant(name, *microseconds):
    kernel, timing = kernels.named("uk_x32_transpose_4x4__scalar"), Timing(microseconds, 1)
    return replace(row("f/t/case", name, 1, "f/t"), kernel=kernel, timing=timing)


@pytest.mark.parametrize(
    ("rival", "lead", "marks"),
    [
        ((120, 121, 122), "clear", ["a *"]),
        ((101, 101, 101), "tie of 2", ["a =", "b ="]),
        ((70, 130, 190), "tie of 2", ["a =", "b ="]),
    ],
)
def test_a_lead_within_the_noise_is_a_tie(rival, lead, marks):
    rows = [variant("a", 100, 100, 100), variant("b", *rival), variant("c", 300, 300, 300)]
    assert cells(terminal.plain(summary.report(rows)), "f/t")[:3] == ["a", "case", lead]
    assert re.findall(r"\b[abc] [*=]", terminal.plain(tables.report(rows))) == marks


def test_a_noisy_run_says_so():
    assert "was steady" in terminal.plain(summary.report([variant("a", 99, 100, 101)]))
    assert "was NOISY" in terminal.plain(summary.report([variant("a", 80, 100, 160)]))


def test_the_default_run_fits_its_page_on_any_cpu(command, monkeypatch):
    """Every ISA runs, on 256 threads, noisily, and much is wrong."""
    timed = {"timing": Timing((1e-6, 2e-6, 9e-6), 1), "work": Work(10**6, 10**7), "limit": 2e-6}
    rows = [
        Row(f"{k.name}/{case.name}", f"{group}/{case.name}", group, k.name, k, **timed)
        for group, case, entrants in (race.args for race in measuring.variant_races(None))
        for k in entrants
    ]
    monkeypatch.setattr(measuring, "default_threads", lambda: 256)
    for case, threads, *_ in (race.args for race in measuring.operator_races(None, None, False)):
        name = f"{case.name}/{threads}"
        rows += (
            Row(name, name, case.group, e, threads=threads, **timed) for e in ("ukern", "memcpy")
        )
    rows += (Row(f"wrong/{i}", "", "", "ukern", error="why " * 99) for i in range(99))
    monkeypatch.setattr(passes, "measure", lambda *_: rows)
    status, output, _ = command("bench")
    lines, set_up, progress = output.splitlines(), 10, 10
    assert status == 1 and "94 more WRONG" in output and "--json" in output
    assert len(lines) + set_up + progress <= 150 and max(map(len, lines)) <= 120
    assert all(f"\n{k.family}/" in output for k in kernels.variants().values())
    assert "gemm/u8s8 " in output and "cast/f32 " in output
    assert all(case.group in output for case in measuring.standard_cases() if case.routine)
    everything = command("bench", "--all")[1]
    assert all(name in everything for name in kernels.variants()) and "wrong/98" in everything
    assert all(f"\n{k.family}/{k.type} " in everything for k in kernels.variants().values())


def test_each_list_gets_its_mean_and_lowest_against_each_peer_and_the_best():
    times = {"a": (2, 4, 16), "b": (8, 64, 4)}
    entrants = "ukern", "NumPy", "OpenCV"
    rows = [row(case, *run) for case in times for run in zip(entrants, times[case], strict=True)]
    text = terminal.plain(tables.report([*rows, row("c", "ukern", 1, "others")]))
    assert cells(text, "geometric mean") == ["25%", "4.00", "2.00", "1.00"]
    assert cells(text, "lowest") == ["12%", "2.00", "0.50", "0.50"]
    plain = [replace(r, race=f"{r.race}/plain", plain=True) for r in rows[:3]]
    text = terminal.plain(summary.report(rows + plain))
    assert cells(text, "adds") == ["NumPy", "2.00 (2.00)", "4.00 (2.00)"]
    assert cells(text, "best peer") == ["2.00 (2.00)", "1.00 (0.50)"]
    assert cells(text.partition("Operators")[2], "adds")[::2] == ["2", "25% (12%)"]


def test_a_peer_in_its_own_layout_is_shown_but_is_never_the_best():
    times = {"ukern": 2, "PyTorch": 8, "ONNX Runtime": 4, "ONNX Runtime, no reorders": 1}
    text = terminal.plain(summary.report([row("a", *run) for run in times.items()]))
    assert cells(text, "best peer") == ["2.00 (2.00)"] and cells(text, "no reorders") == [
        "0.50 (0.50)"
    ]


def test_names_reach_the_terminal_as_text():
    text = terminal.plain(tables.report([row("[red]a\x1b[2J", "ukern", 1, "[/b]\x07")]))
    assert r"[red]a\x1b[2J" in text and r"[/b]\x07" in text


def test_a_sweep_is_fixed_by_its_seed_and_covers_every_operation():
    def names(seed, count):
        return [case.name for case in sweep.drawn(seed, count)]

    assert names(1, 60)[:20] == names(1, 20) != names(2, 20)
    assert len({case.group for case in sweep.drawn(1, 60)}) >= len(families.defining("sweep"))


def test_a_sweep_times_both_calls_on_both_thread_counts(command, monkeypatch, tmp_path):
    monkeypatch.setattr("ukern.harness.bench.peers.installed", lambda: ["NumPy"])
    small = r"/transpose/\w+/\d\d?x\d\d/"
    name = next(case.name for case in sweep.drawn(5, 1000) if re.search(small, case.name))
    arguments = "--seed", 5, "--cases", 1000, "--filter", name, "--json", tmp_path / "r"
    status, output, _ = command("bench", "--sweep", *arguments)
    assert status == 0 and "seed 5" in output and cells(output, name)[0] == "NumPy"
    assert {e["run_name"] for e in json.loads((tmp_path / "r").read_text())["benchmarks"]} == {
        f"{name}/threads:{threads}{entrant}"
        for threads in (1, "default")
        for entrant in ("", "/one-shot", "/NumPy")
    }


def test_a_sweep_of_plain_calls_keeps_to_the_given_threads(command, monkeypatch, tmp_path):
    monkeypatch.setattr("ukern.harness.bench.peers.installed", lambda: ["NumPy"])
    small = r"/transpose/\w+/\d\d?x\d\d/"
    name = next(case.name for case in sweep.drawn(5, 1000) if re.search(small, case.name))
    arguments = "--seed", 5, "--cases", 1000, "--filter", name, "--json", tmp_path / "r"
    status, output, _ = command("bench", "--sweep", "--plain", "--threads", 1, *arguments)
    assert status == 0 and "plain, 1 thread" in output
    timed = {e["run_name"] for e in json.loads((tmp_path / "r").read_text())["benchmarks"]}
    assert timed == {f"{name}/threads:1", f"{name}/threads:1/NumPy"}


def test_a_sweep_lists_the_worst_first_and_counts_the_slow_corners():
    times = {"good": (10, 10, 40, 80), "tiny": (1, 4, 2, 2), "slow": (100, 100, 900, 25)}
    rows = [
        row(f"{case}/threads:1", *run)
        for case in times
        for run in zip(("ukern", "one-shot", "NumPy", "OpenCV"), times[case], strict=True)
    ]
    text = terminal.plain(sweep.report(rows))
    assert text.index("slow") < text.index("tiny") < text.index("good")
    assert cells(text, "adds") == ["3", "1.26 (0.25)", "0.79 (0.25)", "1"]


@pytest.mark.host
def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    arguments = sys.executable, "-m", "ukern.harness", "list"
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
