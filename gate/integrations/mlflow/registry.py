"""The model registry: which version a URI names, its verdict, and its promotion. Runs in the worker."""

import difflib
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from gate.core.problems import GateError
from gate.core.result import Result
from gate.core.wording import listing, shorten
from gate.integrations.mlflow import entries
from gate.integrations.mlflow.store import client, failure, shown_uri

_REGISTERED = re.compile(r"models:/(?P<name>[^/]+?)(?:@(?P<alias>[^/@]+)|/(?P<version>[^/]+))/?")


def alias_in(uri: str) -> str | None:
    found = _REGISTERED.fullmatch(uri)
    return found["alias"] if found else None


def pinned(uri: str) -> str | None:
    """As models:/NAME/VERSION, since an alias may move while the gate runs. None if it is not set.

    A URI outside the registry stays as it is.
    """
    if re.fullmatch(r"models:/(?!m-)[^/@]*/?", uri):
        raise GateError("it names no version. Add one, as in models:/demand/3, or an alias, as in @champion.")
    if not (found := _REGISTERED.fullmatch(uri)):
        return uri
    name, version = found["name"], found["version"]
    model = _model(name)
    if found["alias"]:
        version = model.aliases.get(found["alias"])
    elif not version.isdecimal():  # `latest`, or a stage
        versions = client().get_latest_versions(name, None if version.lower() == "latest" else [version])
        version = max((int(one.version) for one in versions), default=None)
    return None if version is None else f"models:/{name}/{version}"


def _model(name: str) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return client().get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
    near = difflib.get_close_matches(
        name, [model.name for model in client().search_registered_models(max_results=1000)]
    )
    advice = f"Did you mean '{near[0]}'?" if near else "Mend the name, or register the candidate before it is gated."
    raise GateError(f"MLflow at {shown_uri()} has no registered model '{shorten(name)}'. {advice}")


def refuse_misspelt(uri: str, candidate: str | None, promote: str | None) -> None:
    """An alias that is not set means "no champion yet" only where nothing suggests a slip of the pen."""
    if not (found := _REGISTERED.fullmatch(uri)) or not (alias := found["alias"]):
        return
    aliases = _model(found["name"]).aliases
    others = [name for name, version in aliases.items() if f"models:/{found['name']}/{version}" != candidate]
    if difflib.get_close_matches(alias.lower(), map(str.lower, aliases), cutoff=0.75) or (others and alias != promote):
        raise GateError(
            f"{uri} is not set, but the model has these aliases: {listing(sorted(aliases))}. "
            "Mend the alias; or, if this really is its first release, leave out --baseline-model."
        )


def version_of(sources: Iterable[str]) -> str | None:
    """The one version that these URIs of a model name, or that was registered from them."""
    from mlflow.exceptions import MlflowException

    versions = set()
    for source in sources:
        if _REGISTERED.fullmatch(source):
            return source
        if source.startswith(("models:/", "runs:/")) and "'" not in source:
            with suppress(MlflowException):  # a model can be judged without a registry that answers such a search
                found = client().search_model_versions(f"source_path = '{source}'")
                versions |= {f"models:/{one.name}/{one.version}" for one in found}
    return versions.pop() if len(versions) == 1 else None


def record(result: Result, run_id: str, promote: str | None, lines: list[str]) -> tuple[list[str], str | None]:
    """Tags the candidate's version, and moves the alias on a pass. Gives what was done, and what stopped it."""
    if not (found := _REGISTERED.fullmatch(result.models.get("candidate", ""))):
        return lines, None
    name, version = found["name"], found["version"]
    tags = entries.tags(result) | {"gate.run_id": run_id, entries.VERDICT: result.verdict}
    try:
        for key in client().get_model_version(name, version).tags:
            if key.startswith("gate.") and key not in tags:
                client().delete_model_version_tag(name, version, key)
        for key, value in tags.items():
            client().set_model_version_tag(name, version, key, value)
        if promote and result.passed:
            _promote(result, name, version, promote)
            lines = [*lines, f"Promoted: {name}@{promote} is now version {version}."]
        elif promote:
            lines = [*lines, f"Not promoted: {name}@{promote} stays as it was."]
    except Exception as error:
        return lines, str(error if isinstance(error, GateError) else failure(error))
    return lines, None


def _promote(result: Result, name: str, version: str, alias: str) -> None:
    uri = f"models:/{name}@{alias}"
    judged = (result.models.get("baseline"), result.models["candidate"])
    if result.models.get("baseline_alias") == uri and (holder := pinned(uri)) not in judged:
        raise GateError(f"{uri} has moved to {holder} since version {version} was judged against it. Gate it again.")
    client().set_registered_model_alias(name, alias, version)
