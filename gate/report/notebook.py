"""A result as a notebook shows it. Styles are inline, so that they reach nothing else on the page."""

from html import escape

from gate.core.escape import visible
from gate.core.result import Result
from gate.core.wording import shorten
from gate.report.wording import headline, setting, slice_sentence, to_open

_MOST_RULES = 20
_COLOURS = {"fail": "#d2402f", "error": "#d2402f", "warn": "#b27400", "inconclusive": "#b27400", "pass": "#1d9160"}
_CELL = "text-align:left;padding:2px 12px 2px 0;vertical-align:top"


def display(result: Result) -> str:
    rows = [
        f'<tr><td style="{_CELL};color:{_COLOURS.get(check.status, "gray")}"><b>{check.status}</b></td>'
        f'<td style="{_CELL}">{_text(check.label)}</td><td style="{_CELL}">{_text(check.message)}</td></tr>'
        for check in result.by_urgency[:_MOST_RULES]
    ]
    lines = [
        f"... and {left:,} less urgent rules in result.checks." for left in [len(result.checks) - len(rows)] if left
    ]
    lines += result.problems[:10]
    lines += [f"Regressed: {slice_sentence(piece, result)}" for piece in result.slices if piece.kind == "regressed"]
    lines += [*result.notes[:10], *(f"Next: {step}" for step in result.next_steps[:10])]
    lines += [f"See {result.out / name}" for name in to_open(result)[:1] if result.out]
    # The two classes keep MathJax from reading dollar signs as formulas.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {_COLOURS[result.verdict]};'
        f'padding:2px 12px"><b style="font-size:1.15em">{_text(headline(result))}</b>'
        + (f"<div>{_text(setting(result))}</div><table>{''.join(rows)}</table>" if rows else "")
        + "".join(f"<div>{_text(line)}</div>" for line in lines)
        + "</div>"
    )


def _text(text: str) -> str:
    return escape(visible(shorten(text, 500)))
