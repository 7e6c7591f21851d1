import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from blender.cli import main

os.environ.setdefault("OMP_NUM_THREADS", "1")  # several test workers share the cores
settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    """Growing trees is most of the suite's time, and no test depends on how many there are."""
    monkeypatch.setattr("blender.methods.stack.trees.FOLD_TREES", 6)
    monkeypatch.setattr("blender.methods.stack.trees.FINAL_TREES", 12)


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs `blend` in this process. Any exception but an exit fails the test, as a traceback would."""

    def run(*words, from_argv=False):
        try:
            main(None if from_argv else [str(word) for word in words])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return Done(status, *capsys.readouterr())

    return run
