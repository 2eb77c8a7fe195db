"""The README and the docs say what the product does."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import ROOT
from sklearn.linear_model import LinearRegression
from tables import regression_table

from gate.checks import RULES
from gate.policy.load import validate
from gate.policy.yaml_text import parse

PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").rglob("*.md")]}
OTHER_YAML = ("extending.md", "pipelines.md", "pull-requests.md", "tutorial.md")


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text(page))


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("gate ")]
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.mark.slow
def test_the_readme_shows_the_real_output(command):
    shutil.copytree(ROOT / "examples", "examples")
    outcome = command(*commands("README.md")[0], "--no-mlflow")
    shown = [line for line in blocks("README.md", "text")[0].splitlines() if line.strip() != "..."]
    assert (outcome.code, [line for line in outcome.out.splitlines() if line in shown]) == (1, shown)


@pytest.mark.slow
@pytest.mark.mlflow
def test_the_readmes_own_model_examples(command):
    table = regression_table().rename(columns={"target": "units", "prediction": "new", "baseline": "old"})
    table.to_parquet("predictions.parquet")
    init, check = commands("README.md")[1:]
    assert (command(*init).code, command(*check, "--no-mlflow", "--no-report").code) == (0, 0)
    candidate, production = (LinearRegression().fit(table[["size"]][:n], table.units[:n]) for n in (2000, 50))
    exec(*blocks("README.md", "python"), {"table": table, "candidate": candidate, "production": production})
    assert Path("mlflow.db").exists()


@pytest.mark.slow
def test_the_commands_for_reruns_and_a_baseline_file(command):
    table = regression_table(300).rename(columns={"id": "order_id"})
    table.assign(**{f"seed_{i}": table.prediction + i / 100 for i in range(1, 6)}).to_parquet("predictions.parquet")
    for name in ("run-1", "run-2", "run-3", "new", "old"):
        table.drop(columns="baseline").to_parquet(f"{name}.parquet")
    *checks, from_columns, from_files = commands("healthy-blocked.md")
    assert [command(*line, "--force").code for line in (from_columns, from_files)] == [0, 0]
    for line in (commands("inputs.md")[0], *checks):
        assert command(*line, "--no-mlflow", "--no-report").code == 0


@pytest.mark.slow
@pytest.mark.mlflow
def test_the_demo_passes_one_model_and_blocks_the_other():
    done = subprocess.run([sys.executable, ROOT / "examples/demo.py"], capture_output=True, text=True)
    assert (done.returncode, "mlflow ui" in done.stdout, "cut = Fair" in done.stdout) == (0, True, True)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_policies_are_valid_and_links_lead_somewhere(page):
    for block in blocks(page, "yaml") if page not in OTHER_YAML else ():
        validate(parse(block.encode(), page), RULES)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = (PAGES[page].parent / path).resolve() if path else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_check_is_defined_on_a_written_page():
    manual = " ".join(text(page) for page in PAGES if "docs/generate.py" not in text(page))
    assert [name for name in RULES if not re.search(rf"`{name}`|## {name}\n", manual)] == []


def test_the_generated_reference_is_current_and_explains_every_key():
    for path, page in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]():
        assert path.read_text(encoding="utf-8") == page, "Run `make docs`."
        assert re.findall(r"(?m)^.*\|  \|$", page) == [], "Give it a docstring."


def test_the_files_that_the_pages_name_exist():
    named = re.findall(r"[` ]((?:examples|configs|benchmarks)/[\w./-]+\w)", " ".join(map(text, PAGES)))
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.slow
def test_each_classical_threshold_catches_its_fault(command):
    shutil.copytree(ROOT / "configs", "configs")
    shown, for_real_data = blocks("classical-thresholds.md", "yaml")
    assert yaml.safe_load(shown) == yaml.safe_load(Path("configs/classical.yaml").read_text())
    faults = runpy.run_path(str(ROOT / "examples/classical.py"))["PLOTS"]
    sound, biased = ([*line, "--no-mlflow", "--no-report"] for line in commands("classical-thresholds.md"))
    assert command(*sound).code == 0
    for fault in faults:
        outcome = command(*(word.replace("bias", fault) for word in biased))
        assert fault in [check["check"] for check in outcome.result["checks"] if check["status"] == "fail"]

    Path("gate.yaml").write_text(for_real_data)
    healthy = ("check", ROOT / "examples/healthy.csv", "--target", "price", "--no-mlflow", "--no-report")
    assert (command(*healthy, "--policy", "configs/classical.yaml").code, command(*healthy).code) == (1, 0)
