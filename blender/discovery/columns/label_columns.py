"""Which table holds the labels, and in which columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from blender.core.classes import class_key
from blender.core.errors import BlendError, some
from blender.core.options import MOST_FOLDS
from blender.core.statistics import correlation
from blender.discovery.columns import class_columns, first_rows
from blender.discovery.columns.id_columns import find_ids, value_columns
from blender.discovery.columns.layouts import MOST_NARROW_COLUMNS, KnownIds
from blender.discovery.survey import names
from blender.discovery.survey.candidates import Candidate, Survey
from blender.tables import Table, cells

MOST_COMPARED = 6  # files that could each be the labels
RELATED = 4  # standard errors
COMPARED_IDS = 5
COMPARED_COLUMNS = 20


class Choice(NamedTuple):
    candidate: Candidate
    ids: tuple[str, ...]
    targets: tuple[str, ...]


def choose_labels(survey: Survey, known: KnownIds, hint: tuple[str, ...]) -> tuple[Choice | None, list[Table]]:
    """A file named like labels; else a column in the OOF files; else the one other file with the target.

    `hint` is --target, or the submission's columns. Also returns the tables that are now known not to be models.
    """
    ranks = dict.fromkeys(survey.labels[:1], 0) or _ranked_by_name(survey.candidates)
    choices = []
    for candidate in sorted(ranks, key=lambda one: (ranks[one], len(one.file.path.parts) if one.file else 0)):
        ids = _label_ids(survey, candidate, known, hint)
        if targets := _targets(survey, candidate, ids, hint, known):
            choices.append(Choice(candidate, ids, tuple(targets)))
    plain = [candidate.table for candidate, rank in ranks.items() if rank == 0]
    if choices:
        choices.sort(key=lambda choice: _doubt(choice, hint))
        within = None if survey.labels or _doubt(choices[0], hint) < 2 else _within_oofs(survey, known, hint)
        best = within or _likeliest(survey, known, choices[:MOST_COMPARED])
        wide = [
            choice.candidate.table for choice in choices if choice is best or len(choice.candidate.table.titles) > 2
        ]
        return best, plain + wide
    if survey.labels:
        raise _no_target(plain[0], survey.options.target)
    if within := _within_oofs(survey, known, hint):
        return within, plain
    if unnamed := _unnamed_file(survey, known, hint):
        return unnamed, [*plain, unnamed.candidate.table]
    if plain and any(one.is_marked for one in survey.named("oof")):
        raise _no_target(plain[0], survey.options.target)
    if survey.options.target and survey.named("oof"):
        raise _no_target(survey.named("oof")[0].table, survey.options.target)
    return None, plain


def _no_target(table: Table, given: Sequence[str]) -> BlendError:
    if given:
        return BlendError(f"--target: {table.lacks(next((name for name in given if not table.find(name)), given[0]))}")
    return BlendError(f"{table}: which column is the target? Name it with --target; it has {some(table.titles, 8)}.")


def _label_ids(survey: Survey, candidate: Candidate, known: KnownIds, hint: tuple[str, ...]) -> tuple[str, ...]:
    """The sample's id may be coarser than the training rows', as patients are to images. The OOFs then tell."""
    table = candidate.table
    if table.in_memory:
        return find_ids(table, [known.given, known.test], hint, by_name_only=True)
    ids = known.of(candidate, hint)
    if not candidate.stated and not known.given:
        for oof in [one for one in survey.named("oof") if one.is_marked][:1]:
            theirs = known.of(oof, hint)
            if table.find_all(theirs) and not oof.table.find_all(ids) and first_rows.is_unique(oof.table, theirs[0]):
                return tuple(table.find_all(theirs))
    return ids


def _ranked_by_name(candidates: Sequence[Candidate]) -> dict[Candidate, int]:
    """lgbm_train.csv beside lgbm_test.csv is an OOF, though train_folds.csv is not."""
    partnered = {names.key(one.stem) for one in candidates if one.named_side == "test"}
    ranks = {one: rank for one in candidates if not one.side and (rank := names.labels_rank(one.stem)) is not None}

    def is_model(candidate: Candidate) -> bool:
        table = candidate.table
        if candidate.is_marked:
            return True
        if names.key(candidate.stem) not in partnered:
            return False
        if len(table.titles) <= MOST_NARROW_COLUMNS or 0 in ranks.values():
            return True
        columns = table.titles[1:COMPARED_COLUMNS]
        return table.of_kind(columns, "fraction") == columns

    return {one: rank for one, rank in ranks.items() if rank == 0 or not is_model(one)}


def _targets(
    survey: Survey, candidate: Candidate, ids: tuple[str, ...], hint: tuple[str, ...], known: KnownIds
) -> Sequence[str]:
    """Those that the submission names, or lists the classes of; else by name; else the one column that is left."""
    table, given, free = candidate.table, survey.options.target, value_columns(candidate.table, ids)
    if table.in_memory:
        return table.find_all(given) or (free if not given or len(given) == len(free) else [])
    if given:
        return table.find_all(given)
    if candidate.stated and candidate.stated.columns:
        return candidate.stated.columns
    named = [title for title in table.find_all(hint) if title in free]
    if named and not (len(named) > 1 and table.of_kind(named, "text") == named):
        return named
    if len(hint) > 1 and len(listing := _listing_classes(table, free, hint)) == 1:
        return listing
    test = next((one.table for one in survey.candidates if names.is_test_features(one.stem) and one.table.header), None)
    only_in_train = [title for title in free if test and test.find(title) is None]
    usual = [title for title in free if table.header and names.only(title, names.LABEL_WORDS | names.TRUTH_WORDS)]
    for titles in (only_in_train, usual, free):
        if len(titles) == 1:
            return titles
    if not table.header and names.has(candidate.stem, names.LABEL_WORDS):
        return free
    return _named_by_oofs(survey, table, free, known)


def _listing_classes(table: Table, free: list[str], classes: tuple[str, ...]) -> list[str]:
    keys = {class_key(name) for name in classes} | {word for name in classes for word in names.words(name)[-1:]}
    heads = {title: set(map(class_key, table.head(title))) for title in free}
    listing = [title for title, own in heads.items() if len(own) > 1 and own <= keys]
    return table.of_kind(listing, "text") or listing


def _named_by_oofs(survey: Survey, table: Table, free: list[str], known: KnownIds) -> list[str]:
    """Every OOF file's predictions are titled after the same columns: late, or late_pred."""
    found = set()
    for oof in survey.named("oof"):
        if oof.is_marked and oof.table.header:
            titles = [title for title in value_columns(oof.table, known.of(oof)) if not names.is_fold(title)]
            titles = [title for title in titles if names.is_prediction(title)] or titles
            found.add(tuple(table.find_all([names.bare(title) for title in titles])))
    found.discard(())
    return [title for title in found.pop() if title in free] if len(found) == 1 else []


