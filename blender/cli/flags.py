"""The command-line spelling of each option. `blender.core.options` validates them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def value(name: str, metavar: str, help: str, kind: Any = str, multiple: bool = False) -> Decorator:
    return click.option(name, metavar=metavar, help=help, type=kind, multiple=multiple)


def switch(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, help=help)


PATHS = click.argument("paths", nargs=-1, metavar="[PATH]...")
METRIC = value("--metric", "NAME", "The competition's metric: auc, logloss, rmse, f1, qwk, map@3, ...")
JSON = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else, on standard output."
)
REPORT = switch("--report", "Also write report.html.")
JOBS = value("--jobs", "N", "Threads to use. Default: all cores. The result does not depend on it.", int)
TEST_FILES = together(
    value("--sample", "FILE", "The sample submission."),
    value("--id", "COL[,COL]", "The id column or columns."),
    value("--test", "GLOB", "Files that are test predictions. Repeatable.", multiple=True),
    value("--exclude", "GLOB", "Files or folders to leave out. Repeatable.", multiple=True),
)
READING = together(
    value("--train", "FILE", "The file with the labels."),
    value("--target", "COL[,COL]", "The target column or columns."),
    value("--oof", "GLOB", "Files that are OOF predictions. Repeatable.", multiple=True),
    TEST_FILES,
    value("--positive", "CLASS", "Of two classes, the one whose probability is blended, scored and written."),
    value(
        "--scale", "NAME=HOW", "A model's scale: none, log, log1p, sqrt, logit, or a factor. Repeatable.", multiple=True
    ),
    value("--keep", "NAME", "Use a model that the audit would leave out. Repeatable.", multiple=True),
    value("--sample-weight", "COL", "Row weights, for fitting and scoring."),
)
HOLDING_OUT = together(
    value("--folds", "COL|N", "A fold column, or how many folds to deal. Default: the OOF files' folds, else 5."),
    value("--groups", "COL", "Keep each group's rows in one fold."),
    value("--time", "COL", "Hold out later rows, and fit on earlier ones only."),
    value("--holdout", "FRACTION", "Hold out this share of the rows, in place of folds.", float),
    value("--repeats", "N", "Deal the rows N times and average the scores.", int),
    value("--seed", "N", "The same inputs and seed give the same file. Default: 0.", int),
)
FITTING = together(
    value(
        "--method",
        "NAME",
        "auto (default), mean, median, geometric, logit, rank, vote, log-position, rrf, borda, weights, hill-climb, "
        "optuna or stack.",
    ),
    value("--weights", "NAME=W,...", "Fixed weights, normalised. Only the named models are used."),
    value("--max-models", "N", "Blend at most N models.", int),
    switch("--prune", "Drop the models that add nothing."),
    switch("--negative", "weights, hill-climb, optuna: allow negative weights."),
    value("--calibrate", "HOW", "Calibrate the blend: platt, isotonic or temperature."),
    value("--calibrate-models", "HOW", "Calibrate each model before blending, in one of the same ways."),
    value("--meta", "NAME", "stack: the meta-learner, linear (default) or trees."),
    switch("--disagreement", "stack: add the models' spread as a feature."),
    value("--features", "COL,...", "stack, auto: columns of train.csv and test.csv to pass through."),
    switch("--feature-weighted", "stack: make each model's weight a linear function of --features."),
    value("--trials", "N", "optuna: trials in the final study. Default: 100.", int),
    value("--timeout", "SECONDS", "optuna: stop searching after this long, folds included.", float),
    value("--storage", "URL", "optuna: keep the study in a database, to resume it or share it."),
    value("--study", "NAME", "optuna: the study's name in --storage."),
)
WRITING = together(
    click.option(
        "-o", "--output", metavar="FILE", help="Also write the submission here: .csv, .csv.gz, .zip or .parquet."
    ),
    switch("--force", "Let -o replace a file that no earlier run wrote."),
    value("--competition", "SLUG", "Print the command that submits the file to this Kaggle competition."),
)
