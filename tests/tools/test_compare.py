"""`ukern compare`, on made-up runs."""

import json

import pytest

STEADY = (99, 100, 100, 100, 101)
NOISY = (80, 90, 100, 115, 140)


def runs(name, samples, scale=1, **fields):
    common = {"name": name, "run_name": name, "run_type": "iteration", "time_unit": "ns"}
    return [common | {"real_time": scale * time} | fields for time in samples]


def document(entries, **context):
    return json.dumps({"context": context, "benchmarks": entries}, indent=1)


@pytest.fixture
def compare(command, tmp_path):
    def run(old, new, *options):
        for name, given in ("old.json", old), ("new.json", new):
            data = document(given) if isinstance(given, list) else given
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return command("compare", tmp_path / "old.json", tmp_path / "new.json", *options)

    return run


@pytest.mark.parametrize(
    ("samples", "scale", "options", "status", "shown"),
    [
        (STEADY, 1.2, (), 1, "+20.0%"),
        (STEADY, 0.8, (), 0, "-20.0%"),
        (STEADY, 1.04, (), 0, None),
        (STEADY, 1.045, ("--threshold", 2), 1, "+4.5%"),
        (STEADY, 1.2, ("--threshold", 25), 0, None),
        (NOISY, 1.2, (), 0, None),
        (NOISY, 3, (), 1, "+200.0%"),
        ((*STEADY, 5000), 1.2, (), 1, "+20.0%"),
        ((100,), 1.2, (), 1, "+20.0%"),
    ],
)
def test_only_changes_beyond_threshold_and_spread_show(
    compare, samples, scale, options, status, shown
):
    same = runs("same", STEADY)
    found = compare(same + runs("moved", samples), same + runs("moved", samples, scale), *options)
    assert found[0] == status and "same" not in found[1]
    lines = [line for line in found[1].splitlines() if "moved" in line]
    assert [shown in line for line in lines] == ([True] if shown else [])


@pytest.mark.parametrize(
    ("mhz", "scale", "status"), [(3000, 1.1, 0), (3000, 1.2, 1), (3300, 1.1, 1), (3600, 1.1, 1)]
)
def test_what_a_slower_clock_explains_is_no_regression(compare, mhz, scale, status):
    old = document(runs("a", STEADY), cpu="Zen", mhz_per_cpu=3300)
    assert compare(old, document(runs("a", STEADY, scale), cpu="Zen", mhz_per_cpu=mhz))[0] == status


def passes(name, times, control=20e-9):
    """Three steady samples in each process."""
    controls = control if isinstance(control, tuple) else (control,) * len(times)
    return [
        entry
        for i, (time, own) in enumerate(zip(times, controls, strict=True))
        for entry in runs(name, (time,) * 3, pass_index=i, control_seconds=own)
    ]


@pytest.mark.parametrize(
    ("times", "control", "verdict"),
    [
        ((125, 126, 125), 20e-9, "1 slower"),
        ((125, 126, 125), 25e-9, "1 unchanged"),
        ((160, 161, 160), 25e-9, "1 slower"),
        ((100, 160, 160), 20e-9, "1 inconclusive"),
        ((100, 100, 160), 20e-9, "1 inconclusive"),
        ((125, 126, 220), (20e-9, 20e-9, 35e-9), "1 slower"),
        ((125, 126, 125), "fast", "1 slower"),
    ],
)
def test_every_calm_pass_must_be_behind_by_more_than_the_control(compare, times, control, verdict):
    status, output, _ = compare(passes("a", (100, 101, 100)), passes("a", times, control), "--all")
    assert verdict in output and status == (verdict == "1 slower")
    assert ("too noisy to tell" in output) == (verdict == "1 inconclusive")


