"""The model registry: which version a URI names, its verdict, and its promotion."""

import difflib
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import Any

from gate.core.problems import GateError
from gate.core.result import Result
from gate.core.wording import listing, shorten
from gate.integrations.mlflow import entries
from gate.integrations.mlflow.store import client, shown_uri

_REGISTERED = re.compile(r"models:/(?P<name>[^/]+?)(?:@(?P<alias>[^/@]+)|/(?P<version>[^/]+))/?")
_MOST_RERUNS = 4
_MOST_EARLIER = 50
_CATALOG_TAG_CHARACTERS = 1000


def _in_unity_catalog() -> bool:
    """It refuses dots in a tag's name, keeps aliases in lower case, and can search only by a model's name."""
    import mlflow

    return str(mlflow.get_registry_uri()).startswith(("databricks-uc", "uc:"))


def _key(tag: str) -> str:
    return tag.replace(".", "_") if _in_unity_catalog() else tag


def _alias(alias: str) -> str:
    return alias.lower() if _in_unity_catalog() else alias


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
        version = (model.aliases or {}).get(_alias(found["alias"]))
    elif version.lower() == "latest" and _in_unity_catalog():
        version = max((int(one.version) for one in _versions(name)), default=None)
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


def _versions(name: str) -> Iterator[Any]:
    token, quoted = None, f'"{name}"' if "'" in name else f"'{name}'"
    while True:
        page = client().search_model_versions(f"name = {quoted}", max_results=1000, page_token=token)
        yield from page
        if not (token := page.token):
            return


def earlier_passes(baseline: str, candidates: Container[str]) -> list[str]:
    """The latest versions before the baseline that passed the gate."""
    found = _REGISTERED.fullmatch(baseline)
    assert found
    name, passed = found["name"], []
    numbers = [int(one.version) for one in _versions(name) if int(one.version) < int(found["version"])]
    sources = {client().get_model_version(name, found["version"]).source}
    for number in sorted(numbers, reverse=True)[:_MOST_EARLIER]:
        version = client().get_model_version(name, str(number))  # Unity Catalog's search gives no tags
        uri = f"models:/{name}/{number}"
        # One model that was registered twice is one run.
        if (
            version.tags.get(_key(entries.VERDICT)) == "pass"
            and version.source not in sources
            and uri not in candidates
        ):
            sources.add(version.source)
            passed.append(uri)
        if len(passed) == _MOST_RERUNS:
            break
    return passed


def refuse_misspelt(uri: str, candidates: Container[str], promote: str | None) -> None:
    """An alias that is not set means "no champion yet" only where nothing suggests a slip of the pen."""
    if not (found := _REGISTERED.fullmatch(uri)) or not (alias := found["alias"]):
        return
    aliases = _model(found["name"]).aliases or {}
    others = [name for name, version in aliases.items() if f"models:/{found['name']}/{version}" not in candidates]
    if difflib.get_close_matches(alias.lower(), map(str.lower, aliases), cutoff=0.75) or (others and alias != promote):
        raise GateError(
            f"{uri} is not set, but the model has these aliases: {listing(sorted(aliases))}. "
            "Mend the alias; or, if this really is its first release, leave out --baseline-model."
        )


def version_of(sources: Sequence[str], baseline: str | None = None) -> str | None:
    """The one version that these URIs of a model name, or that was registered from them.

    In Unity Catalog it is looked for among the versions of the baseline's model.
    """
    from mlflow.exceptions import MlflowException

    if named := next(filter(_REGISTERED.fullmatch, sources), None):
        return named
    sources = [source for source in sources if source.startswith(("models:/", "runs:/")) and "'" not in source]
    found: list[Any] = []
    with suppress(MlflowException):  # a model can be judged without a registry that answers such a search
        if sources and not _in_unity_catalog():
            found = [one for source in sources for one in client().search_model_versions(f"source_path = '{source}'")]
        elif sources and (model := _REGISTERED.fullmatch(baseline or "")):
            found = [one for one in _versions(model["name"]) if {one.source, f"models:/{one.model_id}"} & set(sources)]
    versions = {f"models:/{one.name}/{one.version}" for one in found}
    return versions.pop() if len(versions) == 1 else None


def record(result: Result, run_id: str, promote: str | None) -> list[str]:
    """Tags the candidate's version, and moves the alias on a pass. Gives what was done, for the terminal."""
    if not (found := _REGISTERED.fullmatch(result.models.get("candidate", ""))):
        return []
    name, version = found["name"], found["version"]
    _tag(name, version, {entries.VERDICT: result.verdict, "gate.run_id": run_id} | entries.tags(result))
    if promote and result.passed:
        _promote(result, name, version, promote)
        return [f"Promoted: {name}@{promote} is now version {version}."]
    return [f"Not promoted: {name}@{promote} stays as it was."] if promote else []


def _tag(name: str, version: str, tags: dict[str, str]) -> None:
    from mlflow.exceptions import MlflowException

    longest = _CATALOG_TAG_CHARACTERS if _in_unity_catalog() else None
    tags = {_key(key): value[:longest] for key, value in tags.items()}
    for key, value in tags.items():
        client().set_model_version_tag(name, version, key, value)
    for key, value in client().get_model_version(name, version).tags.items():
        if value and key in map(_key, entries.TAGS) and key not in tags:
            try:
                client().delete_model_version_tag(name, version, key)
            except MlflowException:  # the right to edit does not include the right to delete
                client().set_model_version_tag(name, version, key, "")


def _promote(result: Result, name: str, version: str, alias: str) -> None:
    uri = f"models:/{name}@{alias}"
    judged = (result.models.get("baseline"), result.models["candidate"])
    if (
        _alias(result.models.get("baseline_alias", "").rstrip("/")) == _alias(uri)
        and (holder := pinned(uri)) not in judged
    ):
        raise GateError(f"{uri} has moved to {holder} since version {version} was judged against it. Gate it again.")
    client().set_registered_model_alias(name, alias, version)
