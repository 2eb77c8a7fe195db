"""Fits the policy to the table: which rules run, on which rows, and what each column is for."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gate.checks import CHECKS, find
from gate.core.objects import Comparison
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import listing
from gate.data.names import Finder
from gate.data.select import Selector
from gate.data.values import is_plain
from gate.engine.scopes import Bound, Scope
from gate.policy.load import Loaded
from gate.policy.model import Checks, Policy, Waiver, all_rules, rules_of
from gate.policy.yaml_text import Location
from gate.tasks.base import Prepared
from gate.tasks.layout import Layout
from gate.tasks.user_defined import user_defined


@dataclass(frozen=True)
class Plan:
    layout: Layout
    scopes: list[Scope]
    """The whole table, then the policy's segments, then for each narrowed waiver the rows outside it."""
    waivers: list[tuple[Waiver, int | None]]
    """Each with the index of its scope, if it is narrowed."""
    policy: Policy
    """With the task, the loss and the default rules filled in."""
    source: str


def make_plan(prepared: Prepared, request: Request, comparison: Comparison | None = None) -> Plan:
    """The comparison defaults to that of the first candidate."""
    loaded, task = prepared.loaded, prepared.task
    policy, built_in = loaded.policy, loaded.policy.checks is None
    checks = loaded.with_default(task.kind).checks
    binder = _Binder(prepared, comparison or prepared.comparisons[0], request.allow_no_baseline)
    whole = binder.bind(checks, None if built_in else ("checks",))
    described = _for_report(whole, task.kind) if request.report and request.out is not None else []
    scopes = [Scope(rules=[*whole, *described])]
    inherited = [bound for bound in whole if bound.rule.in_segments and not bound.check.features]
    for index, segment in enumerate(policy.segments):
        place = loaded.at("segments", index)
        scopes.append(
            Scope(
                rules=inherited
                if segment.checks is None
                else binder.bind(segment.checks, ("segments", index, "checks")),
                title=segment.title,
                place=place,
                where=binder.where(segment.where or {}, ("segments", index, "where")),
                by=[binder.column(name, ("segments", index, "by")) for name in segment.by],
                min_rows=segment.min_rows if segment.by else 0,
                declared=True,
            )
        )
    waivers: list[tuple[Waiver, int | None]] = []
    for index, waiver in enumerate(policy.waivers):
        waivers.append((waiver, len(scopes) if waiver.where else None))
        if waiver.where:
            outside = binder.where(waiver.where, ("waivers", index, "where"))
            scopes.append(Scope(rules=[bound for bound in whole if bound.check.name == waiver.rule], outside=outside))
    layout = binder.layout()
    prepared.finder.done()
    if not any(bound.judged for scope in scopes for bound in scope.rules):
        raise GateError("No rule applies without a baseline, so nothing would be judged. Give one, or set a limit.")
    default = f"built-in default for {task.kind}"
    source = default if loaded.document is None else loaded.document.name + (f" with the {default}" if built_in else "")
    source = re.sub("^policy(?= with|$)", "given in code", source)
    resolved = policy.model_copy(update={"task": task.name, "checks": checks})
    return Plan(layout, scopes, waivers, resolved, source)


def _for_report(whole: list[Bound], kind: str) -> list[Bound]:
    """The checks that the report draws on, although the policy has no rule for them."""
    ruled = {bound.check.name for bound in whole}
    return [
        Bound(check, check.rule.model_validate(check.for_report), judged=False)
        for check in CHECKS
        if check.for_report and check.serves(kind) and check.name not in ruled
    ]


