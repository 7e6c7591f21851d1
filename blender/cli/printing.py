"""Results in a screenful, however many models there are. Notices go to standard error."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from blender.audit import correlations
from blender.core import run_folders
from blender.core.errors import some
from blender.core.grouping import grouped
from blender.core.text import harmless, headline, number, shell_quoted
from blender.evaluation.baselines import BEST_SINGLE, MEAN
from blender.evaluation.cross_validation import PLAIN_DECISION
from blender.methods.stack import Stack
from blender.metrics import suited
from blender.output import nearest_models
from blender.result import Result

# A run's summary should fit on one screen. `inspect` is asked for the detail, and may take two.
SHOWN_MODELS, SHOWN_NOTICES = 15, 4  # the notices are of one kind
INSPECTED_MODELS, INSPECTED_NOTICES = 40, 40
UNLIMITED_WIDTH = 1_000_000  # rich would cut or wrap cells to fit a console, and a cut name cannot be pasted
SHORTFALLS = ("one-model", "passed-over", "rows")  # the kinds of finding that say the blend used less than there was
BASELINE_WORDS = {BEST_SINGLE: "best single model", MEAN: "mean"}


def opening(result: Result, in_full: bool) -> None:
    """What was used, out of what was there; then how it was read."""
    _line(f"\n{headline(result.library)}")
    for line in _first([one.message for one in result.findings if one.kind in SHORTFALLS], SHOWN_NOTICES):
        _line(f"Warning: {line}")
    _line("")
    if notices(result, in_full, without=SHORTFALLS):
        click.echo(err=True)


def notices(result: Result, in_full: bool, without: tuple[str, ...] = ()) -> bool:
    """Returns whether there were any."""
    groups = defaultdict(list)
    for finding in sorted(result.findings, key=lambda one: (one.kind not in SHORTFALLS, not one.left_out)):
        if finding.kind not in ("unnamed", *without):
            label = "Left out" if finding.left_out else "Warning" if finding.kind in SHORTFALLS else "Note"
            groups[f"{label} {finding.kind}"].append(f"{label}: {finding.message} {finding.remedy}".rstrip())
    most = INSPECTED_NOTICES if in_full else SHOWN_NOTICES
    for line in _skipped(result.library.skipped, most if in_full else 1):
        groups[line].append(line)
    for note in result.notes:
        groups[note.split()[0]].append(note)
    for kind, lines in groups.items():
        shown = lines if kind == "Paired" else _first(lines, most)  # a guessed pairing is always shown
        click.echo(harmless("\n".join(shown)), err=True)
        if len(shown) < len(lines):
            click.echo(f"  ... and {len(lines) - len(shown):,} more like these; --json lists all", err=True)
    return bool(groups)


def _skipped(reasons: Mapping[str, str], most_named: int) -> list[str]:
    """Each reason once. Those that differ only in a file's name or a count are one."""
    alike = grouped(reasons, lambda file: re.sub(r"\S*[\d/]\S*|\S+\.\w\S*", "", reasons[file]))
    lines = []
    for first, *others in alike.values():
        line = f"Skipped {first}: {reasons[first]}"
        lines.append(f"{line}\n  Likewise {some(others, most_named)}" if others else line)
    return lines


def blend(result: Result, output: str | None, report: bool, command: str | None) -> None:
    assert result.folder is not None and result.procedure is not None
    weight_title = "coefficient" if isinstance(result.procedure.blend, Stack) else "weight"
    rows = [
        [row["name"], number(row["score"]), number(row["weight"], ".3f") if row["used"] else "left out"]
        for row in result.ranked_rows()
    ]
    opening(result, in_full=False)
    _table(["model", _score_title(result), weight_title], rows, numeric=(1, 2), most=SHOWN_MODELS)
    _line(f"\nMethod: {result.method}")
    for line in result.explanation:
        _line(f"  {line}")
    if result.score is not None:
        _held_out_scores(result)
    elif result.method != "apply":
        _line("No held-out score: that needs --metric, labels, and an OOF for every model in the blend.")
    written = [str(result.folder / run_folders.SUBMISSION)]
    if report:
        written.append(str(result.folder / run_folders.REPORT))
    if output:
        written.append(output)
    _line(f"\nWrote {', '.join(written)}")
    if command:
        _line(f"To submit it: {command}")


