import ctypes
import os
import re
import time

import pytest

from ukern.core import cpu, kernels
from ukern.harness import cli, families
from ukern.harness.commands import fuzz
from ukern.harness.draws import Draw
from ukern.harness.fuzzer.search import search
from ukern.harness.fuzzer.targets import Target, targets
from ukern.harness.fuzzer.walks import WALKS
from ukern.harness.fuzzer.worker import Worker
from ukern.harness.trial import Mismatch

pytestmark = pytest.mark.host


def crashes_on_wide_rows(d, note):
    height, width = d.integer(1, 100), d.integer(1, 100)
    note(f"{height} by {width}")
    if width >= 37:
        ctypes.string_at(8, 1)


def is_wrong_under_its_cap(d, note):
    if d.integer(0, 1000) > 500:
        raise Mismatch(" ".join(cpu.in_use()))


def hangs(d, note):
    time.sleep(600)


def needs_a_package(d, note):
    raise ImportError("install the `imaginary` extra")


def test_a_crash_in_c_is_reported_by_name_with_a_shrunk_case(monkeypatch, capsys):
    monkeypatch.setattr(fuzz, "targets", lambda _: [Target("uk_broken", crashes_on_wide_rows)])
    assert cli.run(["fuzz", "--seed", "3"]) == 1
    output = capsys.readouterr().out
    assert "FAILED uk_broken: crashed with SIGSEGV" in output
    assert "  1 by 37\n  choices [0, 1, 37]\n" in output
    assert "--filter '^uk_broken$' --seed 3" in output


def test_an_operator_runs_under_its_cap_and_a_seed_repeats_the_run():
    def run(seed):
        target = Target("wrong/scalar", is_wrong_under_its_cap, "scalar")
        findings = search([target], 60, seed, lambda fraction, note: None)
        return findings.failure[1], findings.cases

    outcome, cases = run(5)
    assert (outcome.fault, outcome.choices) == ("scalar", [0, 501])
    assert run(5) == (outcome, cases)


def test_printed_choices_replay_the_case():
    d = Draw.replaying([0, 1, 37])
    assert (d.integer(1, 100), d.integer(1, 100)) == (1, 37)


def test_a_hang_is_a_fault():
    outcome = Worker("", hang_seconds=0.2).run(Target("hangs", hangs), lambda low, high: low)
    assert outcome.fault == "no answer in 0.2 seconds"


def test_a_missing_extra_is_named_and_is_no_success(monkeypatch, capsys):
    monkeypatch.setattr(fuzz, "targets", lambda _: [Target("needy", needs_a_package)])
    assert cli.run(["fuzz"]) == 2
    assert "skipped needy: install the `imaginary` extra" in capsys.readouterr().out


def test_every_variant_and_every_operator_under_every_cap_is_a_target():
    caps = list(cpu.in_use())
    expected = {f"{family}/{cap}" for family in families.defining("draw_call") for cap in caps}
    expected |= {f"lengths/{name}/{cap}" for name in WALKS for cap in caps}
    expected |= {name for name, kernel in kernels.variants().items() if kernel.supported}
    assert {target.name for target in targets()} == expected


def test_a_sound_library_passes_and_leaves_no_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.run(["fuzz", "--filter", "^qadd/scalar|x8_copy", "--budget", "1"]) == 0
    assert re.search(r"^[1-9]\d* cases on .*\nno fault found", capsys.readouterr().out, re.M)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "options, message",
    [
        (["--filter", "no_such_kernel"], "matches no supported variant"),
        (["--filter", "("], "not a regular expression"),
        (["--budget", "0"], "--budget must be a positive"),
        (["--budget", "nan"], "--budget must be a positive"),
    ],
)
def test_bad_options_are_refused(capsys, options, message):
    assert cli.run(["fuzz", *options]) == 2
    assert message in capsys.readouterr().err
