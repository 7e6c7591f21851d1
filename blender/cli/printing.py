"""Results in a screenful, however many models there are. Notices go to standard error."""

from __future__ import annotations

import shlex
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from blender.core import run_folders as folders
from blender.core.errors import some
from blender.core.text import harmless, headline, number

if TYPE_CHECKING:
    from blender.result import Result

MOST_MODELS = 15
MOST_INSPECTED = 40
MOST_ALIKE = 4  # notices of one kind


def notices(result: Result, in_full: bool) -> None:
    library, most = result.library, 40 if in_full else MOST_ALIKE
    groups = defaultdict(list)
    for note in library.notes:
        groups[note.split()[0]].append(note)
    for file, why in library.skipped.items():
        groups["Skipped"].append(f"Skipped {file}: {why}")
    for finding in result.findings:
        if finding.kind != "unnamed":
            label = "Left out" if finding.left_out else "Note"
            groups[f"{label} {finding.kind}"].append(f"{label}: {finding.message} {finding.remedy}".rstrip())
    for kind, lines in groups.items():
        shown = lines if kind == "Paired" or len(lines) <= most + 1 else lines[:most]
        rest = [f"  ... and {len(lines) - most:,} more like these; --json lists all"] * (len(shown) < len(lines))
        click.echo(harmless("\n".join(shown + rest)), err=True)


def blend(result: Result, output: str | None, report: bool, command: str | None) -> None:
    rows = result.ranked_rows()
    cells = [
        [row["name"], number(row["score"]), number(row["weight"], ".3f") if row["used"] else "left out"] for row in rows
    ]
    stacked = hasattr(result.procedure and result.procedure.blend, "linear")
    _line(f"\n{headline(result.library)}\n")
    _table(
        ["model", f"OOF {result.metric or ''}" if result.model_scores else "", "coefficient" if stacked else "weight"],
        cells,
        MOST_MODELS,
    )
    _line(f"\nMethod: {result.method}" + "".join(f"\n  {line}" for line in result.explanation))
    if result.score is not None:
        _line(f"\nHeld-out {result.metric}, on {result.validation}")
        lines = [["  blend", number(result.score), "", ""]]
        for name, gain in result.gains.items():
            interval = "" if gain.low is None else f"(95%: {gain.low:+.3g} to {gain.high:+.3g})"
            lines.append([f"  {name}", number(gain.baseline), f"gain {gain.gain:+.3g}", interval])
        _table([], lines)
        for name, gain in result.gains.items():
            if gain.within_noise and gain.gain:
                _line(f"The difference from the {name}{' model' * (name != 'mean')} is within noise.")
            elif gain.gain < 0:
                _line(f"The blend is worse than the {name}{' model' * (name != 'mean')}.")
    elif result.method != "apply":
        _line("No held-out score: that needs --metric, labels, and an OOF for every model in the blend.")
    assert result.folder is not None
    written = [result.folder / folders.SUBMISSION, *[result.folder / folders.REPORT] * report, *filter(None, [output])]
    _line(f"\nWrote {', '.join(map(str, written))}")
    if command:
        _line(f"To submit it: {command}")


def inspection(result: Result, page: Path | None) -> None:
    alike = nearest(result)
    rows = result.ranked_rows()
    cells = [
        [
            row["name"],
            number(row["score"]),
            "{correlation:.4f} {model}".format(**alike[row["name"]])
            if row["name"] in alike
            else ""
            if row["used"]
            else "left out",
            row["oof"] or "-",
            row["test"] or "-",
        ]
        for row in rows
    ]
    _line(f"\n{headline(result.library)}\n")
    _table(
        ["model", f"OOF {result.metric}" if result.model_scores else "", "most like", "OOF file", "test file"],
        cells,
        MOST_INSPECTED,
        numbers=(1,),
    )
    if result.library.y is not None and not result.metric:
        from blender.metrics import suited

        _line(f"\nAdd --metric to score the models. These suit the data: {suited(result.library.task)}.")
    if page:
        _line(f"\nWrote {page}")


def nearest(result: Result) -> dict[str, dict[str, Any]]:
    from blender.audit.likeness import correlations

    names, matrix = correlations(result.library)
    found = {}
    for place, name in enumerate(names if len(names) > 1 else []):
        other = max((other for other in range(len(names)) if other != place), key=matrix[place].__getitem__)
        found[name] = {"model": names[other], "correlation": float(matrix[place, other])}
    return found


def runs(rows: list[dict[str, Any]]) -> None:
    if not rows:
        _line(f"There are no runs in {folders.FOLDER}/ yet. Make one with: blend run FOLDER --metric NAME")
        return
    cells = [
        [
            row["run"],
            row["metric"] or "",
            number(row["score"]),
            number(row["leaderboard"]),
            f"{row['likeness']:.4f} {row['nearest']}" if row["nearest"] else "",
            f"{len(row['models'])}: {some(row['models'], 3)}",
        ]
        for row in rows
    ]
    _table(["run", "metric", "held-out", "leaderboard", "most like", "models"], cells, numbers=(2, 3))


def kaggle_command(result: Result, competition: str, output: str | None) -> str:
    assert result.folder is not None
    message = result.folder.name + ("" if result.score is None else f", held-out {result.metric} {result.score:.6g}")
    file = output or str(result.folder / folders.SUBMISSION)
    pairs = [("-c", competition), ("-f", file), ("-m", message)]
    # Joined to its flag, a value that starts with a dash cannot be taken for another option.
    words = [word for flag, text in pairs for word in ([flag + text] if text.startswith("-") else [flag, text])]
    return shlex.join(["kaggle", "competitions", "submit", *words])


def _line(text: str) -> None:
    click.echo(harmless(text))


def _table(
    titles: list[str], rows: list[list[str]], most: int | None = None, numbers: tuple[int, ...] = (1, 2)
) -> None:
    from rich.cells import cell_len

    shown = rows if most is None or len(rows) <= most + 1 else rows[:most]
    table = [[harmless(cell).replace("\n", " ") for cell in row] for row in [titles] * bool(titles) + shown]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for place, row in enumerate(table):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(
            gap + cell if c in numbers else cell + gap
            for c, (cell, gap) in enumerate(zip(row, gaps, strict=True))
            if widths[c]
        )
        click.secho(line.rstrip(), bold=bool(titles) and not place)
    if len(shown) < len(rows):
        _line(f"... and {len(rows) - len(shown):,} more; --json or --report lists all")
