"""YAML to paste into a policy: the segment that pins a slice, and the waivers of a block."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import yaml

from gate.core.escape import for_log
from gate.core.result import Result, SliceResult, Words
from gate.policy.where import describe
from gate.report.wording import score

_MOST_LETTERS = 2_000
_MOST_WAIVERS = 10
_WAIVED_FOR = timedelta(days=30)
_MARGIN = 0.1
_TESTED = "min_p_value: 0.01"
_VECTOR = re.compile(r"vector: \[[-0-9., e]*\]")  # a cluster's: too long for a log, and needed in a policy


def pin(piece: SliceResult, words: Words) -> str:
    """An item of `segments`. It is empty for a slice on huge values, which is left to result.json."""
    where = _inline(piece.where)
    if len(_VECTOR.sub("", where)) > _MOST_LETTERS:
        return ""
    # A score near its worst has a loss that can hardly rise, so the margin is then a share of the score.
    old = piece.loss if piece.baseline_loss is None else piece.baseline_loss
    left = score(old, words) if words.higher_is_better else 0
    margin = _MARGIN * (min(old, left) if left > 0 else old)

    def limit(rise: float) -> str:
        return f"{rise:.2g}" if words.higher_is_better or not old else f"{float(f'{100 * rise / old:.2g}'):g}%"

    # Of two rules the second needs no test, so a regression like this one is caught however noisy the slice is.
    check, rise = "loss", piece.loss - old
    if piece.baseline_loss is None:
        rules = [f"max: {old + margin:.4g}, {_TESTED}"]
    elif piece.shift:
        check, limits = "bias", [f"max_increase: {piece.shift * share:.2g}, unit: baseline" for share in (0.5, 0.75)]
        rules = [f"{limits[0]}, {_TESTED}", limits[1]]
    elif piece.kind == "regressed":
        rules = [
            f"max_increase: {limit(min(margin or rise, rise / 2))}, {_TESTED}",
            f"max_increase: {limit(rise * 0.75)}",
        ]
    else:
        rules = [f"max_increase: {limit(margin)}, {_TESTED}"]
    return f"  - where: {where}\n    checks:\n      {check}: [{', '.join(f'{{{rule}}}' for rule in rules)}]"


def waivers(result: Result, *, public: bool) -> str:
    """Those that let every breach through, or nothing if they are too many or may not be shown."""
    regressed = [piece for piece in result.slices if piece.kind == "regressed" and not piece.within_noise]
    entries: list[dict[str, Any]] = []
    for check in (check for check in result.checks if check.status == "fail"):
        if public and check.public_segment:
            return ""
        entry = {"rule": check.check} | ({"segment": check.segment} if check.segment else {})
        if check.details.get("where") and regressed and not check.segment:
            if public and any(piece.description != describe(piece.where) for piece in regressed):
                return ""
            entries += [entry | {"where": piece.where} for piece in regressed]
        else:
            entries.append(entry)
    terms = {"reason": "TODO", "expires": datetime.now(UTC).date() + _WAIVED_FOR}
    lines = list(dict.fromkeys(f"  - {_inline(entry | terms)}" for entry in entries))
    # What a log or a comment would have to escape could no longer be pasted.
    if public and any(
        for_log(line) != line or {*line} & {*"`@"} or "</" in line or _VECTOR.search(line) for line in lines
    ):
        return ""
    fits = 0 < len(lines) <= _MOST_WAIVERS and all(len(_VECTOR.sub("", line)) <= _MOST_LETTERS for line in lines)
    return "\n".join(["waivers:", *lines]) if fits else ""


class _OneLine(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


def _inline(value: object) -> str:
    return yaml.dump(
        value, Dumper=_OneLine, default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**30
    ).strip()
