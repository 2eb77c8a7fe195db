"""Downloads artifacts, for as long as the store shows signs of life."""

from contextlib import suppress
from pathlib import Path

from gate.integrations.mlflow.store import NoAnswerError, answer, client

_MOST_SILENCES = 60


def download(uri: str, folder: Path) -> Path:
    """A server that proxies S3 fetches a whole file before it sends a byte. Meanwhile it still answers other calls."""
    from mlflow.artifacts import download_artifacts

    sizes = [0]

    def alive() -> bool:
        with suppress(OSError):  # a file may be renamed meanwhile
            sizes.append(sum(file.stat().st_size for file in folder.rglob("*")))
        silences = sizes.count(sizes[-1]) - 1
        return not silences or (silences < _MOST_SILENCES and _answers())

    if uri.startswith(("models:", "runs:", "mlflow-artifacts:")):
        _ping()  # so that a dead server is waited for only once, and a new store is opened in turn
    return Path(answer(lambda: download_artifacts(uri, dst_path=str(folder)), keep_waiting=alive))


def _ping() -> None:
    from mlflow.exceptions import MlflowException

    try:
        client().search_experiments(max_results=1)
    except MlflowException as error:
        if error.get_http_status_code() >= 500:  # a refusal is an answer too
            raise


def _answers() -> bool:
    with suppress(NoAnswerError):
        _ping()
        return True
    return False
