"""Releases through the kinds of store that companies run: with logins, in front of S3, and Unity Catalog."""

import re
from pathlib import Path

import mlflow
import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking._model_registry import utils as registries
from mlflow.tracking.request_auth import registry as logins
from mlflow_server import serving, serving_mlflow
from sklearn.linear_model import LinearRegression
from tables import regression_table

import gate
from gate.integrations.mlflow import registry

pytestmark = [pytest.mark.mlflow, pytest.mark.slow]
TABLE = regression_table(500)[["size", "region", "target"]]
COMPARING = {"checks": {"loss": {"max_increase": "5%"}}}
IMPOSSIBLE = {"checks": {"loss": {"max": 0}}, "segments": [{"where": {"region": "north"}}]}
PASSWORD = "only-for-this-test"


def register(client, name, count):
    """Versions that differ a little, each from a run of its own. The first is the champion."""
    client.create_registered_model(name)
    for number in range(count):
        model, folder = LinearRegression().fit(TABLE[["size"]], TABLE["target"] + number / 100), f"{name}-{number}"
        mlflow.sklearn.save_model(model, folder, pip_requirements=[], serialization_format="cloudpickle")
        run_id = client.create_run("0").info.run_id
        client.log_artifacts(run_id, folder, "model")
        client.create_model_version(name, f"runs:/{run_id}/model", run_id)
    client.set_registered_model_alias(name, "champion", "1")


def release(model, policy=COMPARING, **options):
    champion = re.sub(r"/[^/]+$", "@champion", model)
    options = {"baseline_model": champion, "promote": "champion", "report": False} | options
    result = gate.check(TABLE, model=model, policy=policy, **options)
    assert result.publish_error is None
    return result


def test_the_right_to_edit_is_enough_with_a_login_that_only_this_process_holds(monkeypatch, tmp_path):
    Path("auth.ini").write_text(
        "[mlflow]\ndefault_permission = EDIT\ndatabase_uri = sqlite:///users.db\nadmin_username = admin\n"
        f"admin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
    )
    settings = {"MLFLOW_AUTH_CONFIG_PATH": str(tmp_path / "auth.ini"), "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD}
    with serving_mlflow("--app-name", "basic-auth", **settings) as uri:
        from mlflow.server.auth.client import AuthServiceClient

        class Login:
            user = "admin"

            def get_name(self):
                return "in-memory"

            def get_auth(self):
                return self.user, PASSWORD

        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        assert gate.check(regression_table(), report=False).exit_code == 3
        monkeypatch.setattr(logins._request_auth_provider_registry, "_registry", [Login()])
        monkeypatch.setenv("MLFLOW_TRACKING_AUTH", "in-memory")
        client = MlflowClient()
        register(client, "demand", 2)
        AuthServiceClient(uri).create_user("pipeline", PASSWORD)

        Login.user = "pipeline"
        blocked = release("models:/demand/2", IMPOSSIBLE)
        with pytest.raises(MlflowException, match=r"403|PERMISSION"):
            client.delete_model_version_tag("demand", "2", "gate.breached")
        passed = release("models:/demand/2", run_id=blocked.run_id)
        version = client.get_model_version_by_alias("demand", "champion")
        assert (version.version, version.tags["gate.verdict"], version.tags["gate.breached"]) == ("2", "pass", "")
        stale = {f"gate/{name}" for name in set(blocked.files) - set(passed.files)}
        files = [
            *client.list_artifacts(passed.run_id, "gate/samples/segments"),
            *client.list_artifacts(passed.run_id, "gate/samples"),
        ]
        assert {file.file_size or 0 for file in files if file.path in stale} == {0}


def test_artifacts_that_the_server_proxies_to_s3(monkeypatch):
    import boto3

    with serving("moto.server") as s3:
        aws = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true"}
        aws |= {"AWS_DEFAULT_REGION": "us-east-1", "AWS_ENDPOINT_URL": s3, "MLFLOW_S3_ENDPOINT_URL": s3}
        for name, value in aws.items():
            monkeypatch.setenv(name, value)
        bucket = boto3.resource("s3", endpoint_url=s3).create_bucket(Bucket="evidence")
        with serving_mlflow(artifacts="s3://evidence/runs", **aws) as uri:
            monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
            register(client := MlflowClient(), "demand", 2)
            blocked = release("models:/demand/2", IMPOSSIBLE)
            assert client.get_model_version_by_alias("demand", "champion").version == "1"
            passed = release("models:/demand/2", run_id=blocked.run_id)
            assert client.get_model_version_by_alias("demand", "champion").version == "2"
        keys = {one.key.partition("/artifacts/gate/")[2] for one in bucket.objects.all() if passed.run_id in one.key}
        assert {key for key in keys if not key.startswith("tables/")} == set(passed.files) != set(blocked.files)


class Catalog(SqlAlchemyStore):
    """A local registry with the limits that Unity Catalog is known to have."""

    def set_model_version_tag(self, name, version, tag):
        assert "." not in tag.key
        assert len(tag.value) <= 1000
        super().set_model_version_tag(name, version, tag)

    def set_registered_model_alias(self, name, alias, version):
        super().set_registered_model_alias(name, alias.lower(), version)

    def get_latest_versions(self, *_):
        raise MlflowException("Not supported")

    def search_model_versions(self, filter_string=None, *rest, **named):
        if not filter_string.startswith("name = "):
            raise MlflowException("Not supported")
        return super().search_model_versions(filter_string, *rest, **named)


def test_unity_catalogs_limits(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store := f"sqlite:///{tmp_path}/mlflow.db")
    MlflowClient()
    catalog = Catalog(store)
    monkeypatch.setattr(registries, "_get_store", lambda *_, **__: catalog)
    monkeypatch.setattr(registry, "_in_unity_catalog", lambda: True)  # by its URI, MLflow would look for a workspace
    register(client := MlflowClient(), "main.sales.demand", 3)
    named = {"baseline_model": "models:/main.sales.demand@Champion", "promote": "Champion"}
    waiver = {"rule": "loss", "reason": "long " * 300, "expires": "2999-01-01"}
    waived = {"checks": {"loss": {"max": 0}, "rmse": {"max": 9}}, "waivers": [waiver]}

    assert release(client.get_model_version("main.sales.demand", "2").source, waived, **named).passed
    assert client.get_model_version_by_alias("main.sales.demand", "champion").tags["gate_verdict"] == "pass"
    assert release("models:/main.sales.demand/latest", **named).models["baseline"].endswith("/2")
    assert client.get_model_version_by_alias("main.sales.demand", "champion").version == 3
