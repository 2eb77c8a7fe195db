"""The `gate` command: options.py has its flags, and commands.py what they do."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from gate.cli.process import allow_interrupts, leave, take_over
from gate.core.problems import describe_failure


def main(arguments: Sequence[str]) -> int:
    # Imported only now, while `take_over` holds interrupts back.
    from gate.cli.commands import complain
    from gate.cli.options import parse

    try:
        options = parse(arguments)
        allow_interrupts()
        code: int = options.command(options)
    except SystemExit as stop:  # --help and --version; but code that the gate calls may not end it with a pass
        return 0 if {"-h", "--help", "--version"} & set(arguments) and not stop.code else 2
    except BaseException as error:
        if os.environ.get("GATE_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        complain(describe_failure(error))
        return 2
    return code


def run() -> NoReturn:
    take_over()
    leave(main(sys.argv[1:]))
