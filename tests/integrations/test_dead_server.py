"""A tracking server that is down, or accepts and never answers."""

import os
import shlex
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow_server import mlflow_server  # noqa: F401
from tables import regression_table

import gate
from gate.integrations.mlflow import store
from gate.integrations.mlflow.download import download

pytestmark = [pytest.mark.mlflow, pytest.mark.slow]
SECRETS = ("ann-user", "s3cret", "t0ken")


def with_secrets(port):
    return f"http://ann-user:s3cret@127.0.0.1:{port}/?token=t0ken"


@pytest.fixture
def down(monkeypatch):
    with socket.socket() as held:  # bound, so that nothing else takes the port, but not listening
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", with_secrets(held.getsockname()[1]))
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        yield


@pytest.fixture
def hanging(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", with_secrets(listener.getsockname()[1]))
        monkeypatch.setenv("GATE_MLFLOW_TIMEOUT", "1")
        yield listener


def assert_no_secret(text):
    text += "".join(path.read_text(errors="replace") for path in Path("gate-report").rglob("*.*"))
    assert not [secret for secret in SECRETS if secret in text]


@pytest.mark.usefixtures("down")
def test_saved_results_are_published_once_the_server_is_back(command, mlflow_server, monkeypatch):  # noqa: F811
    client = MlflowClient(mlflow_server)
    run_id = client.create_run("0").info.run_id
    regression_table().to_parquet("t.parquet")
    outcome = command("check", "t.parquet", "--no-report", "--run-id", run_id)
    assert (outcome.code, outcome.result["verdict"]) == (3, "pass")
    assert "connection refused" in outcome.err
    assert_no_secret(outcome.text)

    os.remove("t.parquet")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.replace("://", "://ann-user:s3cret@"))
    later = command(*shlex.split(outcome.err.split("`")[1])[1:])
    run = client.get_run(run_id)
    assert (later.code, run.data.tags["gate.verdict"]) == (0, "pass")
    assert_no_secret(later.text + str(run))


def test_the_verdict_prints_before_the_server_is_touched_and_a_breach_stays_exit_1(hanging):
    regression_table(broken=3).to_parquet("t.parquet")
    command = [sys.executable, "-m", "gate", "check", "t.parquet", "--no-report"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        hanging.settimeout(60)
        with hanging.accept()[0]:
            os.set_blocking(process.stdout.fileno(), False)
            assert os.read(process.stdout.fileno(), 4) == b"FAIL"
            assert Path("gate-report/result.json").exists()
            assert process.wait() == 1
        error = process.stderr.read()
    assert "did not answer for 1 s" in error
    assert_no_secret(error)


def test_the_child_that_publishes_ends_with_a_killed_gate(hanging, monkeypatch):
    monkeypatch.setenv("GATE_MLFLOW_TIMEOUT", "100")
    regression_table().to_parquet("t.parquet")
    with subprocess.Popen([sys.executable, "-m", "gate", "check", "t.parquet", "--no-report"]) as process:
        hanging.settimeout(60)
        with hanging.accept()[0] as connection:
            process.kill()
            connection.settimeout(10)
            assert connection.makefile("rb").read().startswith(b"GET")  # reading ends only when the child has gone


@pytest.mark.parametrize("answers", [True, False])
def test_a_silent_download_is_waited_for_while_the_server_answers(answers, mlflow_server, monkeypatch):  # noqa: F811
    def slowly(uri, dst_path):
        monkeypatch.setenv("GATE_MLFLOW_TIMEOUT", "0.5")
        if not answers:
            monkeypatch.setattr(MlflowClient, "search_experiments", lambda *_, **__: time.sleep(2))
        time.sleep(3)
        return dst_path

    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    monkeypatch.setenv("GATE_MLFLOW_TIMEOUT", "1")
    monkeypatch.setattr("mlflow.artifacts.download_artifacts", slowly)
    with nullcontext() if answers else pytest.raises(store.NoAnswerError):
        assert download("runs:/abc/large", Path("here")) == Path("here")


@pytest.mark.usefixtures("hanging")
def test_the_hook_gives_up_and_says_so(caplog):
    before = dict(os.environ)
    result = gate.check(regression_table(), report=False)
    assert (result.passed, result.exit_code, result.run_id) == (True, 3, None)
    assert "did not answer" in caplog.text
    assert dict(os.environ) == before
    assert_no_secret(caplog.text + result.publish_error)


@pytest.mark.parametrize(
    ("server", "flag", "uri"),
    [("down", "--baseline-model", "models:/demand@champion"), ("hanging", "--baseline-from", "runs:/abc/old.csv")],
)
def test_a_dead_server_is_never_no_baseline(server, flag, uri, request, command):
    request.getfixturevalue(server)
    regression_table().drop(columns="baseline").to_parquet("t.parquet")
    outcome = command("check", "t.parquet", flag, uri, "--allow-no-baseline")
    assert (outcome.code, outcome.result["verdict"]) == (2, "error")
    assert f"Cannot fetch {uri}" in outcome.err
    assert_no_secret(outcome.text)


@pytest.mark.parametrize("password", ["s3cret", "s3cret/t0ken", "t0ken@s3cret", "s3cret%40t0ken", "t0ken?s3cret"])
def test_a_password_is_hidden_however_it_is_quoted(password, monkeypatch):
    uri = f"postgresql://ann-user:{password}@127.0.0.1/runs"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    message = str(store.failure(ValueError(f"Cannot parse {uri}: the port '{password.split('/')[0]}' is no number")))
    assert "postgresql://127.0.0.1/runs" in message
    assert_no_secret(message)
