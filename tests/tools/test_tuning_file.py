"""Whatever the tuning file holds, results are right and there is one warning at most."""

import json
import os
import random
import warnings

import numpy as np
import pytest

import ukern
from ukern.core import cpu, kernels, tuning
from ukern.core.choices import Chooser
from ukern.core.target import host
from ukern.harness.tuner import store

X = np.arange(200 * 300, dtype="i4").reshape(200, 300)
ABSURD = (
    0,
    -1,
    1,
    3,
    2**63,
    1e308,
    float("nan"),
    True,
    None,
    "",
    "uk_gone",
    [],
    [[4096]],
    {"a": 1},
)


def decisions():
    request = ukern.plan(ukern.transpose, X, threads=2).request
    return request.program(Chooser({})).decisions


def chosen():
    return host().usable("transpose", "x32")[-1].name


def sound_text():
    knobs = {d.knob: d.values[0] for d in decisions()} | {"kernel": chosen()}
    cpus = {tuning.cpu_key(): {decisions()[0].key: knobs}}
    return json.dumps({"version": 1, "cpus": cpus}, indent=2)


def follow(file, data):
    """The kernels that are chosen under a file, and the warnings that it costs."""
    file.write_bytes(data)
    tuning.reload()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        np.testing.assert_array_equal(ukern.transpose(X, threads=2), X.T)
        plan = ukern.plan(ukern.transpose, X)
    assert len(caught) <= 1 and all(str(file) in str(w.message) for w in caught)
    assert file.read_bytes() == data
    return plan.kernels, len(caught)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_followed_as_editors_save_it(tuning_file, encoding):
    data = sound_text().replace("\n", "\r\n").encode(encoding)
    assert follow(tuning_file, data) == ((chosen(),), 0)


@pytest.mark.parametrize(
    ("spoil", "warned"),
    [
        (lambda text: text[: len(text) // 2], 1),
        (lambda text: text.replace('"version": 1', '"version": 2'), 1),
        (lambda text: "[" * 200_000, 1),
        (lambda text: "[]", 1),
        (lambda text: text + " " * tuning.MOST_BYTES, 1),
        (lambda text: text.replace(tuning.cpu_key(), "another CPU"), 0),
        (lambda text: text.replace(chosen(), "uk_from_another_build"), 0),
        (lambda text: text.replace(chosen(), host().usable("transpose", "x8")[0].name), 0),
        (lambda text: "", 0),
    ],
    ids=["cut", "newer", "deep", "list", "huge", "other CPU", "unknown", "other type", "empty"],
)
def test_a_bad_file_gives_the_defaults(tuning_file, spoil, warned):
    defaults, text = ukern.plan(ukern.transpose, X).kernels, sound_text()
    assert follow(tuning_file, spoil(text).encode()) == (defaults, warned)


def test_a_variant_of_an_isa_that_is_not_in_use_is_passed_over(tuning_file):
    foreign = next(k for k in kernels.family("transpose") if k.type == "x32" and not k.supported)
    used, _ = follow(tuning_file, sound_text().replace(chosen(), foreign.name).encode())
    assert foreign.name not in used


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_not_a_file_is_not_read(tuning_file, make):
    make(tuning_file)
    with pytest.warns(UserWarning, match="not a regular file"):
        np.testing.assert_array_equal(ukern.transpose(X), X.T)


def test_mutated_bytes_never_give_a_wrong_result(tuning_file):
    rng, sound, warned = random.Random(0), sound_text().encode(), []
    for _ in range(200):
        data = bytearray(sound)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            piece = rng.choice((rng.randbytes(1), b"9" * 5000, b"-", b"{", b"", data[at // 2 : at]))
            data[at : at + rng.randint(0, 4)] = piece
        warned.append(follow(tuning_file, bytes(data))[1])
    assert set(warned) == {0, 1}


def test_absurd_values_anywhere_never_give_a_wrong_result(tuning_file):
    text, key = sound_text(), decisions()[0].key
    entry = ("cpus", tuning.cpu_key(), key)
    paths = [("version",), entry[:1], entry[:2], entry, *((*entry, d.knob) for d in decisions())]
    for *parents, last in paths:
        for value in ABSURD:
            document = node = json.loads(text)
            for parent in parents:
                node = node[parent]
            node[last] = value
            follow(tuning_file, json.dumps(document).encode())


def test_the_default_file_is_in_the_users_config_folder(python, tmp_path):
    script = "from ukern.core import tuning; print(tuning.path())"
    path = python(script, UKERN_PROFILE="", HOME=str(tmp_path), XDG_CONFIG_HOME="")
    assert path.startswith(str(tmp_path)) and path.endswith("ukern/tuning.json")


@pytest.mark.parametrize(("earlier", "later"), [("avx2", "avxvnni"), ("neondot", "neoni8mm")])
def test_entries_from_before_a_cpus_isa_was_added_are_followed_and_kept(
    tuning_file, monkeypatch, earlier, later
):
    old = {"a": {"depth": 256}, "b": {"depth": 64}}
    tuning_file.write_text(json.dumps({"version": 1, "cpus": {f"{cpu.name()} {earlier}": old}}))
    monkeypatch.setattr(cpu, "in_use", lambda: ("scalar", earlier, later))
    assert tuning.in_force() == old
    store.save({("a", "depth"): None, ("c", "depth"): 32})
    assert tuning.in_force() == {"b": {"depth": 64}, "c": {"depth": 32}}
    monkeypatch.setattr(cpu, "in_use", lambda: ("scalar", earlier))
    tuning.reload()
    assert tuning.in_force() == old
