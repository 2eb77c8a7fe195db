"""The Action's steps, run against a stand-in for GitHub."""

import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from conftest import ROOT
from github_stand_in import BASE, BOT, HEAD, Api, run_action
from tables import regression_table

from gate.integrations.github.policy_diff import policy_diff
from gate.integrations.github.summary import add_to_summary

STRICT = "# Strict\nchecks:\n  bias: {max: 1}\n  loss: {max_increase: 5%}\n"
LOOSE = STRICT.replace("5%", "90%")
PLUGIN = """
import gate
from .scale import size

@gate.loss
def miss(target, prediction):
    return size(target - prediction)
"""
PERSON = {"login": "someone", "type": "User"}


@pytest.fixture
def api():
    regression_table(broken=3).assign(note="a raw cell").to_parquet("bad.parquet")
    regression_table().to_parquet("good.parquet")
    Path("gate.yaml").write_text(STRICT)
    with Api() as server:
        server.base_files["gate.yaml"] = STRICT
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_a_breach_is_shown_everywhere_and_fails_the_job(api):
    Path("gate").mkdir()
    Path("gate/__init__.py").write_text("raise SystemExit(0)")
    job = run_action(api, data="bad.parquet")
    assert (job.code, job.outputs) == (1, {"verdict": "fail", "exit-code": "1", "report": "gate-report"})
    assert re.search(r"(?m)^::error file=gate.yaml,line=4,title=loss::Loss rose [\d.]+%25", job.log)
    assert job.summary.strip() == Path("gate-report/summary.md").read_text(encoding="utf-8").strip()
    (comment,) = api.comments
    assert job.summary.strip() in comment["body"]
    assert [{"result.json", "worst.csv"} <= files for files in job.uploads.values()] == [True]
    assert "a raw cell" in Path("gate-report/samples/worst.csv").read_text()
    assert "a raw cell" not in job.log + job.summary + comment["body"]


@pytest.mark.parametrize("user", [BOT, {"login": "owner", "type": "User"}])
@pytest.mark.slow
def test_two_gates_keep_one_comment_each_among_150(api, user):
    api.user = user
    for number in range(150):
        api.add(f"comment {number}", PERSON)
    first, second = (run_action(api, data="bad.parquet", name=name) for name in ("price", "price eu"))
    assert first.uploads.keys().isdisjoint(second.uploads)
    copied = api.comments[3]["body"] = api.comments[150]["body"]
    assert run_action(api, data="good.parquet", name="price").code == 0
    assert [re.search("PASS|FAIL", comment["body"])[0] for comment in api.comments[150:]] == ["PASS", "FAIL"]
    assert api.comments[3]["body"] == copied


@pytest.mark.parametrize(("data", "code"), [("good.parquet", 0), ("bad.parquet", 1)])
@pytest.mark.slow
def test_a_forks_token_keeps_the_verdict(api, data, code):
    api.may_write = False
    job = run_action(api, data=data)
    assert (job.code, api.comments) == (code, [])
    assert "::notice title=No comment was posted::GitHub answered 403" in job.log
    assert "Loss " in job.summary


@pytest.mark.slow
def test_a_loosened_policy_is_shown_and_the_bases_can_decide(api):
    Path("gate.yaml").write_text(LOOSE)
    own = run_action(api, data="bad.parquet")
    assert own.code == 0
    for text in (own.summary, api.comments[0]["body"]):
        assert "| checks.loss.max_increase | 5% | 90% | looser |" in text
    assert run_action(api, data="bad.parquet", judge_by="base").code == 1
    Path("gate.yaml").unlink()
    deleted = run_action(api, data="bad.parquet", judge_by="base")
    assert (deleted.code, "deletes gate.yaml" in deleted.summary, "1 of 2 checks" in deleted.summary) == (1, True, True)


@pytest.mark.slow
def test_the_base_is_the_merge_commits_first_parent_when_the_event_lags(api, monkeypatch):
    Path("gate.yaml").write_text(LOOSE)
    subprocess.run(["git", "init", "--quiet"], check=True)
    person = "a <a@example.org> 0 +0000"
    commit = f"tree {'d' * 40}\nparent {BASE}\nparent {HEAD}\nauthor {person}\ncommitter {person}\n\nparent of none\n"
    merge = subprocess.check_output(["git", "hash-object", "-t", "commit", "-w", "--stdin"], input=commit, text=True)
    api.parents["e" * 40] = [BASE, HEAD]
    for known in (merge.strip(), "e" * 40):  # to the checkout, and to GitHub alone
        monkeypatch.setenv("GITHUB_SHA", known)
        assert run_action(api, data="bad.parquet", judge_by="base", base="a" * 40).code == 1


@pytest.mark.slow
def test_plugins_and_what_they_import_come_from_the_base(api):
    api.base_files |= {
        "gate.yaml": "plugins: [ours.losses]\nloss: miss\nchecks: {loss: {max_increase: 5%}}",
        "ours/losses.py": PLUGIN,
        "ours/scale.py": "def size(errors): return abs(errors)",
    }
    Path("ours").mkdir()
    for name, text in api.base_files.items():
        Path(name).write_text(text.replace("abs(errors)", "errors * 0 + 1"))
    own, based = (run_action(api, data="bad.parquet", judge_by=side) for side in ("head", "base"))
    assert (own.code, based.code) == (0, 1)
    assert ["changes ours/scale.py" in job.summary for job in (own, based)] == [True, True]