def _doubt(choice: Choice, hint: tuple[str, ...]) -> int:
    """A column with the submission's name is the target for sure; one that is merely the only one may be a feature."""
    table = choice.candidate.table
    if tuple(table.find_all(hint)) == choice.targets:
        return 0
    named = names.has(f"{choice.candidate.stem} {choice.targets[0]}", names.LABEL_WORDS | names.TRUTH_WORDS)
    return 1 if named or len(table.titles) > MOST_NARROW_COLUMNS or names.labels_rank(choice.candidate.stem) == 0 else 2


def _likeliest(survey: Survey, known: KnownIds, choices: list[Choice]) -> Choice:
    """Of several label files, the first; unless OOFs without ids follow the rows of another."""
    if len(choices) == 1:
        return choices[0]
    oofs = [one for one in survey.named("oof") if one not in [choice.candidate for choice in choices]]
    oofs = [one for one in oofs if one.is_marked or (len(one.table.titles) == 1 and not names.is_bookkeeping(one.stem))]
    oof = next((one.table for one in oofs if not known.of(one)), None)
    if oof is None:
        return choices[0]

    def fit(choice: Choice) -> tuple[bool, bool]:
        try:
            (truth,) = survey.catalog.values(choice.candidate.table, choice.targets[:1])
            (guess,) = oof.read([], oof.titles[-1:])
        except BlendError:
            return False, False
        if len(truth) != len(guess):
            return False, False
        return True, abs(correlation(cells.codes(truth), cells.codes(guess))) * len(truth) ** 0.5 > RELATED

    return max(choices, key=fit)