def _held_out_scores(result: Result) -> None:
    _line(f"\nHeld-out {result.metric}, on {result.validation}")
    rows = [["  blend", number(result.score), "", ""]]
    for name, gain in result.gains.items():
        interval = "" if gain.low is None else f"(95%: {gain.low:+.3g} to {gain.high:+.3g})"
        rows.append([f"  {name}", number(gain.baseline), f"gain {gain.gain:+.3g}", interval])
    _table(["", "", "", ""], rows, numeric=(1, 2))
    for name, baseline in BASELINE_WORDS.items():
        gain = result.gains[name]
        if gain.within_noise and gain.gain:
            _line(f"The difference from the {baseline} is within noise.")
        elif gain.gain < 0:
            _line(f"On these rows the blend is worse than the {baseline}.")
    if PLAIN_DECISION in result.gains:
        _line(f"The first three have a tuned decision; '{PLAIN_DECISION}' is the blend without it.")
    if any(finding.kind == "shift" for finding in result.findings):
        _line("The blend has adapted to test rows that differ from these, which this score cannot measure.")


def inspection(result: Result, page: Path | None) -> None:
    alike = {name: f"{near['correlation']:.4f} {near['model']}" for name, near in nearest(result).items()}
    rows = [
        [
            row["name"],
            number(row["score"]),
            alike.get(row["name"], "") if row["used"] else "left out",
            row["oof"] or "-",
            row["test"] or "-",
        ]
        for row in result.ranked_rows()
    ]
    opening(result, in_full=True)
    titles = ["model", _score_title(result), "most like", "OOF file", "test file"]
    _table(titles, rows, numeric=(1,), most=INSPECTED_MODELS)
    if result.library.y is not None and not result.metric:
        _line(f"\nAdd --metric to score the models. These suit the data: {suited(result.library.task)}.")
    if page:
        _line(f"\nWrote {page}")


def nearest(result: Result) -> dict[str, dict[str, Any]]:
    found = nearest_models(*correlations(result.library))
    return {name: {"model": other, "correlation": correlation} for name, (other, correlation) in found.items()}


def runs(rows: list[dict[str, Any]]) -> None:
    if not rows:
        _line(f"There are no runs in {run_folders.FOLDER}/ yet. Make one with: blend run FOLDER --metric NAME")
        return
    cells = [
        [
            row["run"],
            row["metric"] or "",
            number(row["score"]),
            number(row["leaderboard"]),
            f"{row['likeness']:.4f} {row['nearest']}" if row["nearest"] else "",
            "its recipe does not open" if row["problem"] else f"{len(row['models'])}: {some(row['models'], 3)}",
        ]
        for row in rows
    ]
    _table(["run", "metric", "held-out", "leaderboard", "most like", "models"], cells, numeric=(2, 3))
    for row in rows:
        if row["problem"]:
            click.echo(harmless(row["problem"]), err=True)


def kaggle_command(result: Result, competition: str, output: str | None) -> str:
    assert result.folder is not None
    message = result.folder.name
    if result.score is not None:
        message += f", held-out {result.metric} {result.score:.6g}"
    file = output or str(result.folder / run_folders.SUBMISSION)
    words = ["kaggle", "competitions", "submit"]
    for flag, value in (("-c", competition), ("-f", file), ("-m", message)):
        if value.startswith("-"):  # joined to its flag, it cannot be taken for another option
            words.append(flag + value)
        else:
            words += [flag, value]
    return " ".join(map(shell_quoted, words))


def _score_title(result: Result) -> str:
    if not result.model_scores:
        return ""
    return f"OOF {result.metric}" + (", untuned" if result.scorer and result.scorer.metric.tuned else "")


def _first(items: list[Any], most: int) -> list[Any]:
    """One item over the limit is kept, since the line that says "1 more" would take its room."""
    return items if len(items) <= most + 1 else items[:most]


def _line(text: str) -> None:
    click.echo(harmless(text))


def _table(titles: list[str], rows: list[list[str]], numeric: tuple[int, ...], most: int | None = None) -> None:
    """The `numeric` columns are aligned to the right. A column with no title and no text is dropped."""
    shown = rows if most is None else _first(rows, most)
    kept = [place for place, title in enumerate(titles) if title or any(row[place] for row in shown)]
    table = Table(box=None, show_header=any(titles), pad_edge=False)
    for place in kept:
        table.add_column(_cell(titles[place]), justify="right" if place in numeric else "left", no_wrap=True)
    for row in shown:
        table.add_row(*(_cell(row[place]) for place in kept))
    rendered = io.StringIO()
    Console(file=rendered, width=UNLIMITED_WIDTH, color_system=None, force_jupyter=False).print(table)
    for place, line in enumerate(rendered.getvalue().splitlines()):
        click.secho(line.rstrip(), bold=table.show_header and place == 0)
    if len(shown) < len(rows):
        _line(f"... and {len(rows) - len(shown):,} more; --json or --report lists all")


def _cell(text: str) -> Text:
    """As Text, a name such as [bold] or :smile: is not taken for markup."""
    return Text(harmless(text).replace("\n", " "))
