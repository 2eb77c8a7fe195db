"""Which columns hold the target and each model's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate.core.objects import model_names
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.names import Finder
from gate.policy.load import Loaded

Model = str | dict[str, str]
"""A column, or the columns of a pattern by what the * stands for."""

USUAL = {
    "target": ("target", "y_true", "label", "actual", "truth"),
    "prediction": ("prediction", "y_pred", "pred", "predicted", "candidate", "challenger", "new"),
    "baseline": ("baseline", "y_baseline", "production", "champion", "baseline_prediction", "old"),
}


@dataclass(frozen=True)
class Roles:
    target: str
    models: dict[str, Model]


def named(role: str, loaded: Loaded, finder: Finder, *, required: bool = True) -> str | None:
    """The policy's name for the role, else the one column with a usual name."""
    columns = loaded.policy.columns
    name: str | None = getattr(columns, role)
    if name is not None:
        return name
    taken = [str(value).casefold() for value in (columns.target, columns.prediction, columns.baseline, columns.id)]
    usual = [name for name in USUAL[role] if name not in taken]
    name = (finder.first(["target"]) if role == "target" and "target" in usual else None) or finder.first(usual)
    if name is None and (required or any(finder.first([option]) for option in usual)):
        finder.problems.append(
            f"Which column is the {role}? Name it with --{role}, or as columns.{role} in the policy. "
            f"{finder.table} has {listing(finder.columns, 30)}."
        )
    return name


def find_models(loaded: Loaded, finder: Finder) -> dict[str, Model]:
    names = {role: named(role, loaded, finder, required=role == "prediction") for role in ("prediction", "baseline")}
    models: list[Model] = []
    for (role, name), rival in zip(names.items(), reversed(names.values()), strict=True):
        if name is not None:
            place = loaded.at("columns", role) if loaded.stated("columns", role) else ""
            models.append(finder.matching(name, place, rival) if finder.is_pattern(name) else finder.find(name, place))
    return dict(zip(model_names(baseline=True), models, strict=False))


def find_roles(loaded: Loaded, finder: Finder) -> Roles:
    name = named("target", loaded, finder)
    target = (
        finder.find(name, loaded.at("columns", "target") if loaded.stated("columns", "target") else "") if name else ""
    )
    models = find_models(loaded, finder)
    if target in models.values():
        finder.problems.append(f"'{target}' is named as the target and as a prediction, so there is no error to judge.")
    return Roles(target, models)


def chosen_loss(loaded: Loaded, suitable: Sequence[str]) -> str:
    """The policy's loss, else the first that suits."""
    loss = loaded.policy.loss or suitable[0]
    if loss == "pinball" and "absolute" in suitable and loss not in suitable:
        raise GateError(
            f"{loaded.at('loss')}the pinball loss needs a level. Add one, as in `predicts: {{quantile: 0.9}}`."
        )
    if loss not in suitable:
        raise GateError(
            f"{loaded.at('loss')}the loss '{loss}' does not suit these predictions. Use {listing(suitable)}."
        )
    return loss
