"""A result as a notebook shows it. Styles are inline, so that they reach nothing else on the page."""

from collections.abc import Sequence
from html import escape

from gate.core.escape import visible
from gate.core.result import CheckResult, Result
from gate.core.wording import shorten
from gate.report import leaderboard
from gate.report.story import story, to_open
from gate.report.wording import setting

_MOST_CHECKS = 20
_COLOURS = {"fail": "#d2402f", "error": "#d2402f", "warn": "#b27400", "inconclusive": "#b27400", "pass": "#1d9160"}
_CELL = "text-align:left;padding:2px 12px 2px 0;vertical-align:top"


def display(result: Result) -> str:
    told = story(result)
    breaches, others = told.breaches[:_MOST_CHECKS], told.others[: max(_MOST_CHECKS - len(told.breaches), 0)]
    left = len(told.breaches) + len(told.others) - len(breaches) - len(others)
    parts = [
        _lines([setting(result)] if result.checks else [], result.problems),
        _table(breaches),
        _lines([f"Regressed: {line}" for line in told.also_hurt], [f"Why: {cause}" for cause in told.causes]),
        _table(others),
        _lines([f"... and {left:,} less urgent checks in result.checks."] if left else [], result.notes),
        _lines([f"See {result.out / name}" for name in to_open(result)[:1] if result.out]),
        _lines([f"Next: {step}" for step in told.ways or told.ideas]),
        f"<pre>{escape(told.waiver)}</pre>" if told.waiver else "",
    ]
    # The two classes keep MathJax from reading dollar signs as formulas.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {_COLOURS[result.verdict]};'
        f'padding:2px 12px">{leaderboard.as_html(result)}'
        f'<b style="font-size:1.15em">{_text(told.headline)}</b>{"".join(parts)}</div>'
    )


def _table(checks: Sequence[CheckResult]) -> str:
    rows = [
        f'<tr><td style="{_CELL};color:{_COLOURS.get(check.status, "gray")}"><b>{check.status}</b></td>'
        f'<td style="{_CELL}">{_text(check.label)}</td><td style="{_CELL}">{_text(check.message)}</td></tr>'
        for check in checks
    ]
    return f"<table>{''.join(rows)}</table>" if rows else ""


def _lines(*lists: Sequence[str]) -> str:
    return "".join(f"<div>{_text(line)}</div>" for lines in lists for line in lines[:10])


def _text(text: str) -> str:
    return escape(visible(shorten(text, 500)))
