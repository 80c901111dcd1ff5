import os
import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "ukern",
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=(Phase.explicit, Phase.generate, Phase.shrink),
)
settings.load_profile("ukern")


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
