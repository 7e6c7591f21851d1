"""The `blend` command. It parses and prints; everything else is the library's, and is imported only when needed."""

from __future__ import annotations

import io
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from blender import __version__
from blender.cli import flags
from blender.core.errors import BlendError
from blender.core.text import harmless

if TYPE_CHECKING:
    from blender.result import Result


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="submission-blender")
def commands() -> None:
    """Blend the out-of-fold (OOF) and test predictions of many models into one submission.

    Start with: blend run FOLDER --metric auc
    """


@commands.command()
@flags.together(flags.PATHS, flags.METRIC, flags.WRITING, flags.REPORT, flags.JSON)
@flags.together(flags.FITTING, flags.READING, flags.HOLDING_OUT, flags.JOBS)
def run(as_json: bool, **given: Any) -> None:
    """Blend the predictions under each PATH, and write a new run folder.

    A PATH is a folder, a file or a glob; the default is the working folder.
    """
    from blender import api

    options = _with_settings(given)
    paths, writing = options.pop("paths", "."), _writing(options)
    _finish(api.blend(paths, progress=True, **options), as_json, **writing)


@commands.command()
@flags.together(flags.PATHS, flags.METRIC, flags.REPORT, flags.JSON, flags.READING, flags.HOLDING_OUT, flags.JOBS)
def inspect(as_json: bool, **given: Any) -> None:
    """Show what is found under each PATH: each model's OOF score, correlations and findings.

    The options for holding rows out shape the comparison of methods in --report.
    """
    from blender import api
    from blender.cli import printing

    options = _with_settings(given)
    paths, report = options.pop("paths", "."), options.pop("report", False)
    result = api.inspect(paths, progress=True, **options)
    page = result.report().save() if report else None
    if as_json:
        printing.notices(result, in_full=True)
        _print_json(result.summary() | {"report": page and page.as_posix(), "correlations": printing.nearest(result)})
    else:
        printing.inspection(result, page)


@commands.command()
@flags.together(flags.PATHS, flags.METRIC, flags.JSON, flags.READING, flags.HOLDING_OUT, flags.JOBS)
@flags.switch("--force", "Replace an existing blend.toml.")
def init(as_json: bool, **given: Any) -> None:
    """Write blend.toml with all that was decided in reading each PATH, for you to check and edit.

    `blend run` then follows it, and guesses nothing.
    """
    from blender import api
    from blender.cli import printing
    from blender.core.options import SETTINGS

    options = _given(given)
    result = api.init(options.pop("paths", "."), progress=True, **options)
    if as_json:
        printing.notices(result, in_full=True)
        _print_json(result.summary() | {"settings": SETTINGS})
    else:
        printing.inspection(result, Path(SETTINGS))


@commands.command()
@click.argument("recipe")
@flags.together(flags.PATHS, flags.WRITING, flags.JSON, flags.TEST_FILES, flags.JOBS)
def apply(recipe: str, as_json: bool, **given: Any) -> None:
    """Apply a saved blend to the test predictions under each PATH.

    RECIPE is a run folder or its recipe.json. No OOF predictions or labels are needed.
    """
    from blender import api

    options = _given(given)
    paths, writing = options.pop("paths", "."), _writing(options)
    _finish(api.apply(recipe, paths, progress=True, **options), as_json, **writing)


@commands.command()
@click.argument("file")
@click.option("--sample", metavar="FILE", required=True, help="The sample submission.")
@flags.together(flags.METRIC, flags.JSON)
def check(file: str, sample: str, metric: str | None, as_json: bool) -> None:
    """Would the leaderboard accept FILE? Exit status 1 if not."""
    from dataclasses import asdict

    from blender.output import check as checking

    faults = checking.check(file, sample, metric)
    if as_json:
        _print_json({"file": file, "acceptable": not faults, "faults": [asdict(fault) for fault in faults]})
    else:
        verdict = f"{file} would be {'refused.' if faults else 'accepted.'}"
        click.echo(harmless("\n  ".join([verdict, *(fault.message for fault in faults)])))
    sys.exit(1 if faults else 0)


@commands.command()
@click.option(
    "--leaderboard", nargs=2, type=(str, float), metavar="RUN SCORE", help="Record a run's leaderboard score."
)
@flags.JSON
def runs(leaderboard: tuple[str, float] | None, as_json: bool) -> None:
    """List earlier runs: method, models, held-out and leaderboard score, and the run most like each."""
    from blender.cli import printing
    from blender.core.run_folders import FOLDER
    from blender.output import history

    if leaderboard:
        history.record_leaderboard(*leaderboard)
    rows = history.run_rows(Path(FOLDER))
    if as_json:
        _print_json({"runs": rows})
    else:
        printing.runs(rows)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value is not False and value != ()}


def _with_settings(given: dict[str, Any]) -> dict[str, Any]:
    """blend.toml's options, as far as this command takes them, under those of the command line."""
    from blender.cli.settings import STATED, read_settings
    from blender.core.options import SETTINGS

    settings = read_settings(Path(SETTINGS), _given(given)) if Path(SETTINGS).is_file() else {}
    if settings:
        click.echo(harmless(f"Options from {SETTINGS}: {', '.join(settings)}"), err=True)
    return {name: value for name, value in settings.items() if name in given or name in STATED} | _given(given)


def _writing(options: dict[str, Any]) -> dict[str, Any]:
    """Takes the options about writing out, and refuses a bad -o before the work is done."""
    from blender.output import check_output_name

    writing: dict[str, Any] = {
        name: options.pop(name) for name in ("output", "force", "report", "competition") if name in options
    }
    if "output" in writing:
        check_output_name(Path(writing["output"]))
    return writing


def _finish(result: Result, as_json: bool, competition: str | None = None, **writing: Any) -> None:
    from blender.cli import printing

    result.save(**writing)
    command = printing.kaggle_command(result, competition, writing.get("output")) if competition else None
    if as_json:
        printing.notices(result, in_full=False)
        _print_json(result.summary() | {"output": writing.get("output"), "submit": command})
    else:
        printing.blend(result, writing.get("output"), writing.get("report", False), command)


def _print_json(data: dict[str, Any]) -> None:
    click.echo(json.dumps(data, allow_nan=False))


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it has a code page that lacks most scripts
        sys.stdout.reconfigure(errors="backslashreplace")
    try:  # on Windows, click would expand even a quoted --exclude glob
        commands.main(arguments, prog_name="blend", standalone_mode=False, windows_expand_args=False)
    except BlendError as error:
        click.echo(f"Error: {harmless(str(error))}", err=True)
        sys.exit(2)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        click.echo("Interrupted.", err=True)
        sys.exit(130)
