"""Downloads artifacts, and keeps the models among them ready to score. Runs in the worker."""

import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gate.core.problems import GateError
from gate.core.wording import shorten
from gate.inputs.models import Scorer, scorer_of
from gate.integrations.mlflow import registry
from gate.integrations.mlflow.store import WATCH, client, scrubbed

_SCORERS: dict[Path, Scorer] = {}


def download(uri: str, folder: Path) -> Path:
    """A large download may take as long as it keeps growing."""
    from mlflow.artifacts import download_artifacts

    done = threading.Event()

    def watch_growth(size: int = 0) -> None:
        while not done.wait(0.5):
            with suppress(OSError):  # a file may be renamed meanwhile
                if size != (size := sum(file.stat().st_size for file in folder.rglob("*"))):
                    WATCH.progress()

    if uri.startswith(("models:", "runs:")):
        client()  # so that a new store is opened in turn
    watcher = threading.Thread(target=watch_growth)
    WATCH.progress()
    watcher.start()
    try:
        return Path(download_artifacts(uri, dst_path=str(folder)))
    finally:
        done.set()
        watcher.join()


def load(uri: str, folder: Path) -> tuple[Scorer, str | None]:
    """What the model reads and gives, without its function, and its version if it is registered."""
    from mlflow import pyfunc

    if ":/" not in uri and not Path(uri).is_dir():
        raise GateError("it is neither a saved model's folder nor a URI such as models:/demand@champion.")
    path = uri if Path(uri).is_dir() else str(download(uri, folder))
    WATCH.rest()
    try:
        model = pyfunc.load_model(path)
    except Exception as error:
        cause = shorten(scrubbed(str(error)).partition("\n")[0], 400).rstrip(". ")
        raise GateError(f"it does not load ({type(error).__name__}: {cause}).") from None
    _SCORERS[folder] = scorer_of(model)
    logged = [f"models:/{model.model_id}"] if model.model_id and uri.startswith("runs:") else []
    return replace(_SCORERS[folder], function=len), registry.version_of([uri, *logged])


def score(folder: Path, features: Any) -> Any:
    return _SCORERS[folder].outputs(features)
