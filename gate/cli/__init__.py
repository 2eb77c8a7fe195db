"""The `gate` command: options.py has its flags, and commands.py what they do."""

import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from gate.cli.commands import complain
from gate.cli.options import parse
from gate.cli.process import leave, take_over
from gate.core.problems import describe_failure


def main(arguments: Sequence[str]) -> int:
    try:
        options = parse(arguments)
        code: int = options.command(options)
    except SystemExit as stop:  # --help and --version; but code that the gate calls may not end it with a pass
        return 0 if {"-h", "--help", "--version"} & set(arguments) and not stop.code else 2
    except BaseException as error:
        if os.environ.get("GATE_DEBUG"):
            traceback.print_exc()
        complain(describe_failure(error))
        return 2
    return code


def run() -> NoReturn:
    take_over()
    leave(main(sys.argv[1:]))
