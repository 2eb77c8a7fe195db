"""A stand-in for GitHub: the part of its API that the Action calls, and a runner for the steps of action.yml."""

import base64
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import yaml
from conftest import ROOT

TOKEN, BASE, HEAD = "stand-in-token", "b" * 40, "c" * 40
BOT = {"login": "github-actions[bot]", "type": "Bot"}
ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))


class Api(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.base_files, self.parents = [], {}, {}
        self.user, self.may_write, self.may_read = BOT, True, True

    def add(self, body, user):
        self.comments.append({"id": len(self.comments), "body": body, "user": user})

    def answer(self, method, path, query, body):
        path = path.removeprefix("/api/v3")
        if path == "/user":
            return (403, {}) if self.user is BOT else (200, self.user)
        if not self.may_read or not path.startswith("/repos/team/models/"):
            return 404, {}
        path = path.removeprefix("/repos/team/models/")
        if method != "GET" and (not self.may_write or len(body) > 65_536):
            return (422 if self.may_write else 403), {}
        if path.startswith("contents/") and query["ref"] == [BASE]:
            text = self.base_files.get(path.removeprefix("contents/"))
            return (404, {}) if text is None else (200, {"content": base64.encodebytes(text.encode()).decode()})
        if parents := self.parents.get(path.removeprefix("git/commits/")):
            return 200, {"parents": [{"sha": sha} for sha in parents]}
        if (method, path) == ("GET", "issues/7/comments"):
            size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
            link = f'<{self.url}/repos/team/models/{path}?per_page={size}&page={page + 1}>; rel="next"'
            return 200, self.comments[(page - 1) * size : page * size], *[link] * (page * size < len(self.comments))
        if (method, path) == ("POST", "issues/7/comments"):
            self.add(body, self.user)
        elif method == "PATCH" and path.startswith("issues/comments/"):
            self.comments[int(path.rpartition("/")[2])]["body"] = body
        elif path != f"git/commits/{BASE}":
            return 404, {}
        return 200, {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, sent = urlsplit(self.path), json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, answer, *links = 401, {}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, answer, *links = self.server.answer(
                self.command, unquote(url.path), parse_qs(url.query), sent.get("body")
            )
        self.send_response(status)
        for link in links:
            self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


@dataclass
class Job:
    code: int
    log: str
    summary: str
    outputs: dict
    uploads: dict


def run_action(api, *, event="pull_request", base=BASE, **inputs):
    """Runs each step as GitHub's runner does, in the current folder."""
    context = {f"inputs.{name}": one.get("default", "") for name, one in ACTION["inputs"].items()}
    context |= {"inputs.token": TOKEN, "inputs.install": "false", "inputs.args": "--no-mlflow --no-report"}
    context |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
    pull = {"number": 7, "base": {"sha": base}, "head": {"sha": HEAD}}
    files = {name: Path(f".{name}").absolute() for name in ("EVENT_PATH", "OUTPUT", "STEP_SUMMARY")}
    for name, file in files.items():
        file.write_text(json.dumps({event: pull}) if name == "EVENT_PATH" else "")
    github = files | {"API_URL": api.url, "SERVER_URL": api.url, "REPOSITORY": "team/models", "RUN_ID": 1}
    github |= {"WORKSPACE": Path.cwd(), "ACTION_PATH": ROOT, "JOB": "gate"}
    environment = os.environ | {f"GITHUB_{name}": str(value) for name, value in github.items()}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def filled(values):
        return {
            k: re.sub(r"\$\{\{ (\S+) }}", lambda found: context.get(found[1], ""), str(v)) for k, v in values.items()
        }

    code, log, uploads = 0, "", {}
    for step in ACTION["runs"]["steps"]:
        if code or ("if" in step and context[step["if"].removesuffix(" == 'true'")] != "true"):
            continue
        if "uses" in step:
            given = filled(step["with"])
            uploads[given["name"]] = {file.name for file in Path(given["path"]).rglob("*")}
            continue
        assert "${{" not in step["run"]
        shell = [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            shell, env=environment | filled(step.get("env", {})), capture_output=True, encoding="utf-8"
        )
        code, log = done.returncode, log + done.stdout + done.stderr
        pairs = (line.split("=", 1) for line in files["OUTPUT"].read_text(encoding="utf-8").splitlines())
        context |= {f"steps.{step.get('id')}.outputs.{key}": value for key, value in pairs}
    assert TOKEN not in log
    assert "Traceback" not in log, log
    outputs = filled({name: output["value"] for name, output in ACTION["outputs"].items()})
    return Job(code, log, files["STEP_SUMMARY"].read_text(encoding="utf-8"), outputs, uploads)
