"""The `gate` command. Nothing heavy is imported until a subcommand runs."""

import argparse
import json
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import TYPE_CHECKING, NoReturn

from gate import __version__
from gate.cli.process import leave, take_over
from gate.core.escape import for_log
from gate.core.problems import GateError, describe_failure
from gate.core.request import Request
from gate.integrations.github.summary import add_to_summary
from gate.report.folder import Folder

if TYPE_CHECKING:
    from gate.core.result import Result

_EXITS = """exit codes:
  0  judged, and no blocking rule breached
  1  a blocking rule breached
  2  could not judge: usage, policy, data, or a crash
  3  passed, but publishing to MLflow failed"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise GateError(f"{message}. See `{self.prog} --help`.")


def _table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--task", metavar="T", help="regression, binary, multiclass, ranking, segmentation, attention or custom"
    )
    parser.add_argument("--target", metavar="COL", help="the column of true values")
    parser.add_argument("--prediction", metavar="COL", help="the new model's column, or a pattern such as 'proba_*'")
    parser.add_argument("--baseline", metavar="COL", help="the production model's column or pattern")
    parser.add_argument("--id", metavar="COL", help="joins a baseline file, and names debug samples")
    parser.add_argument(
        "--positive", metavar="LABEL", help="the label that a binary model's score is the probability of"
    )


def _publish_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run-id", metavar="ID", help="the MLflow run to log to; default: MLFLOW_RUN_ID, else a new one"
    )
    parser.add_argument("--experiment", metavar="NAME", help="the MLflow experiment of a new run")
    parser.add_argument("--promote", metavar="ALIAS", help="on a pass, move this alias to the candidate's version")


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="gate", description="Judges a model's errors against a policy.", epilog=_EXITS, formatter_class=layout
    )
    parser.add_argument("--version", action="version", version=f"residual-gate {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    check = commands.add_parser(
        "check", help="judge a model", epilog=_EXITS, formatter_class=layout, allow_abbrev=False
    )
    check.set_defaults(command=_check)
    check.add_argument("data", nargs="?", metavar="DATA", help="a file, folder, glob or URL; - for standard input")
    check.add_argument("--policy", metavar="FILE", help="default: ./gate.yaml, else the built-in policy")
    _table_options(check)
    check.add_argument("--baseline-from", metavar="FILE", help="the baseline's predictions: a table, or runs:/RUN/FILE")
    check.add_argument("--model", metavar="URI", help="an MLflow model that scores DATA, such as models:/demand/3")
    check.add_argument("--baseline-model", metavar="URI", help="the production model, such as models:/demand@champion")
    check.add_argument("--allow-no-baseline", action="store_true", help="skip the rules that compare, if there is none")
    check.add_argument("--qrels", metavar="FILE", help="relevance judgements for TREC run files")
    check.add_argument("--train", metavar="FILE", help="the training table, for the shift check")
    check.add_argument("--engine", choices=["local", "spark"], help="with spark, DATA may also be a table's name")
    check.add_argument("--out", metavar="DIR", default="gate-report", help="default: gate-report")
    _publish_options(check)
    check.add_argument("--no-mlflow", dest="mlflow", action="store_false", help="write local files only")
    check.add_argument("--no-report", dest="report", action="store_false", help="skip charts, HTML and explanations")

    init = commands.add_parser("init", help="write a commented gate.yaml that fits a table", allow_abbrev=False)
    init.set_defaults(command=_init)
    init.add_argument("data", nargs="+", metavar="DATA", help="a table; or several, each from a rerun of one pipeline")
    _table_options(init)
    init.add_argument("--reruns", nargs="+", default=[], metavar="COL", help="columns from reruns of one pipeline")
    init.add_argument("--policy", metavar="FILE", default="gate.yaml", help="where to write; - prints it")
    init.add_argument("--force", action="store_true", help="replace an existing file")

    publish = commands.add_parser(
        "publish", help="log saved results to MLflow, without judging again", allow_abbrev=False
    )
    publish.set_defaults(command=_publish)
    publish.add_argument("out", nargs="?", metavar="DIR", default="gate-report", help="default: gate-report")
    _publish_options(publish)

    history = commands.add_parser("history", help="show how errors moved over the gated runs", allow_abbrev=False)
    history.set_defaults(command=_history)
    history.add_argument("--experiment", metavar="NAME", help="default: MLFLOW_EXPERIMENT_NAME, else MLflow's Default")
    history.add_argument("--last", metavar="N", type=int, default=1000, help="how many runs to read; default: 1000")
    history.add_argument("--filter", metavar="TEXT", help="an MLflow search, such as \"tags.team = 'pricing'\"")
    history.add_argument("--out", metavar="DIR", default="gate-report", help="receives history.html; or a .html file")

    commands.add_parser("schema", help="print the policy's JSON Schema, for editors").set_defaults(command=_schema)
    return parser


def _request(options: argparse.Namespace) -> Request:
    return Request(**{field.name: getattr(options, field.name) for field in fields(Request) if field.name in options})


def _check(options: argparse.Namespace) -> int:
    from gate.integrations.mlflow.send import judge_and_publish

    try:
        result, lines = judge_and_publish(_request(options), _announce)
    except Exception as error:
        from gate.core.result import Result

        _summarize(Result(verdict="error", problems=describe_failure(error)))
        raise
    return _published(result, lines)


def _announce(result: "Result") -> None:
    from gate.report.terminal import summary

    _say(summary(result, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
    _summarize(result)


def _summarize(result: "Result") -> None:
    from gate.report.markdown import markdown

    add_to_summary(markdown(result))


def _publish(options: argparse.Namespace) -> int:
    from gate.integrations.mlflow.send import publish_saved
    from gate.report.wording import headline

    result, lines = publish_saved(_request(options))
    return _published(result, [headline(result), *lines])


def _published(result: "Result", lines: Sequence[str]) -> int:
    for line in lines:
        _say(for_log(line))
    if result.publish_error:
        _complain([f"Publishing failed. {result.publish_error}"])
    return result.exit_code


def _history(options: argparse.Namespace) -> int:
    from gate.integrations.history.command import history

    _say(history(options.experiment, options.last, options.filter, options.out))
    return 0


def _init(options: argparse.Namespace) -> int:
    from gate.cli.starter import write_starter

    _say(write_starter(_request(options), options.reruns, force=options.force))
    return 0


def _schema(_: argparse.Namespace) -> int:
    from gate.policy.model import Policy

    _say(json.dumps(Policy.model_json_schema(), indent=1))
    return 0


def _say(text: str) -> None:
    with suppress(OSError):  # a closed pipe must not change the exit code
        print(text, flush=True)


def _complain(problems: Sequence[str]) -> None:
    with suppress(OSError):
        print(*(f"error: {for_log(problem)}" for problem in problems), sep="\n", file=sys.stderr)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    try:
        return _parser().parse_args(arguments)
    except GateError:
        if arguments and arguments[0] == "check":  # a mistyped flag must not leave the last run's verdict standing
            only_out = _Parser(add_help=False, allow_abbrev=False)
            only_out.add_argument("--out", nargs="?", default="gate-report", const="gate-report")
            Folder(only_out.parse_known_args(arguments)[0].out).clear(inputs=arguments)
        raise


def main(arguments: Sequence[str]) -> int:
    try:
        options = parse(arguments)
        code: int = options.command(options)
    except SystemExit as stop:  # --help and --version; but code that the gate calls may not end it with a pass
        return 0 if {"-h", "--help", "--version"} & set(arguments) and not stop.code else 2
    except BaseException as error:
        if os.environ.get("GATE_DEBUG"):
            traceback.print_exc()
        _complain(describe_failure(error))
        return 2
    return code


def run() -> NoReturn:
    take_over()
    leave(main(sys.argv[1:]))