@pytest.mark.parametrize("control", ["memcpy", "NumPy", "ONNX Runtime, no reorders"])
def test_controls_take_out_drift_and_are_never_flagged(compare, control):
    def run(own, machine):
        rivals = runs(f"a/{control}", STEADY, machine) + runs(f"b/{control}", STEADY, machine)
        return rivals + runs("a", STEADY, own * machine) + runs("b", STEADY, machine)

    status, output, _ = compare(run(1, 1), run(1, 1.3))
    assert status == 0 and "2 unchanged, 2 controls" in output and "+30.0%" in output
    for machine in 0.8, 1, 1.3:
        status, output, _ = compare(run(1, 1), run(1.25, machine))
        assert status == 1 and "1 slower, 0 faster, 0 inconclusive, 1 unchanged" in output


def test_controls_that_disagree_give_no_verdict(compare):
    def run(scale):
        return document(
            runs("a", STEADY) + runs("a/memcpy", STEADY, scale), cpu="Zen", mhz_per_cpu=3000
        )

    status, output, _ = compare(run(1.5), run(1))
    assert status == 0 and "1 inconclusive" in output


def test_in_one_process_a_variants_other_cases_must_back_a_change(compare):
    def run(*scales):
        samples = 96, 96, 100, 100, 103, 103
        return [e for i, scale in enumerate(scales) for e in runs(f"uk_a/{i}", samples, scale)]

    status, output, _ = compare(run(1, 1, 1), run(1.25, 1, 1))
    assert status == 0 and "1 inconclusive" in output
    assert "3 slower" in compare(run(1, 1, 1), run(1.25, 1.25, 1.25))[1]


def test_units_and_encodings_change_nothing(compare):
    new = document(runs("a", STEADY, 1e-3, time_unit="us")).replace("\n", "\r\n")
    for encoding in "utf-8-sig", "utf-16":
        status, output, _ = compare(runs("a", STEADY), new.encode(encoding))
        assert status == 0 and "1 compared: 0 slower, 0 faster" in output


def test_aggregates_serve_where_there_are_no_repetitions(compare):
    def aggregates(median, deviation):
        return [
            runs("a", [time], run_type="aggregate", aggregate_name=name)[0]
            for name, time in (("median", median), ("stddev", deviation))
        ]

    assert compare(aggregates(100, 1), aggregates(120, 1))[0] == 1
    assert compare(aggregates(100, 15), aggregates(120, 15))[0] == 0


def test_a_newly_wrong_result_is_a_regression_and_a_skipped_variant_is_not(compare):
    old = runs("a", STEADY) + runs("b", STEADY)
    status, output, _ = compare(old, runs("a", STEADY) + runs("b", [0], error_occurred=True))
    assert status == 1 and "now WRONG: b" in output
    status, output, _ = compare(old, runs("a", STEADY) + runs("b", [0], skipped=True))
    assert status == 0 and "1 timed only in" in output


def test_another_cpu_is_pointed_out_and_names_stay_text(compare):
    old, new = (runs("[b]\x1b[2J", STEADY, scale) for scale in (2, 1))
    _, output, _ = compare(document(old, cpu="Zen"), document(new, cpu="Lake"))
    assert "CPUs differ: Zen, then Lake" in output and r"[b]\x1b[2J" in output


@pytest.mark.parametrize(
    ("new", "named"),
    [
        ("", "not JSON"),
        (document(runs("a", STEADY))[:90], "not JSON"),
        ("[" * 200_000, "not JSON"),
        (b"\x89PNG\xff", "not JSON"),
        ("[]", "benchmarks"),
        ([], "no benchmark"),
        ([7], "no name"),
        (runs("another", STEADY), "no benchmark"),
        (runs("a", ["fast"]), "real_time"),
        (runs("a", [float("nan")]), "real_time"),
        (runs("a", [1], time_unit=[]), "time_unit"),
        (document(runs("a", STEADY), ukern_format=2), "format 2"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_files_that_cannot_be_compared_give_status_2(compare, new, named):
    status, _, errors = compare(runs("a", STEADY), new)
    assert status == 2 and named in errors and "new.json" in errors


def test_a_missing_file_and_a_bad_threshold_give_status_2(command, compare, tmp_path):
    assert command("compare", tmp_path / "none.json", tmp_path)[0] == 2
    assert compare(runs("a", STEADY), runs("a", STEADY), "--threshold", -1)[0] == 2
