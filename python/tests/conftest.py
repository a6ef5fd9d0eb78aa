"""The tests run on the installed wheel, each in an empty folder."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import pytest

import widetail

# A shell's background job ignores Ctrl-C, and so would the programs that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def points():
    return np.random.default_rng(1).normal(size=(6, 5)) / 2


@pytest.fixture
def executable():
    """The command that the wheel installs."""
    return str(Path(sysconfig.get_path("scripts")) / "widetail")


@pytest.fixture
def command(executable):
    """Gives a command's report. WIDETAIL_BINARY names one that Cargo built, to compare with."""

    def run(line):
        arguments = [os.environ.get("WIDETAIL_BINARY", executable), *line.split(), "--json"]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def script():
    """Runs a program in an interpreter of its own, where a hang or a crash fails only one test."""

    def run(source):
        Path("program.py").write_text(textwrap.dedent(source))
        done = subprocess.run(
            [sys.executable, "program.py"], capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def gpu():
    """The backend "gpu", which may be a software adapter."""
    if widetail.devices()[0].kind != "gpu":
        assert "WIDETAIL_NO_SKIP" not in os.environ, "there is no adapter"
        pytest.skip("there is no adapter")
    return "gpu"


@pytest.fixture(params=["cpu", "gpu"])
def backend(request):
    return request.getfixturevalue("gpu") if request.param == "gpu" else "cpu"
