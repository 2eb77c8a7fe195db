"""Whether a higher or a lower value of the user's columns is better. Only a name that leaves no doubt decides it."""

import re
from collections.abc import Sequence

from gate.core.problems import GateError

_LOWER = {"loss", "error", "err", "wer", "cer", "nll", "mse", "mae", "rmse", "mape", "perplexity", "latency"}
_HIGHER = {"accuracy", "acc", "correct", "pass", "passed", "resolved", "solved", "success", "match", "reward"}
_HIGHER |= {"precision", "recall", "f1", "auc", "ndcg", "iou", "dice", "bleu", "rouge", "chrf", "psnr", "ssim"}
ACRONYMS = {"wer", "cer", "nll", "mse", "mae", "rmse", "mape", "f1", "auc", "ndcg", "bleu", "rouge", "psnr", "ssim"}
_NEUTRAL = {"abs", "absolute", "squared", "log", "mean", "word", "char", "rate", "ms", "seconds", "exact", "is"}
"""Words that turn no measure around, as `free`, `neg` or `reduction` would."""
_ROLES = {"new", "old", "candidate", "baseline", "challenger", "champion", "production", "prod", "model", "v"}


def measure_of(columns: Sequence[str]) -> list[str]:
    """The words that all the models' columns share. The others name the models."""
    words = [re.findall(r"f1|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) for name in columns]
    return [word for word in words[0] if word not in _ROLES and all(word in other for other in words)]


def higher_is_better(columns: Sequence[str], *, negative: bool) -> bool:
    """An error that is always `negative` may have been negated, as scikit-learn's scorers are."""
    words = set(measure_of(columns)) - _NEUTRAL
    if words and (words <= _HIGHER or (words <= _LOWER and not negative)):
        return words <= _HIGHER
    raise GateError(
        f"Is a higher or a lower '{columns[0]}' better? "
        "Put `direction: higher_is_better` or `direction: lower_is_better` in the policy."
    )