def _within_oofs(survey: Survey, known: KnownIds, hint: tuple[str, ...]) -> Choice | None:
    """Tables of diagnostics have columns such as n_actual too, so a large OOF file is preferred; then one with ids."""
    choices = []
    for candidate in survey.candidates:
        if candidate.named_side != "test" and candidate.is_marked and candidate.table.header:
            ids = known.of(candidate, hint)
            if truth := _own_truth(candidate, ids, survey.options.target, hint):
                choices.append(Choice(candidate, ids, tuple(truth)))
    choices = [choice for choice in choices if choice.candidate.named_side == "oof"] or choices
    most_rows = max((choice.candidate.table.estimated_rows for choice in choices), default=0)
    large = [choice for choice in choices if choice.candidate.table.estimated_rows * MOST_FOLDS >= most_rows]
    return min(large, key=lambda choice: not choice.ids, default=None)


def _own_truth(candidate: Candidate, ids: tuple[str, ...], given: Sequence[str], hint: tuple[str, ...]) -> list[str]:
    """A column named as the truth, or the one plain column beside the predictions."""
    table = candidate.table
    free = [title for title in value_columns(table, ids) if not names.is_fold(title)]
    probabilities = class_columns.probability_columns(table, free)
    marked = {names.key(title) for title in free if names.is_prediction(title)}
    plain = [title for title in free if not names.is_prediction(title) and title not in probabilities]
    plain = [title for title in plain if names.key(title) in marked or not names.is_by_product(title, hint)]
    unscored = table.of_kind(plain, "whole", "text") if names.has(candidate.stem, names.OOF_WORDS) else []
    for truth in (
        table.find_all(given),
        [title for title in free if names.is_truth(title) and title not in probabilities],
        [title for title in table.find_all(hint) if title in free],
        [title for title in plain if names.only(title, names.LABEL_WORDS) and not re.search(r"\d", title)][:1],
        [title for title in plain if names.key(title) in marked],
        plain if marked and len(plain) == 1 else [],
        unscored if len(unscored) == 1 else [],
    ):
        if truth and table.kind(truth[0]) != "array" and _predicts(table, truth, free):
            return truth
    return []


def _predicts(table: Table, truth: list[str], free: list[str]) -> bool:
    """Some other column holds scores, or the same labels."""
    labels = set(table.head(truth[0])) if names.is_truth(truth[0]) else set()
    rest = [title for title in free if title not in truth]
    return any(
        names.is_prediction(title) or table.kind(title) == "fraction" or set(table.head(title)) <= labels
        for title in rest
    )


def _unnamed_file(survey: Survey, known: KnownIds, hint: tuple[str, ...]) -> Choice | None:
    """A file such as sales.csv: it has the target's column, is no test file, and nothing marks it as a prediction."""
    if not survey.named("oof"):
        return None
    tests = {
        cell for one in survey.named("test") for title in known.of(one) for cell in one.table.head(title)[:COMPARED_IDS]
    }
    found = []
    for one in survey.candidates:
        if not (one.is_marked or one.named_side) and (targets := one.table.find_all(hint)):
            ids = known.of(one, hint)
            if not any(tests.intersection(one.table.head(title)) for title in ids):
                found.append(Choice(one, ids, tuple(targets)))
    return found[0] if len(found) == 1 else None
