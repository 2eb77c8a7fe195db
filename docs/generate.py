"""Writes the reference pages that follow from the code: `make docs` runs it, and a test fails while they are stale."""

import argparse
import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from gate.checks import CHECKS, RULES
from gate.cli.options import parser
from gate.core.result import Result
from gate.inputs.usual import USUAL
from gate.policy.model import Checks, Policy, Predicts
from gate.policy.rule import Rule
from gate.policy.schema import meanings

FOLDER = Path(__file__).parent / "4-reference"
CONFIGS = Path(__file__).parent.parent / "configs"
NEEDS_BASELINE = {"paired": "to compare", "optional": "to compare", "inside": "always", "unused": "never"}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def parts(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from parts(inner)


def own_first(model):
    return sorted(model.model_fields.items(), key=lambda item: item[0] not in inspect.get_annotations(model))


def fields(model, skip=(), defaults=True):
    """A row for each field: its key, and what it means."""
    meaning = meanings(model)
    for name, field in own_first(model):
        if name in skip or field.exclude:
            continue
        choices = [value for part in parts(field.annotation) if get_origin(part) is Literal for value in get_args(part)]
        words = [re.sub(r"(?<!\S)(\w*\*\w*)", r"`\1`", meaning.get(name, ""))]
        if choices:
            words.append(f"{'Values' if len(choices) > 1 else 'Value'}: {code(map(as_yaml, dict.fromkeys(choices)))}.")
        if defaults and field.is_required():
            words.append("Required.")
        elif defaults and field.default is not None and not field.default_factory:
            words.append(f"Default: `{as_yaml(field.default)}`.")
        yield [f"`{field.alias or name}`", " ".join(words).strip()]


def as_yaml(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def sections(model, path, seen, **options):
    """A table for the model, and then one for each model inside it."""
    seen.add(model)
    yield f"## `{path}`" if path else "## Top level"
    yield table(["Key", "Meaning"], fields(model, **options))
    for name, field in own_first(model):
        for part in parts(field.annotation) if name != "threshold" else ():
            if inspect.isclass(part) and issubclass(part, BaseModel) and part not in seen:
                yield from sections(part, f"{path}.{name}".lstrip("."), seen, **options)


def policy_keys():
    yield "# Policy keys"
    yield "[The policy](policy.md) explains how they work together. `gate schema` prints them as JSON Schema."
    yield from sections(Policy, "", {Checks, Predicts})
    yield "## A rule"
    yield "Every check takes these keys, and [its own options](check-options.md#options)."
    yield table(["Key", "Meaning"], fields(Rule))
    yield "## Column names that need no flag"
    yield "`tabular` is regression and classification. Two such columns for one model are refused."
    rows = ([task, f"`{role}`", code(dict.fromkeys(names))] for task in USUAL for role, names in USUAL[task].items())
    yield table(["Task", "Role", "Names"], rows)


def check_options():
    yield "# All checks and their options"
    yield "[Checks](checks.md) defines each value. A task's own checks are defined on its page."
    rows = (
        [f"`{one.name}`", one.title, ", ".join(one.kinds or ["all"]), NEEDS_BASELINE[one.baseline]] for one in CHECKS
    )
    yield table(["Check", "Value", "Kinds of model", "Needs a baseline"], rows)
    yield "## Options"
    yield "These come on top of the [keys of every rule](policy-keys.md#a-rule)."
    owners = {}
    for name, rule in RULES.items():
        for row in fields(rule, skip=Rule.model_fields):
            owners.setdefault(tuple(row), []).append(name)
    yield table(["Check", "Option", "Meaning"], ([code(names), *row] for row, names in owners.items()))


def default_policies():
    yield "# The default policies"
    yield "These are the files in `configs/`. `gate init` writes the one that fits your table."
    for file in sorted(CONFIGS.glob("default-*.yaml")):
        text = file.read_text(encoding="utf-8")
        yield f"## {file.stem.removeprefix('default-').capitalize()}"
        yield f"```yaml\n{text}```"


def commands():
    yield "# Commands"
    yield "Flags override the policy. [Outputs](outputs.md#exit-codes) has the exit codes."
    (group,) = (action for action in parser()._actions if isinstance(action, argparse._SubParsersAction))
    for choice in group._choices_actions:
        yield f"## gate {choice.dest}"
        yield f"{choice.help[0].upper()}{choice.help[1:]}."
        if rows := [flag(action) for action in group.choices[choice.dest]._actions if action.dest != "help"]:
            yield table(["Argument", "Meaning"], rows)


def flag(action):
    value = action.metavar or " or ".join(action.choices or ())
    usage = " ".join(filter(None, [*action.option_strings, value, "..." if action.nargs == "+" else ""]))
    return [f"`{usage}`", action.help]


def result_json():
    yield "# result.json"
    yield "It is strict JSON, and later releases open it whole. `gate.Result.load(folder)` reads it."
    yield from sections(Result, "", set(), defaults=False)


def pages():
    for page in (policy_keys, check_options, default_policies, commands, result_json):
        title, *body = page()
        text = "\n\n".join(
            [title, "<!-- Written by docs/generate.py. Change the code, and run `make docs`. -->", *body]
        )
        yield FOLDER / f"{page.__name__.replace('_', '-')}.md", text + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
