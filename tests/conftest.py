import dataclasses
import os
import subprocess
import sys
import tempfile
import textwrap

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings

# No test, nor any process that one starts, may see the user's own tuning file.
_PROFILE_FOLDER = tempfile.TemporaryDirectory(prefix="ukern-tests-")
os.environ["UKERN_PROFILE"] = os.path.join(_PROFILE_FOLDER.name, "tuning.json")

settings.register_profile(
    "ukern",
    max_examples=100,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=(Phase.explicit, Phase.generate, Phase.shrink),
)
settings.register_profile("brief", settings.get_profile("ukern"), max_examples=30)
settings.load_profile("ukern")

# qemu lets a masked load fault on the lanes that it leaves out, as no CPU does. Only the planar
# kernels have such loads, so it runs the tests without them.
if "qemu-x86_64" in os.environ.get("EMULATOR", ""):
    from ukern.core import kernels

    _family = kernels.family
    kernels.family = lambda name: () if name == "planar" else _family(name)
    for _kernel in _family("planar"):
        del kernels.variants()[_kernel.name]


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new interpreter, with more environment variables, and returns its output."""

    def run(script, **environment):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env=os.environ | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def tuning_file(tmp_path, monkeypatch):
    """The path of a tuning file, not yet written, that this test alone follows."""
    from ukern.core import tuning

    monkeypatch.setenv("UKERN_PROFILE", str(tmp_path / "tuning.json"))
    tuning.reload()
    yield tmp_path / "tuning.json"
    tuning.reload()


@pytest.fixture
def command(capsys):
    """Runs the `ukern` command in this process, and returns its status, output and errors."""
    from ukern.harness import cli

    def run(*arguments):
        try:
            status = cli.run(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def model_file(tmp_path):
    """Two convolutions, the first with a name that a terminal would obey."""
    pytest.importorskip("onnx")
    from ukern.harness.operators.networks.writing import Writer
    from ukern.networks.tensors import Port

    w, rng, f4 = Writer(), np.random.default_rng(0), np.dtype("f4")
    x = w("Conv", "x", rng.random((64, 16, 1, 1), f4), output="[red]first\x1b[2J")
    w("Conv", x, rng.random((64, 1, 3, 3), f4), output="second", group=64)
    model = w.model([Port("x", (1, 16, 9, 9), f4)], [Port("second", (1, 64, 7, 7), f4)])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "model.onnx"


@pytest.fixture
def add_variant(monkeypatch):
    """Lists one more variant beside `model`, with its tile but any function."""
    from ukern.core import kernels, tuning
    from ukern.core.target import Target, host

    def add(model, name, function):
        kernel, usable = model._replace(name=name, address=function), Target.usable
        monkeypatch.setitem(kernels.variants(), name, kernel)
        host().best(model.family, model.type, model.strategy)  # cached, so the default stays
        monkeypatch.setattr(
            Target, "usable", lambda *kind: usable(*kind) + (kernel,) * (model in usable(*kind))
        )
        return kernel

    yield add
    kernels.function.cache_clear()
    tuning.reload()


@pytest.fixture
def with_caches(monkeypatch):
    """Plans as if this CPU had other caches."""
    from ukern.core import choices, cpu, target, tuning

    def pretend(**sizes):
        other = dataclasses.replace(target.host(), caches=cpu.Caches(**sizes))
        monkeypatch.setattr(choices, "host", lambda: other)
        tuning.reload()

    yield pretend
    tuning.reload()
