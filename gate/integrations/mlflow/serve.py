"""The child's side of the worker: answers calls until its parent is gone, or the store stays silent."""

import gc
import os
import pickle
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from gate.core.problems import GateError
from gate.integrations.mlflow import store


def serve() -> NoReturn:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # MLflow and users' models print
    sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115

    def answer(value: object) -> None:
        answers.write(pickle.dumps(value))
        answers.flush()

    def give_up(problem: GateError) -> NoReturn:
        try:
            answer(problem)
        finally:
            os._exit(1)

    store.WATCH.give_up = give_up
    _import_ahead()
    with suppress(EOFError):
        while True:
            function, arguments, keywords = pickle.load(sys.stdin.buffer)
            try:
                value = function(*arguments, **keywords)
            except GateError as error:
                value = error
            except Exception as error:
                print(store.scrubbed(traceback.format_exc()), file=sys.stderr)
                value = store.failure(error)
            store.WATCH.rest()
            answer(value)
    os._exit(0)


def _import_ahead() -> None:
    gc.disable()  # imports make no garbage, and looking for it costs a fifth of their time
    if store.tracking_uri().startswith("sqlite"):
        import_module("mlflow.store.tracking.sqlalchemy_store")
    import_module("gate.integrations.mlflow.upload")
    gc.freeze()
    gc.enable()
