"""The names under which each task's columns are found unasked."""

from collections.abc import Mapping, Sequence

from gate.core.request import Request
from gate.core.wording import listing
from gate.data.names import Finder, folded
from gate.policy.load import Loaded

TABULAR = "tabular"
"""Regression and classification, which are told apart only once their columns are known."""

_TARGET = ("target", "y_true", "label", "actual", "truth")
_PREDICTION = ("prediction", "y_pred", "pred", "predicted", "candidate", "challenger", "new")
_BASELINE = ("baseline", "y_baseline", "production", "champion", "baseline_prediction", "old")

USUAL: Mapping[str, Mapping[str, Sequence[str]]] = {
    TABULAR: {"id": ("id",), "target": _TARGET, "prediction": _PREDICTION, "baseline": _BASELINE},
    "custom": {
        "id": ("id", "question_id", "problem_id", "prompt_id"),
        "prediction": _PREDICTION,
        "baseline": _BASELINE,
    },
    "text": {
        "id": ("id",),
        "target": ("reference", "ref", "ground_truth", "expected", *_TARGET),
        "prediction": ("hypothesis", "hyp", "output", *_PREDICTION),
        "baseline": _BASELINE,
    },
    "ranking": {
        "id": ("query_id", "qid", "query-id", "query", "topic_id", "topic", "user_id", "userid", "user", "id"),
        "item": (
            *("item_id", "itemid", "item", "doc_id", "docid", "docno", "doc", "document_id", "document", "corpus-id"),
            *("product_id", "product", "movie_id", "movieid"),
        ),
        "target": ("relevance", "rel", "relevant", "relevant_items", *_TARGET),
        "prediction": (*_PREDICTION, "candidate_score", "score", "scores", "recommended", "recommendations"),
        "baseline": (*_BASELINE, "baseline_score", "baseline_scores", "production_score"),
        "seen": ("seen", "already_seen", "already_bought", "seen_items"),
    },
    "segmentation": {
        "id": ("id", "name"),
        "target": (*_TARGET, "mask", "masks", "gt", "ground_truth", "labels", "mask_path"),
        "prediction": (*_PREDICTION, "predictions", "preds", "prediction_path"),
        "baseline": (*_BASELINE, "baseline_path"),
        "image": ("image", "images", "photo", "photos", "image_path"),
    },
    "attention": {
        "id": ("id", "name"),
        "prediction": (*_PREDICTION, "attention", "alignment", "matrix", "path", "file"),
        "baseline": (*_BASELINE, "baseline_attention"),
        "input_length": ("input_length", "source_length", "text_length"),
        "output_length": ("output_length", "target_length", "mel_length"),
        "baseline_output_length": ("baseline_output_length",),
    },
}
_BY_PREFERENCE = ("ranking", "segmentation", "attention")
"""Here a table often holds two usual names, as `query_id` and `query`, and the first wins. Elsewhere the gate asks."""


def usual_columns(role: str, task: str, loaded: Loaded, finder: Finder) -> list[str]:
    """The columns that could have the role, going by their names. A name that the policy gives to a role is taken."""
    taken = {folded(value) for _, value in loaded.policy.columns if isinstance(value, str)}
    names = [name for name in USUAL[task].get(role, ()) if name not in taken]
    found = [column for name in names for column in finder.columns if folded(column) == name]
    if found and (task in _BY_PREFERENCE or folded(found[0]) in ("target", "id")):
        return [column for column in found if folded(column) == folded(found[0])]
    return found


def find_column(role: str, task: str, loaded: Loaded, finder: Finder, *, needed: str = "") -> str | None:
    """The policy's column for the role, else the one with a usual name. `needed` says what a required one holds."""
    if isinstance(name := getattr(loaded.policy.columns, role), str):
        return finder.find(name, place_of(role, loaded))
    found = usual_columns(role, task, loaded, finder)
    if len(found) == 1:
        return found[0]
    if needed or found:
        flag = f"with --{role}, or " if hasattr(Request, role) else ""
        finder.problems.append(
            f"Which column {f'holds {needed}' if needed else f'is the {role}'}? Name it {flag}as columns.{role} in "
            f"the policy. {finder.table} has {listing(finder.columns, 30)}."
        )
    return None


def place_of(role: str, loaded: Loaded) -> str:
    """The start of a message about the role's line in the policy, if it has one."""
    return loaded.at("columns", role) if loaded.stated("columns", role) else ""
