"""Fits the policy to the table: which rules run, on which rows, and what each column is for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from gate.checks import CHECKS, find
from gate.checks.base import NUMERIC
from gate.core.objects import Comparison
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import listing
from gate.data.embeddings import numbered, stored_columns
from gate.data.names import Finder
from gate.data.select import Selector
from gate.data.values import TEXT, is_plain
from gate.engine.scopes import Bound, Scope
from gate.inputs.embeddings import find_embeddings
from gate.policy.load import Loaded
from gate.policy.model import Checks, Policy, Waiver, all_rules, rules_of
from gate.policy.yaml_text import Location
from gate.tasks.base import Prepared, Task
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
    is_cautious: bool
    """Whether it is a built-in default or a copy of one, which passes no model on inputs that look like a mistake."""
    may_choose_loss: bool
    """Whether the user wants the mean predicted, and has neither named a loss nor set a limit in its units."""
    looks_for_dependence: bool


def make_plan(prepared: Prepared, request: Request, comparison: Comparison | None = None) -> Plan:
    """The comparison defaults to that of the first candidate."""
    loaded, task = prepared.loaded, prepared.task
    policy, built_in = loaded.policy, loaded.policy.checks is None
    checks = loaded.with_default(task.default_policy).checks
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
    narrowed: dict[str, list[dict[str, Any]]] = {}
    for index, waiver in enumerate(policy.waivers):
        where = binder.where(waiver.where or {}, ("waivers", index, "where"))
        if where and not waiver.has_expired:
            narrowed.setdefault(waiver.rule, []).append(where)
    for rule, wheres in narrowed.items():  # a rule must hold outside all its waivers together
        scopes.append(Scope(rules=[bound for bound in whole if bound.check.name == rule], outside=wheres))
    first = len(scopes) - len(narrowed)
    waivers = [
        (w, first + list(narrowed).index(w.rule) if w.where and w.rule in narrowed else None) for w in policy.waivers
    ]
    scopes = _for_each_output(scopes, task) if task.output_column else scopes
    layout = replace(binder.layout(), extrapolates=not request.reruns_are_versions)
    prepared.finder.done()
    if not any(bound.judged for scope in scopes for bound in scope.rules):
        raise GateError("No rule applies without a baseline, so nothing would be judged. Give one, or set a limit.")
    default = f"built-in default for {task.default_policy}"
    source = default if loaded.document is None else loaded.document.name + (f" with the {default}" if built_in else "")
    source = re.sub("^policy(?= with|$)", "given in code", source)
    resolved = policy.model_copy(update={"task": task.name, "checks": checks})
    rules = [bound for scope in scopes for bound in scope.rules if bound.judged and layout.models == 2]
    weighs_evidence = any(b.rule.limits and b.rule.min_p_value and b.check.compares(b.rule) for b in rules)
    says_mean = built_in or task.name == "forecast" or "predicts" in policy.model_fields_set
    wants_mean = task.kind == "regression" and not task.output_column and says_mean
    return Plan(
        layout,
        scopes,
        waivers,
        resolved,
        source,
        is_cautious=built_in or any(bound.check.name == "skill" for bound in whole),
        may_choose_loss=bool(rules) and wants_mean and policy.loss is None and not any(map(_is_in_loss_units, rules)),
        looks_for_dependence=weighs_evidence and policy.columns.group is None and not layout.is_grouped,
    )


def _is_in_loss_units(bound: Bound) -> bool:
    amounts = [*bound.rule.limits.values(), bound.rule.floor]
    return bound.check.name in ("loss", "slices") and any(isinstance(amount, float) for amount in amounts)


def _for_each_output(scopes: list[Scope], task: Task) -> list[Scope]:
    """Labels are judged together and one by one. Outputs have other units, so no rule may pool them."""
    (whole, *others), by = scopes, [str(task.output_column)]
    rules = [bound for bound in whole.rules if bound.judged and not bound.check.features]
    if task.kind not in NUMERIC:
        return [*scopes, Scope(rules=[bound for bound in rules if bound.rule.in_segments], by=by, declared=True)]
    unitless = (replace(b, rule=b.rule.model_copy(update={"max_shift": None})) for b in whole.rules if b.check.features)
    searches = replace(whole, rules=list(unitless))
    split = [replace(s, by=[*s.by, *by]) if s.declared and by[0] not in (*s.by, *s.where) else s for s in others]
    return [searches, *split, Scope(rules=rules, by=by, declared=True)]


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
            if (rule.when == "no_baseline" and has_baseline) or (rule.when == "binary" and len(task.classes) != 2):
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
            is_embedding = not is_plain(schema[name]) if name in schema else bool(numbered(name, schema))
            column = name if is_embedding else self.column(name, (*location, name))
            if column in found:
                self.finder.problems.append(f"{self.loaded.at(*location, name)}'{column}' is named twice.")
            found[column] = condition
            try:
                if is_embedding or (column in schema and is_plain(schema[column])):
                    empty = pl.DataFrame(schema={n: schema[n] for n in stored_columns([column], schema)})
                    Selector(empty, {}).rows({column: condition})
            except ValueError as error:
                self.finder.problems.append(f"{self.loaded.at(*location, name)}{error}.")
        return found

    def _text(self, name: str) -> str:
        column, schema = self.column(name, ("columns", "text")), self.prepared.table.schema
        if column in schema and schema[column] not in TEXT:
            self.finder.problems.append(
                f"{self.loaded.at('columns', 'text')}'{column}' holds {schema[column]}, not text."
            )
        return column

    def layout(self) -> Layout:
        policy, task, schema = self.loaded.policy, self.prepared.task, self.prepared.table.schema
        columns = policy.columns
        groups = [self.column(name, ("columns", "group")) for name in columns.group or ()]
        weight, time = (
            name and self.column(name, ("columns", role))
            for role, name in (("weight", columns.weight), ("time", columns.time))
        )
        key = self.prepared.key  # each part of a key of several columns, such as a store and a day, is also a feature
        taken = {*task.columns, *task.display_columns, *groups, weight, *(key if len(key) == 1 else ())}
        taken -= set(task.searched_groups)
        stated = policy.columns.features
        place = self.loaded.at("columns", "features")
        listed = schema.names() if stated is None else [self.finder.find(name, place) for name in stated]
        texts = [self._text(name) for name in policy.columns.text]
        others = [name for name in dict.fromkeys([*listed, *texts]) if name in schema and name not in taken]
        embeddings = find_embeddings(self.prepared.table, self.loaded, self.finder, others, len(task.classes))
        unreadable = [name for name in others if not is_plain(schema[name]) and name not in embeddings]
        for name in () if stated is None else unreadable:
            self.column(name, ("columns", "features"))
        return Layout(
            task=task,
            comparison=self.comparison,
            key=key,
            group=next(iter(groups), None),
            crossed=groups[1:],
            time=time,
            weight=weight,
            features=[name for name in others if is_plain(schema[name])],
            texts=texts,
            embeddings=embeddings,
            features_are_stated=stated is not None,
            unreadable=unreadable,
            user_defined=user_defined(self.prepared),
            drop_missing_target=policy.missing_target == "drop",
            named={n: self.column(n, ("checks", check)) for check, rule in all_rules(policy) for n in rule.columns},
        )
