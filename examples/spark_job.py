"""The `gate` command as a file for spark-submit, which takes anything not named .py for a JAR."""

from gate.cli import run

run()
