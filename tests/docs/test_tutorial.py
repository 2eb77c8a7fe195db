"""Follows the tutorial block by block, as a reader would."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

PAGE = (ROOT / "docs/1-start/tutorial.md").read_text(encoding="utf-8")


def shape(line):
    """The figures may differ a little between versions of LightGBM."""
    return re.sub(r"\d[\d.e-]*", "0", line)


@pytest.mark.slow
@pytest.mark.mlflow
def test_the_tutorial(command, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    Path("tutorial").mkdir()
    monkeypatch.chdir("tutorial")
    scripts, codes, printed = iter(("train.py", "register.py")), [], ""
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", PAGE):
        if language == "python":
            Path(next(scripts)).write_text(block)
        elif language == "diff":
            kept, added = (line[1:] for line in block.splitlines(keepends=True))
            Path("train.py").write_text(Path("train.py").read_text().replace(kept, kept + added))
        elif language == "sh":
            printed = ""
            for program, *arguments in map(shlex.split, block.splitlines()):
                if program == "python":
                    printed += subprocess.check_output([sys.executable, *arguments], text=True)
                else:
                    outcome = command(*arguments)
                    printed += outcome.out
                    codes.append(outcome.code)
        elif language == "text":
            assert set(map(shape, block.splitlines())) <= set(map(shape, printed.splitlines())), printed
    assert codes == [1, 0, 0, 0, 0]
    assert "eta@champion is now version 2" in printed
    assert "where depot = 7" in printed


def test_its_step_is_that_of_the_example_workflow():
    (step,) = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", PAGE)[1])
    workflow = yaml.safe_load((ROOT / "examples/pull-request.yml").read_text(encoding="utf-8"))
    assert step.items() <= workflow["jobs"]["gate"]["steps"][-1].items()
