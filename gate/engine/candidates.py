"""Measures every candidate. Several share each pass over the table, and one loss."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.side_by_side import side_by_side
from gate.data.table import Table
from gate.engine.measuring import Measured, measure
from gate.engine.plan import Plan
from gate.tasks.layout import Layout

_AT_ONCE = 10  # each holds its own samples while they wait for each other


def measure_each(table: Table, plans: Mapping[str, Plan], request: Request) -> dict[str, Measured]:
    if len(plans) == 1:
        return {name: measure(table, plan, _own(request, name)) for name, plan in plans.items()}
    first = next(iter(plans.values())).layout
    plans = {name: replace(plan, layout=_narrowed(first, plan.layout)) for name, plan in plans.items()}
    found = _together(table, plans, request)
    # Where the rows show that one candidate needs another loss to be judged fairly, the ranking needs it for all.
    if changed := next((name for name in found if found[name].scan.layout.loss != first.loss), None):
        loss = found[changed].scan.layout.loss
        again = {
            name: replace(
                plan, layout=replace(plan.layout, task=replace(plan.layout.task, loss=loss)), may_choose_loss=False
            )
            for name, plan in plans.items()
            if found[name].scan.layout.loss != loss
        }
        note = f"The loss is the {loss} error for every candidate, since '{changed}' needs it. Its result says why."
        found |= {
            name: replace(one, notes=[note, *one.notes]) for name, one in _together(table, again, request).items()
        }
    return found


def _own(request: Request, candidate: str) -> Request:
    """For the checks that call the candidate's model."""
    return replace(request, model=request.model.get(candidate)) if isinstance(request.model, Mapping) else request


def _narrowed(first: Layout, layout: Layout) -> Layout:
    """Without the other candidates' columns. All share the first one's user functions, and what those have kept."""
    task = layout.task.only(layout.comparison.names)
    return replace(layout, task=task, user_defined=first.user_defined and replace(first.user_defined, task=task))


def _together(table: Table, plans: Mapping[str, Plan], request: Request) -> dict[str, Measured]:
    jobs = [partial(measure, plan=plan, request=_own(request, name)) for name, plan in plans.items()]
    waves = (side_by_side(table, jobs[start : start + _AT_ONCE]) for start in range(0, len(jobs), _AT_ONCE))
    outcomes = dict(zip(plans, chain.from_iterable(waves), strict=True))
    if refusals := [error for outcome in outcomes.values() if isinstance(error := outcome.exception(), GateError)]:
        together = GateError(*dict.fromkeys(problem for error in refusals for problem in error.problems))
        together.private = list(dict.fromkeys(value for error in refusals for value in error.private))
        raise together
    return {name: outcome.result() for name, outcome in outcomes.items()}
