"""The ranking of several candidates, which goes above the first one's own result."""

from collections.abc import Callable
from html import escape

from gate.core.escape import for_log, for_markdown, visible
from gate.core.result import Leaderboard, Result
from gate.core.wording import counted, listing, percent, shorten
from gate.report.wording import measure, scored


def title(board: Leaderboard) -> str:
    passed = sum(candidate.verdict == "pass" for candidate in board.candidates)
    outcome = "NO WINNER" if board.winner is None else f"WINNER: {shorten(board.winner)}"
    return f"{outcome} ({passed} of {counted(len(board.candidates), 'candidate')} passed)"


def for_terminal(result: Result, paint: Callable[[str, str], str]) -> list[list[str]]:
    """As paragraphs."""
    if not (board := result.leaderboard):
        return []
    rows = [list(map(for_log, row)) for row in _rows(board, result)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    head = [paint(for_log(title(board)), result.verdict), *filter(None, [for_log(board.message)])]
    return [head, table, [for_log(_follows(board))]]


def as_markdown(result: Result) -> list[str]:
    if not (board := result.leaderboard):
        return []
    header, *rows = (f"| {' | '.join(map(for_markdown, row))} |" for row in _rows(board, result))
    table = [header, "|---" * (header.count("|") - 1) + "|", *rows]
    paragraphs = [
        [f"## {for_markdown(title(board))}"],
        [for_markdown(board.message)],
        table,
        [for_markdown(_follows(board))],
    ]
    return [line for lines in paragraphs if lines[0] for line in (*lines, "")]


def as_html(result: Result) -> str:
    if not (board := result.leaderboard):
        return ""
    cell = '<td style="text-align:left;padding:2px 12px 2px 0">{}</td>'
    rows = ("".join(cell.format(escape(visible(text))) for text in row) for row in _rows(board, result))
    head, message, follows = (escape(visible(text)) for text in (title(board), board.message, _follows(board)))
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<b style="font-size:1.15em">{head}</b><div>{message}</div><table>{table}</table><div>{follows}</div>'


def _rows(board: Leaderboard, result: Result) -> list[list[str]]:
    """The header, the candidates and the baseline. Columns that are empty throughout are left out."""
    words = result.words
    rows = [["Candidate", "Verdict", f"Mean {measure(words)}", "Change in loss (95%)", "Harm", "Blocked by"]]
    for one in board.candidates:
        change = "" if one.change is None else _signed(one.change)
        change += " ({} to {})".format(*map(_signed, one.change_interval)) if one.change_interval else ""
        harm = "" if one.harm is None else percent(one.harm)
        rows.append(
            [shorten(one.name), one.verdict, scored(one.mean_loss, words), change, harm, listing(one.blocked_by, 4)]
        )
    if board.baseline_mean_loss is not None:
        rows.append(["baseline", "", scored(board.baseline_mean_loss, words), "", "", ""])
    filled = [any(column[1:]) for column in zip(*rows, strict=True)]
    return [[text for text, kept in zip(row, filled, strict=True) if kept] for row in rows]


def _signed(share: float) -> str:
    return "+" * (share > 0) + percent(share)


def _follows(board: Leaderboard) -> str:
    return f"The result of '{shorten(board.candidates[0].name)}':"
