"""Times the gate and its rivals, and prints the tables of docs/5-methods/speed.md. It needs 16 GB of disk."""

import argparse
import sys
from functools import partial
from pathlib import Path

from jobs import HERE, RIVALS, TABLES, made
from timing import measure

COLUMNS = ("Work", "The gate", "Beside", "The gate is", "Goal", "Met")


def figures(timing, *, cpu=False):
    runs = "1 run" if timing.runs == 1 else f"{timing.runs} runs"
    seconds = f"{timing.seconds:.{2 if timing.seconds < 10 else 1}f} s"
    return f"{seconds}, {f'{timing.cpu:.1f} CPU s, ' if cpu else ''}{timing.megabytes:,} MB ({runs})"


def goals_of(row, ours, theirs):
    """Each goal in words, and whether it is met."""
    if row.faster:
        yield f"{row.faster}x as fast", theirs.seconds / ours.seconds >= row.faster
    if row.within:
        yield f"{row.within}x as long", ours.seconds / theirs.seconds <= row.within
    if row.seconds:
        yield f"{row.seconds} s", ours.seconds <= row.seconds
    if row.cpu:
        yield f"{row.cpu} CPU s", ours.cpu <= row.cpu
    if row.megabytes:
        yield f"{row.megabytes:,} MB", ours.megabytes < row.megabytes


def cells(row, timings, work, shown):
    """A job's figures stand only where it first appears. `shown` has the jobs that have appeared."""

    def once(job, **options):
        text = "as above" if (words := job.words(work)) in shown else figures(timings[words], **options)
        shown.add(words)
        return text

    ours, theirs = (timings[job.words(work)] for job in (row.job, row.other or row.job))
    if not (ours and theirs):
        return row.work, "A run failed", "", "", "", "**no**"
    own, beside, ratio = once(row.job, cpu=bool(row.cpu)), "", ""
    if row.other:
        beside, times = f"{row.beside}: {once(row.other)}", theirs.seconds / ours.seconds
        ratio = f"{1 / times:.2f}x as long" if row.within or times < 1 else f"{times:.2f}x as fast"
    goals = dict(goals_of(row, ours, theirs))
    met = ", ".join("yes" if is_met else "**no**" for is_met in goals.values())
    return row.work, own, beside, ratio, ", ".join(goals), met


def markdown(title, rows):
    """Without the columns that no row fills."""
    header, *body = zip(*(column for column in zip(COLUMNS, *rows, strict=True) if any(column[1:])), strict=True)
    lines = [f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *body)]
    return "\n".join([f"## {title}", "", *lines, ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"some of: {', '.join(TABLES)}")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose name has this text")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="a trial, with 1/N of the rows and one run")
    parser.add_argument(
        "--work", type=Path, default=HERE / ".work", help="keeps the tables and rivals for the next run"
    )
    parser.add_argument("--plain", type=Path, default=RIVALS / "plain.py", help="the script to beat")
    parser.add_argument("--prepare", action="store_true", help="fill the work folder, and time nothing")
    options = parser.parse_args()
    (work := options.work.absolute()).mkdir(parents=True, exist_ok=True)

    chosen, jobs, repeated = {}, {}, set()
    for title, rows, repeats in (TABLES[name] for name in options.tables):
        every = rows(partial(made, shrink=options.shrink), options.plain.absolute())
        chosen[title] = [row for row in every if options.only in row.work]
        for job in (job for row in chosen[title] for job in (row.job, row.other) if job):
            is_trial = options.shrink > 1  # whose tables may be too small to show the broken slice
            jobs[job.words(work)] = (0, *job.codes) if is_trial else job.codes
            if repeats and not is_trial:
                repeated.add(job.words(work))
    if options.prepare:
        return 0

    timings, shown = measure(jobs, repeated), set()
    for title, rows in chosen.items():
        if rows:
            print(markdown(title, [cells(row, timings, work, shown) for row in rows]))
    return 0 if all(timings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