@dataclass
class _Binder:
    prepared: Prepared
    comparison: Comparison
    allow_no_baseline: bool
    finder: Finder = field(init=False)
    loaded: Loaded = field(init=False)

    def __post_init__(self) -> None:
        self.finder, self.loaded = self.prepared.finder, self.prepared.loaded

    def bind(self, checks: Checks | None, location: Location | None) -> list[Bound]:
        """`location` is None for the built-in default, which leaves out what does not apply."""
        task, bound = self.prepared.task, []
        has_baseline = self.comparison.baseline is not None
        for name, index, rule in rules_of(checks):
            check = find(name, task.kind)
            if rule.when == "no_baseline" and has_baseline:
                continue
            if location is None:
                if check and name not in task.lacking and (has_baseline or not check.compares(rule)):
                    bound.append(Bound(check, rule))
                continue
            try:
                check = check.for_rule(rule, task.kind) if check and check.for_rule else check
                problem = self._problem(name, check, rule)
            except ValueError as error:
                problem = f"{error}."
            if problem:
                self.finder.problems.append(self.loaded.at(*location, name, index) + problem)
            elif check:
                bound.append(Bound(check, rule, self.loaded.line(*location, name, index)))
        return bound

    def _problem(self, name: str, check: Any, rule: Any) -> str | None:
        task = self.prepared.task
        if check is None:
            given = {"labels": " that gives only labels", "regression": " that predicts the mean"}.get(task.kind, "")
            others = list(dict.fromkeys(c.name for c in CHECKS if c.serves(task.kind) and c.name != name))
            return f"'{name}' makes no sense for a {task.name} model{given}. These do: {listing(others, 30)}."
        for asked in {name, getattr(rule, "of", name)} & task.lacking.keys():
            return f"'{asked}' needs {task.lacking[asked]}."
        if rule.min_p_value is not None and not check.textbook:
            return f"'{name}' has no test, so min_p_value has no meaning. Give it a limit."
        if rule.limits_change and check.baseline == "unused":
            return f"'{name}' is not measured for the baseline. Limit it with min or max."
        if check.compares(rule) and self.comparison.baseline is None and not self.allow_no_baseline:
            return (
                f"'{name}' compares with a baseline, and there is none. Give one, or skip it with --allow-no-baseline."
            )
        return None

    def column(self, name: str, location: Location) -> str:
        """In segments, `target` also stands for the target column, whatever its name."""
        schema, task = self.prepared.table.schema, self.prepared.task
        if name == "target" and task.target and not self.finder.first([name]):
            return task.target
        found = self.finder.find(name, self.loaded.at(*location))
        if found in schema and not is_plain(schema[found]):
            self.finder.problems.append(
                f"{self.loaded.at(*location)}'{found}' holds {schema[found]}, not plain values."
            )
        return found

    def where(self, where: Mapping[str, Any], location: Location) -> dict[str, Any]:
        schema, found = self.prepared.table.schema, {}
        for name, condition in where.items():
            column = self.column(name, (*location, name))
            if column in found:
                self.finder.problems.append(f"{self.loaded.at(*location, name)}'{column}' is named twice.")
            found[column] = condition
            try:
                if column in schema and is_plain(schema[column]):
                    Selector(pl.DataFrame(schema={column: schema[column]}), {}).rows({column: condition})
            except ValueError as error:
                self.finder.problems.append(f"{self.loaded.at(*location, name)}{error}.")
        return found

    def layout(self) -> Layout:
        policy, task, schema = self.loaded.policy, self.prepared.task, self.prepared.table.schema
        roles = {role: self.column(name, ("columns", role)) for role, name in self._roles(policy)}
        key = self.prepared.key  # each part of a key of several columns, such as a store and a day, is also a feature
        taken = {*task.columns, *task.display_columns, *roles.values(), *(key if len(key) == 1 else ())}
        stated = policy.columns.features
        listed = schema.names() if stated is None else [self.column(name, ("columns", "features")) for name in stated]
        return Layout(
            task=task,
            comparison=self.comparison,
            key=key,
            group=roles.get("group"),
            weight=roles.get("weight"),
            features=[n for n in dict.fromkeys(listed) if n in schema and n not in taken and is_plain(schema[n])],
            user_defined=user_defined(self.prepared),
            drop_missing_target=policy.missing_target == "drop",
            named={n: self.column(n, ("checks", check)) for check, rule in all_rules(policy) for n in rule.columns},
        )

    def _roles(self, policy: Policy) -> Iterator[tuple[str, str]]:
        columns = policy.columns
        named = {"group": columns.group, "weight": columns.weight}
        return ((role, name) for role, name in named.items() if name)
