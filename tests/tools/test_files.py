"""What the commands write is whole or absent, and is never one of their inputs."""

import errno
import io
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from ukern.core.files import write
from ukern.harness import files

pytestmark = pytest.mark.host


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def disk_full_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def run_arguments(model_file, monkeypatch):
    """For a model whose weights are in `weights.data`."""
    import onnx

    monkeypatch.chdir(model_file.parent)
    model = onnx.load(model_file)
    onnx.save(model, model_file, save_as_external_data=True, location="weights.data")
    np.save("x.npy", np.ones((1, 16, 9, 9), "f4"))
    return "run", "model.onnx", "x.npy", "-o"


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("name", ["model.onnx", "weights.data", "x.npy"])
def test_run_refuses_to_overwrite_an_input(command, run_arguments, tmp_path, name, link):
    if link:
        link(name, name := "out.npz")
    before = contents(tmp_path)
    status, _, errors = command(*run_arguments, name)
    assert status == 2 and "would overwrite an input" in errors and contents(tmp_path) == before


def test_tune_refuses_to_take_its_model_for_the_tuning_file(command, model_file, monkeypatch):
    monkeypatch.setenv("UKERN_PROFILE", str(model_file))
    before = contents(model_file.parent)
    assert command("tune", model_file)[0] == 2 and contents(model_file.parent) == before


def test_a_models_files_include_those_of_attributes_in_subgraphs(tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.ModelProto()
    tensor = model.graph.node.add().attribute.add().g.node.add().attribute.add().t
    tensor.external_data.add(key="location", value="deep/er.bin")
    path = tmp_path / "m.json"
    path.write_bytes(model.SerializeToString())
    assert list(files.model_files(path)) == [path, tmp_path / "deep/er.bin"]


def test_two_outputs_must_differ_even_before_they_exist(tmp_path):
    (tmp_path / "b").symlink_to("a")
    with pytest.raises(ValueError, match="different files"):
        files.refuse_inputs([tmp_path / "a", None, tmp_path / "b"], [])


def test_a_run_that_fails_half_way_keeps_the_old_file(command, run_arguments, tmp_path):
    Path("out.npz").write_text("old")
    before = contents(tmp_path)
    with disk_full_at(5000):
        status, _, errors = command(*run_arguments, "out.npz")
    assert status == 2 and "'out.npz'" in errors and contents(tmp_path) == before
    assert command(*run_arguments, "out.npz")[0] == 0
    assert np.load("out.npz")["second"].shape == (1, 64, 7, 7)


@contextmanager
def third_rename_fails():
    calls, replace = iter(range(1 << 20)), Path.replace

    def failing(*paths):
        if next(calls) == 2:
            raise OSError(errno.EIO, "Input/output error")
        return replace(*paths)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        yield


@pytest.mark.parametrize("fault", [lambda: disk_full_at(9000), third_rename_fails])
def test_an_export_that_fails_half_way_keeps_the_old_one(command, tmp_path, fault):
    old, fresh, export = tmp_path / "old", tmp_path / "fresh", ("export", "--isa", "scalar")
    assert command(*export, "--filter", "x8_transpose", "-o", old)[0] == 0
    before = contents(old)
    with fault():
        assert command(*export, "--filter", "qadd", "-o", old)[0] == 2
    assert contents(old) == before
    for folder in old, fresh:
        assert command(*export, "--filter", "qadd", "-o", folder)[0] == 0
    assert contents(old) == contents(fresh) != before


def test_a_link_is_followed_and_the_mode_stays(tmp_path):
    real, link = tmp_path / ("n" * 255), tmp_path / "link"
    link.symlink_to(real.name)
    write(link, "first")
    real.chmod(0o640)
    write(link, "second")
    assert link.is_symlink() and real.read_text() == "second"
    assert real.stat().st_mode & 0o777 == 0o640 and len(contents(tmp_path)) == 2


@pytest.mark.parametrize("text", ["", "new", "longer than the old"])
def test_a_file_that_is_a_mount_point_is_written_in_place(tmp_path, monkeypatch, text):
    def busy(*paths):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(Path, "replace", busy)
    (tmp_path / "a").write_text("the old")
    write(tmp_path / "a", text)
    assert contents(tmp_path) == {"a": text.encode()}


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_text)
        write(pipe, "text")
        assert read.result() == "text" and pipe.is_fifo()


def test_a_descriptor_is_appended_to(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("before", file=log, flush=True)
        write(f"/dev/fd/{log.fileno()}", "text")
    assert contents(tmp_path) == {"log": b"before\ntext"}


def test_run_sends_only_the_archive_down_standard_output(run_arguments):
    arguments = sys.executable, "-m", "ukern.harness", *run_arguments, "/dev/stdout"
    done = subprocess.run(arguments, capture_output=True, check=True)
    assert np.load(io.BytesIO(done.stdout))["second"].shape == (1, 64, 7, 7)
    assert b"second: float32" in done.stderr and b"second: float32" not in done.stdout
