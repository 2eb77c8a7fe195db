"""The Action's main step: runs `gate check`, then shows its result. The inputs come as GATE_* variables.

The step itself ends well, so that the report is uploaded; the Action's last step exits with the gate's code.
"""

import json
import os
import re
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from gate.cli import main as command
from gate.cli.options import parse
from gate.cli.process import leave, take_over
from gate.core.escape import for_markdown, safe_name, visible
from gate.core.problems import GateError, describe_failure, without_secrets
from gate.core.result import Result
from gate.core.wording import listing, shorten
from gate.integrations.github.annotations import annotation, annotations
from gate.integrations.github.api import GitHub, RefusedError
from gate.integrations.github.base import Policies, policies_of
from gate.integrations.github.policy_diff import policy_diff
from gate.integrations.github.summary import add_to_summary
from gate.report.folder import output_folder
from gate.report.markdown import markdown
from gate.report.outputs import save


def _input(name: str) -> str:
    return os.environ.get(f"GATE_{name.upper()}", "")


def main() -> None:
    token = os.environ.pop("GATE_TOKEN", "")  # a model's code inherits the environment
    github = GitHub(os.environ["GITHUB_API_URL"].rstrip("/"), os.environ["GITHUB_REPOSITORY"], token)
    pull = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    policies, out = policies_of(Path(_input("policy") or "gate.yaml"), github, pull), _input("out")
    by_base = _input("judge_by") == "base" and policies.differ
    code, result = _judge(policies, out, by_base=by_base)
    about = [os.environ.get("GITHUB_JOB", ""), without_secrets(_input("data")), _input("policy")]
    name = _input("name") or " ".join(filter(None, about))
    outputs = {"exit-code": code, "verdict": result.verdict, "report": out, "artifact": f"gate-{safe_name(name)}"}
    outputs["upload"] = str(_uploads(github)).lower()
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
        file.writelines(f"{key}={visible(str(value))}\n" for key, value in outputs.items())

    for line in annotations(result, None if by_base else policies.path):
        print(line)
    changes = _changes(policies, by_base=by_base)
    add_to_summary(changes)
    if pull and _input("comment") == "true":
        run = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
        footer = f"<sub>{for_markdown(shorten(name))} at {pull['head']['sha'][:7]}: [run and report]({run})</sub>"
        text = "\n".join([markdown(result), changes, footer])
        try:
            github.put_comment(pull["number"], f"<!-- residual-gate {safe_name(name).replace('--', '.')} -->", text)
        except RefusedError as error:
            advice = "The step summary has the result. A fork cannot comment; others need `pull-requests: write`."
            print(annotation("notice", "No comment was posted", f"{error}. {advice}"))


def _uploads(github: GitHub) -> bool:
    if _input("upload") == "true" and github.url.endswith("/api/v3"):
        why = "GitHub Enterprise Server needs actions/upload-artifact@v3. Add it as a step, and set `upload: false`."
        print(annotation("notice", "The report was not uploaded", why))
        return False
    return _input("upload") == "true"


def _judge(policies: Policies, out: str, *, by_base: bool) -> tuple[int, Result]:
    try:
        arguments = _arguments(policies)
        parse(["check", *arguments, "--out", out])  # a mistyped flag saves no result that could be shown
        with tempfile.TemporaryDirectory() as scratch:
            policy = str(policies.write_base(Path(scratch))) if by_base else _input("policy")
            code = command(["check", *arguments, "--out", out, *(["--policy", policy] if policy else [])])
        return code, Result.load(out)
    except GateError as error:
        result = Result(verdict="error", problems=describe_failure(error))
        add_to_summary(markdown(result))
        with suppress(GateError), output_folder(out) as folder:
            assert folder
            result = save(result, folder, {})
        return 2, result


def _arguments(policies: Policies) -> list[str]:
    if _input("judge_by") not in ("head", "base") or _input("comment") not in ("true", "false"):
        raise GateError("The input judge-by takes head or base, and comment takes true or false.")
    if _input("judge_by") == "base" and (policies.obstacle or (policies.base is None and policies.head is not None)):
        absent = f"The base branch has no {policies.path} to judge by. Merge it first with `judge-by: head`."
        raise GateError(policies.obstacle or absent)
    try:
        arguments = [*filter(None, [_input("data")]), *shlex.split(_input("args"))]
    except ValueError as error:
        raise GateError(f"The input args cannot be split into words: {error}.") from None
    if own := [word for word in arguments if re.fullmatch(r"(--policy|--out)(=.*)?|-h|--help|--", word)]:
        raise GateError(f"The input args cannot hold {own[0]}. The policy and out have inputs of their own.")
    return arguments


def _changes(policies: Policies, *, by_base: bool) -> str:
    if policies.obstacle:
        return f"⚠️ {policies.obstacle} It was not compared with this one.\n"
    lines = policy_diff(policies.base, policies.head)
    changed = [*([policies.path] if lines else []), *policies.changed_modules]
    if not changed:
        return ""
    verb = "adds" if policies.base is None else "deletes" if policies.head is None else "changes"
    used = "the base branch's policy" if by_base else "the policy as changed; `judge-by: base` uses the base branch's"
    title = f"### ⚠️ This pull request {verb} {for_markdown(listing(changed))}"
    return "\n".join([title, "", f"The verdict is by {used}.", "", *lines, ""])


if __name__ == "__main__":
    take_over()
    main()
    leave(0)
