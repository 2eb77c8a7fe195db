import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from gate import checks
from gate.cli import main
from gate.policy import plugins

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
ROOT = Path(__file__).parent.parent


def pytest_collection_modifyitems(items):
    """The files that start Spark, servers or a browser go first, or one worker would end the run on them alone."""
    long = {item.path for item in items if any(map(item.get_closest_marker, ("spark", "mlflow", "browser")))}
    items.sort(key=lambda item: item.path not in long)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, and sees no MLflow store or CI job of the machine's."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("MLFLOW_", "GITHUB_", "GATE_")) and name != "MLFLOW_DISABLE_TELEMETRY":
            monkeypatch.delenv(name)


@pytest.fixture
def own_registry(tmp_path):
    """Forgets the losses, checks and plugin modules that the test adds."""
    before, rules = list(checks.CHECKS), dict(checks.RULES)
    yield
    checks.CHECKS[:] = before
    for registry in (checks.RULES, plugins.LOSSES, plugins.METRICS):
        registry.clear()
    checks.RULES.update(rules)
    for file in tmp_path.rglob("*.py"):
        sys.modules.pop(file.stem, None)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def result(self):
        return json.loads(Path("gate-report/result.json").read_text(encoding="utf-8"))


@pytest.fixture
def command(capsys):
    """Runs the `gate` command in this process."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        outcome = Outcome(code, *capsys.readouterr())
        assert "crashed" not in outcome.text
        return outcome

    return run
