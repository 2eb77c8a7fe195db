"""What each subcommand does. Each imports what it needs, so that `gate --help` loads no large library."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import TYPE_CHECKING

from gate.core.escape import for_log
from gate.core.request import Request, by_name
from gate.integrations.github.summary import add_to_summary

if TYPE_CHECKING:
    from gate.core.result import Result


def check(options: argparse.Namespace) -> int:
    from gate.runner import run

    return _published(run(_request(options), announce=_announce))


def compare(options: argparse.Namespace) -> int:
    options.prediction, options.model = (
        by_name(options.prediction, "prediction"),
        by_name(options.model, "model") or None,
    )
    return check(options)


def publish(options: argparse.Namespace) -> int:
    from gate.integrations.mlflow.session import publish_saved
    from gate.report.story import story

    result = publish_saved(_request(options))
    _say(for_log(story(result).headline))
    return _published(result)


def history(options: argparse.Namespace) -> int:
    from gate.integrations.history.command import history

    _say(history(options.experiment, options.last, options.filter, options.out))
    return 0


def init(options: argparse.Namespace) -> int:
    from gate.cli.starter import write_starter

    _say(write_starter(_request(options), options.reruns, force=options.force))
    return 0


def schema(_: argparse.Namespace) -> int:
    from gate.checks import RULES
    from gate.policy.schema import json_schema

    _say(json.dumps(json_schema(RULES), indent=1))
    return 0


def _request(options: argparse.Namespace) -> Request:
    return Request(**{field.name: getattr(options, field.name) for field in fields(Request) if field.name in options})


def _announce(result: "Result") -> None:
    from gate.report.markdown import markdown
    from gate.report.terminal import summary

    if result.task:  # without one, an error is about to be raised and printed
        _say(summary(result, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
    add_to_summary(markdown(result))


def _published(result: "Result") -> int:
    for line in result.published:
        _say(for_log(line))
    if result.publish_error:
        complain([f"Publishing failed. {result.publish_error}"])
    return result.exit_code


def _say(text: str) -> None:
    with suppress(OSError):  # a closed pipe must not change the exit code
        print(text, flush=True)


def complain(problems: Sequence[str]) -> None:
    with suppress(OSError):
        print(*(f"error: {for_log(problem)}" for problem in problems), sep="\n", file=sys.stderr)
