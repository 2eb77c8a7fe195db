"""The subcommands and their flags."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

import gate.cli.commands as commands
from gate.core import __version__
from gate.core.problems import GateError
from gate.report.folder import Folder

_JUDGING = ("check", "compare")
_PREDICTION = "the new model's column, or a pattern such as 'proba_*'"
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
        "--task",
        metavar="T",
        help="regression, binary, multiclass, multilabel, ranking, segmentation, attention, text, forecast or custom",
    )
    parser.add_argument("--target", metavar="COL", help="the column of true values")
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


def _judging_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="?", metavar="DATA", help="a file, folder, glob or URL; - for standard input")
    parser.add_argument("--policy", metavar="FILE", help="default: ./gate.yaml, else the built-in policy")
    _table_options(parser)
    parser.add_argument(
        "--baseline-from", metavar="FILE", help="the baseline's predictions: a table, or runs:/RUN/FILE"
    )
    parser.add_argument("--baseline-model", metavar="URI", help="the production model, such as models:/demand@champion")
    parser.add_argument(
        "--reruns", nargs="+", default=(), metavar="RUN", help="other runs of the baseline: columns, files or models"
    )
    parser.add_argument(
        "--allow-no-baseline", action="store_true", help="skip the rules that compare, if there is none"
    )
    parser.add_argument("--qrels", metavar="FILE", help="relevance judgements for TREC run files")
    parser.add_argument(
        "--train", metavar="FILE", help="the training table, to compare inputs with or to scale a forecast"
    )
    parser.add_argument("--engine", choices=["local", "spark"], help="with spark, DATA may also be a table's name")
    parser.add_argument("--out", metavar="DIR", default="gate-report", help="default: gate-report")
    _publish_options(parser)
    parser.add_argument("--no-mlflow", dest="mlflow", action="store_false", help="write local files only")
    parser.add_argument("--no-report", dest="report", action="store_false", help="skip charts, HTML and explanations")


def parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    top = _Parser(
        prog="gate", description="Judges a model's errors against a policy.", epilog=_EXITS, formatter_class=layout
    )
    top.add_argument("--version", action="version", version=f"residual-gate {__version__}")
    subcommands = top.add_subparsers(required=True, metavar="COMMAND")

    check = subcommands.add_parser(
        "check", help="judge a model", epilog=_EXITS, formatter_class=layout, allow_abbrev=False
    )
    check.set_defaults(command=commands.check)
    check.add_argument("--prediction", metavar="COL", help=_PREDICTION)
    check.add_argument("--model", metavar="URI", help="an MLflow model that scores DATA, such as models:/demand/3")
    _judging_options(check)

    compare = subcommands.add_parser(
        "compare",
        help="judge several models, and pick the best that passes",
        epilog="The exit code is the winner's, as for `gate check`. Without a winner it is 1.",
        allow_abbrev=False,
    )
    compare.set_defaults(command=commands.compare)
    compare.add_argument(
        "--prediction", nargs="+", action="extend", metavar="COL", help="each candidate's column, pattern or file"
    )
    compare.add_argument("--model", nargs="+", action="extend", metavar="URI", help="each candidate's MLflow model")
    _judging_options(compare)

    init = subcommands.add_parser("init", help="write a commented gate.yaml that fits a table", allow_abbrev=False)
    init.set_defaults(command=commands.init)
    init.add_argument("data", nargs="+", metavar="DATA", help="a table; or several, each from a rerun of one pipeline")
    init.add_argument("--prediction", metavar="COL", help=_PREDICTION)
    _table_options(init)
    init.add_argument("--reruns", nargs="+", default=[], metavar="COL", help="columns from reruns of one pipeline")
    init.add_argument("--policy", metavar="FILE", default="gate.yaml", help="where to write; - prints it")
    init.add_argument("--force", action="store_true", help="replace an existing file")

    publish = subcommands.add_parser(
        "publish", help="log saved results to MLflow, without judging again", allow_abbrev=False
    )
    publish.set_defaults(command=commands.publish)
    publish.add_argument("out", nargs="?", metavar="DIR", default="gate-report", help="default: gate-report")
    _publish_options(publish)

    history = subcommands.add_parser("history", help="show how errors moved over the gated runs", allow_abbrev=False)
    history.set_defaults(command=commands.history)
    history.add_argument("--experiment", metavar="NAME", help="default: MLFLOW_EXPERIMENT_NAME, else MLflow's Default")
    history.add_argument("--last", metavar="N", type=int, default=1000, help="how many runs to read; default: 1000")
    history.add_argument("--filter", metavar="TEXT", help="an MLflow search, such as \"tags.team = 'pricing'\"")
    history.add_argument("--out", metavar="DIR", default="gate-report", help="receives history.html; or a .html file")

    subcommands.add_parser("schema", help="print the policy's JSON Schema, for editors").set_defaults(
        command=commands.schema
    )
    return top


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """A check first removes the last run's verdict, so that no mistyped flag or early signal leaves it standing."""
    if arguments and arguments[0] in _JUDGING and not {"-h", "--help"} & set(arguments):
        only_out = _Parser(add_help=False, allow_abbrev=False)
        only_out.add_argument("--out", nargs="?", default="gate-report", const="gate-report")
        folder = Folder(only_out.parse_known_args(arguments)[0].out)
        with folder.locked():
            folder.clear(inputs=[*arguments, *(word.partition("=")[2] for word in arguments)])
    return parser().parse_args(arguments)