@pytest.mark.slow
def test_enterprise_server_gets_the_verdict_without_an_upload(api):
    api.url += "/api/v3"
    job = run_action(api, data="good.parquet")
    assert (job.code, job.uploads, len(api.comments)) == (0, {}, 1)
    assert "upload-artifact@v3" in job.log


@pytest.mark.slow
def test_judging_by_a_base_that_cannot_be_read_is_exit_2(api):
    api.base_files.clear()
    assert "has no gate.yaml to judge by" in run_action(api, data="good.parquet", judge_by="base").summary
    api.may_read = False
    job = run_action(api, data="good.parquet", judge_by="base")
    assert (job.code, "cannot be read" in job.summary) == (2, True)
    assert run_action(api, data="good.parquet").code == 0


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"args": "--policy other.yaml"}, "inputs of their own"),
        ({"args": "--help"}, "cannot hold"),
        ({"args": "--no-such-flag"}, "no-such-flag"),
        ({"args": "'open"}, "cannot be split"),
        ({"judge_by": "bsae"}, "head or base"),
        ({"data": "$(touch made).csv"}, "no such file"),
    ],
)
@pytest.mark.slow
def test_bad_inputs_are_exit_2_and_replace_an_earlier_pass(api, inputs, words):
    api.add("<!-- residual-gate price -->\nPASS", BOT)
    job = run_action(api, **{"data": "good.parquet", "name": "price"} | inputs)
    assert (job.code, job.outputs["verdict"]) == (2, "error")
    assert words in job.summary
    assert [words in comment["body"] for comment in api.comments] == [True]
    assert not Path("made").exists()


@pytest.mark.slow
def test_a_mistake_in_the_policy_is_marked_on_its_line(api):
    Path("gate.yaml").write_text(STRICT.replace("max:", "mxa:"))
    job = run_action(api, data="good.parquet", event="push")
    assert (job.code, api.comments) == (2, [])
    assert "::error file=gate.yaml,line=3," in job.log


@pytest.mark.slow
def test_thousands_of_hostile_segments_fit_and_stay_text(api):
    text = "\n::error::x ##[error]y <script> | @name \x1b"
    regression_table(10_000).assign(shop=[f"{text}{row // 2}" for row in range(10_000)]).to_parquet("wide.parquet")
    segments = "".join(f"  - {{name: s{n}, where: {{id: {{min: {n}}}}}, checks: {{}}}}\n" for n in range(200))
    by_shop = "  - {by: shop, min_rows: 1, checks: {loss: {max: 0}}}\n"
    Path("gate.yaml").write_text(f"{STRICT}segments:\n{by_shop}{segments}")
    job = run_action(api, data="wide.parquet")
    (comment,) = api.comments
    assert job.code == 1
    assert "least urgent, were cut" in comment["body"]
    assert "more changes were cut" in comment["body"]
    assert not re.search("<script|@name|\x1b", comment["body"])
    (command,) = [line for line in job.log.splitlines() if line.lstrip().startswith("::")]
    assert command.endswith("And 4,999 more on this line.")
    assert "##[" not in job.log


@pytest.mark.parametrize(
    ("base", "head", "effects"),
    [
        (STRICT, STRICT.replace("# Strict", "# Other words"), []),
        ("checks: {loss: {max: 1}}", "checks: {loss: [{max: 1}]}", []),
        ("checks: {r2: {min: 0.5}}", "checks: {r2: {min: 0.6, severity: warn}}", ["looser", "stricter"]),
        ("checks: {bias: {min_p_value: 0.05}, gini: {max: 1}}", "checks: {bias: {min_p_value: 1e-9}}", ["looser"] * 2),
        ("checks: {loss: {max_increase: 5%}}", "checks: {loss: {max_increase: 0.1}}", [""]),
        ("segments: [{name: a, where: {x: {max: 1}}}]", "segments: [{name: a, where: {x: {max: 2}}}]", [""]),
        ("waivers: [{rule: loss, expires: 2027-01-01}]", "waivers: [{rule: loss, expires: 2099-01-01}]", ["looser"]),
    ],
)
def test_what_counts_as_looser(base, head, effects):
    assert [row.split("|")[4].strip() for row in policy_diff(base.encode(), head.encode())[2:]] == effects


def test_a_nearly_full_step_summary_is_not_overfilled(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    Path("summary").write_bytes(b"x" * (2**20 - 200))
    add_to_summary("## FAIL\n" + "é row\n" * 100)
    assert Path("summary").stat().st_size <= 2**20
    assert re.search("## FAIL\n(é row\n)+\nThe rest was cut", Path("summary").read_text(encoding="utf-8"))


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflows_pass_actionlint():
    """actionlint checks an action only through a workflow that uses it from the same repository."""
    shutil.copytree(ROOT / ".github", ".github")
    shutil.copy(ROOT / "action.yml", ".")
    example = (ROOT / "examples/pull-request.yml").read_text(encoding="utf-8")
    Path(".github/workflows/example.yml").write_text(example)
    Path(".github/workflows/local.yml").write_text(example.replace("OWNER/residual-gate@COMMIT", "./"))
    Path(".git").mkdir()
    linted = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout + linted.stderr) == (0, "")
