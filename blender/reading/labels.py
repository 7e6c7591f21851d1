"""Finding the labels, and from them the shape that a model's predictions must have."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from blender.core.errors import BlendError, about, count, some
from blender.reading import cells, columns, names, sheets, values
from blender.reading.cells import Column
from blender.reading.columns import Layout, Shape
from blender.reading.extras import column_options
from blender.reading.formats import open_table
from blender.reading.found import Raw
from blender.reading.ids import IdPool
from blender.reading.rows import RowSet
from blender.reading.sheets import Sheet
from blender.reading.survey import Survey, is_meant, role_of
from blender.reading.tables import Table

MOST_CLASS_COLUMNS = 5_000
MOST_COMPARED = 6


class Choice(NamedTuple):
    table: Table
    ids: list[int]
    targets: list[int]


def find_labels(
    survey: Survey, outputs: tuple[str, ...], from_sample: bool, numbers: bool, lists: bool
) -> Sheet | None:
    """From a file named like labels; else from inside the OOF files; else from the one other file with the target.

    `outputs` are the submission's value columns. Sets `survey.found.shape`.
    """
    options, found = survey.options, survey.found
    hint = tuple(options.target) or outputs
    choice = _named_file(survey, hint) or _within_oofs(survey, hint) or _unnamed_file(survey, hint)
    if choice is None:
        if options.target and any(role_of(table) == "oof" for table in survey.tables):
            raise survey.tables[0].lacks("--target", options.target[0])
        unread = [file for file in found.skipped if names.labels_rank(Path(file).stem) == 0]
        if unread and any(role_of(table) == "oof" and is_meant(table) for table in survey.tables):
            raise BlendError(f"{unread[0]}: {found.skipped[unread[0]]}. Give the OOFs' labels with --train.")
        found.shape = shape_of((), [], hint, numbers, lists)
        tables = [table for table in survey.tables if role_of(table) != "oof" and len(table.names) > 1][:20]
        for table in tables if not numbers and not (from_sample and len(outputs) > 1) else ():
            if classes := columns.class_columns(table, survey.ids_of(table)):
                found.shape = Shape(hint * (len(hint) == 1), classes, True, lists)
                break
        return None

    table, named = choice.table, column_options(options)
    extras = {option: column for option, name in named.items() if (column := table.find(name)) is not None}
    sheet = _load(choice, extras, survey.pool, lists)
    titles = tuple(table.names[column] for column in choice.targets)
    if not table.header or names.is_truth(titles[0]):
        titles = hint if len(hint) == len(titles) else tuple(map(names.without_truth, titles))
    features = [] if table in survey.tables else [table.names[column] for column in table.others(choice.targets)]
    features = [name for name in features if not names.is_prediction(name)] + list(named.values())
    shape = shape_of(titles, sheet.truth, outputs if from_sample else (), numbers, lists)
    found.shape = replace(shape, features=frozenset(map(names.same, features)))
    return sheet


def shape_of(
    targets: tuple[str, ...], truth: list[Column], outputs: tuple[str, ...], numbers: bool, lists: bool
) -> Shape:
    """What a model should look like, from the labels and the submission's value columns."""
    if not truth:
        return Shape(outputs, outputs if len(outputs) > 1 else (), lists=lists)
    if len(truth) > 1:
        return Shape(targets, targets, lists=lists)
    if numbers or not cells.is_whole(truth[0]):
        return Shape(targets, lists=lists)
    if not cells.is_numeric(truth[0]) and (lists or not pa.types.is_string(truth[0].type)):
        items, (codes,) = values.item_lists([Raw(truth, "the labels")], Shape(lists=True))
        if len(codes) > 1:
            return Shape(targets, tuple(items) * (len(items) <= MOST_CLASS_COLUMNS), True, True, several_true=True)
        truth = [pa.array(items, pa.string())]
    classes = cells.encode(truth)[0]
    classes = cells.merged(classes) if len(classes) <= 6 and len(cells.merged(classes)) == 2 else classes
    classes = cells.positive_last(classes)
    keys = {cells.label_key(name): name for name in classes} if len(outputs) > len(classes) else {}
    if keys and set(map(cells.label_key, outputs)) > set(keys):  # a class with no training row
        classes = cells.encode([pa.array([keys.get(cells.label_key(name), name) for name in outputs])])[0]
    return Shape(targets, tuple(classes) if len(classes) <= MOST_CLASS_COLUMNS else (), of_classes=True, lists=lists)


def _named_file(survey: Survey, hint: tuple[str, ...]) -> Choice | None:
    options = survey.options
    ranks = {open_table(options.train, "--train"): 0} if options.train else _ranked_by_name(survey.tables)
    test = next((t for t in survey.tables if names.is_test_features(t.file.stem) and t.header), None)
    choices = []
    for table in sorted(ranks, key=lambda table: (ranks[table], len(table.file.path.parts))):
        ids = survey.ids_of(table, hint)
        only_in_train = [c for c in table.others(ids) if test and test.find(table.names[c]) is None]
        targets = table.find_all(options.target) if options.target else _targets(table, ids, hint, only_in_train)
        choices += [Choice(table, ids, targets)] if targets else []
    choices.sort(key=lambda choice: _doubt(choice, hint))
    plain = [table for table, rank in ranks.items() if rank == 0]
    oofs = any(role_of(table) == "oof" and is_meant(table) for table in survey.tables)
    if plain and not choices and (options.train or (oofs and not _within_oofs(survey, hint))):
        if options.target and options.train:
            raise plain[0].lacks("--target", some(options.target))
        if not _unnamed_file(survey, hint, peek=True):
            if options.target:
                raise plain[0].lacks("--target", some(options.target))
            raise BlendError(
                f"{plain[0]}: which column is the target? Name it with --target; it has {some(plain[0].names, 8)}."
            )
    best = _likeliest(survey, choices[:MOST_COMPARED]) if choices else None
    survey.set_aside(plain + [choice.table for choice in choices if choice is best or len(choice.table.names) > 2])
    return best


def _doubt(choice: Choice, hint: tuple[str, ...]) -> int:
    """A column with the submission's name is the target for sure; one that is merely the only one may be a feature."""
    table, title = choice.table, choice.table.names[choice.targets[0]]
    if table.find_all(hint) == choice.targets:
        return 0
    return (
        1
        if names.has(f"{table.file.stem} {title}", names.LABEL_WORDS | names.TRUTH_WORDS) or len(table.names) > 3
        else 2
    )


def _ranked_by_name(tables: list[Table]) -> dict[Table, int]:
    """lgbm_train.csv beside lgbm_test.csv is an OOF, though train_folds.csv is not."""
    partnered = {names.key(table.file.stem) for table in tables if role_of(table) == "test"}
    ranks = {t: rank for t in tables if (rank := names.labels_rank(t.file.stem)) is not None and not t.file.role}

    def is_model(table: Table) -> bool:
        all_scores = 0 in ranks.values() or all(table.look(column) == "fraction" for column in table.others([0])[:20])
        return is_meant(table) or (names.key(table.file.stem) in partnered and (len(table.names) < 4 or all_scores))

    return {table: rank for table, rank in ranks.items() if rank == 0 or not is_model(table)}


def _targets(table: Table, ids: list[int], hint: tuple[str, ...], only_in_train: list[int]) -> list[int]:
    """Those that the submission names, or lists the classes of; else by name; else the one column that is left."""
    free = table.others(ids)
    named = [column for column in table.find_all(hint) if column in free]
    if named and not (len(named) > 1 and all(table.look(column) == "text" for column in named)):
        return named
    if len(hint) > 1:
        classes = {cells.label_key(name) for name in hint} | {word for name in hint for word in names.words(name)[-1:]}
        heads = {column: set(map(cells.label_key, table.head[column])) for column in free}
        listing = [column for column, own in heads.items() if len(own) > 1 and own <= classes]
        listing = [column for column in listing if table.look(column) == "text"] or listing
        if len(listing) == 1:
            return listing
    usual = [c for c in free if table.header and names.only(table.names[c], names.LABEL_WORDS | names.TRUTH_WORDS)]
    for candidates in (only_in_train, usual, free):
        if len(candidates) == 1:
            return candidates
    return free if not table.header and names.has(table.file.stem, names.LABEL_WORDS) else []


def _likeliest(survey: Survey, choices: list[Choice]) -> Choice:
    """Of several label files, the first; unless OOFs without ids follow the rows of another."""
    oofs = [t for t in survey.tables if role_of(t) == "oof" and t not in [choice.table for choice in choices]]
    oofs = [t for t in oofs if is_meant(t) or (len(t.names) == 1 and not names.is_bookkeeping(t.file.stem))]
    oof = next((table for table in oofs if not survey.ids_of(table)), None)
    if oof is None or len(choices) == 1:
        return choices[0]

    def agreement(choice: Choice) -> int:
        try:
            truth, guess = choice.table.load([], choice.targets[:1])[0], oof.load([], [len(oof.names) - 1])[0]
        except BlendError:
            return -1
        if len(truth) != len(guess):
            return -1
        return abs(columns.correlation(*(cells.encode([c])[1][0] for c in (truth, guess)))) > 4 / len(truth) ** 0.5

    return max(choices, key=agreement)


def _within_oofs(survey: Survey, hint: tuple[str, ...]) -> Choice | None:
    """A column named as the truth, or the one plain column beside the predictions. A file with ids is preferred."""
    choices = []
    for table in survey.tables:
        if role_of(table) == "test" or not (is_meant(table) and table.header):
            continue
        titles, ids = table.names, survey.ids_of(table, hint)
        free = table.others(ids)
        marked = {names.key(titles[c]) for c in free if names.is_prediction(titles[c])}
        plain = [c for c in free if not names.is_prediction(titles[c])]
        plain = [c for c in plain if names.key(titles[c]) in marked or not names.is_by_product(titles[c], hint)]
        for truth in (
            table.find_all(survey.options.target),
            [c for c in free if names.is_truth(titles[c])],
            [c for c in table.find_all(hint) if c in free],
            [c for c in plain if names.only(titles[c], names.LABEL_WORDS) and not re.search(r"\d", titles[c])][:1],
            [c for c in plain if names.key(titles[c]) in marked],
            plain if marked and len(plain) == 1 else [],
        ):
            rest = [column for column in free if column not in truth]
            predicts = any(names.is_prediction(titles[c]) or table.look(c) == "fraction" for c in rest)
            if truth and predicts and table.look(truth[0]) != "array":
                choices.append(Choice(table, ids, truth))
                break
    return min(choices, key=lambda choice: not choice.ids, default=None)


def _unnamed_file(survey: Survey, hint: tuple[str, ...], peek: bool = False) -> Choice | None:
    """A file such as sales.csv: it has the target's column, is no test file, and nothing marks it as a prediction."""
    if not any(role_of(table) == "oof" for table in survey.tables):
        return None
    tests = {cell for t in survey.tables if role_of(t) == "test" for c in survey.ids_of(t) for cell in t.head[c][:5]}
    tables = [table for table in survey.tables if not (is_meant(table) or role_of(table)) and table.find_all(hint)]
    tables = [t for t in tables if not any(tests.intersection(t.head[c]) for c in survey.ids_of(t, hint))]
    if len(tables) != 1:
        return None
    survey.set_aside([] if peek else tables)
    return Choice(tables[0], survey.ids_of(tables[0], hint), tables[0].find_all(hint))


def _load(choice: Choice, extras: dict[str, int], pool: IdPool, lists: bool) -> Sheet:
    table, ids, targets = choice
    with about(table):
        sheet = sheets.load(table, ids, Layout([], targets), extras, pool)
        if sheet.ids is None or not len(repeated := sheet.ids.repeated) or is_meant(table):
            return sheet
        if lists and len(ids) == len(targets) == 1:  # a row for each true item
            return sheets.load_long(table, ids[0], targets[0], None, pool)
        if len(ids) == 1 and not names.is_id(sheet.id_names[0]):
            return replace(sheet, ids=None, id_names=())
        raise BlendError(
            f"it repeats {count(len(repeated), 'id')} ({RowSet.of(sheet).shown(repeated)}). "
            "Keep one row for each id, or name all of the id's columns with --id."
        )


def united(oofs: list[Sheet], pool: IdPool) -> Sheet:
    """The labels of all rows that any of the OOF files has, as per-fold files need."""
    first = max(oofs, key=lambda sheet: (sheet.ids is not None, sheet.rows))
    if (ours := first.ids) is None:
        return replace(first, models={})
    others = [s for s in oofs if s.ids and len(s.truth) == len(first.truth) and s.ids.places_in(ours).min() < 0]
    if not others and not len(ours.repeated):
        return replace(first, models={})
    ids = pool.add([pa.concat_arrays([sheet.ids.keys for sheet in [first, *others] if sheet.ids])])
    kept = np.delete(np.arange(len(ids)), ids.repeated)
    truth = [
        np.concatenate(parts) if all(map(cells.is_numeric, parts)) else pa.concat_arrays([*map(cells.text, parts)])
        for parts in zip(*(sheet.truth for sheet in [first, *others]), strict=True)
    ]
    rows = pool.add([ids.keys.take(kept)])
    return Sheet(first.table, len(kept), rows, first.id_names, truth=[cells.take(column, kept) for column in truth])


def contradicts(own: Column, labels: Column) -> bool:
    """A file's copy of the labels may be scaled or recoded, but must then still follow them row by row."""
    both = np.flatnonzero(~cells.absent(own) & ~cells.absent(labels))[:50_000]
    if len(both) < 2:
        return False
    ours, theirs = (cells.encode([cells.take(column, both)])[1][0].astype(np.int64) for column in (own, labels))
    if max((ours == theirs).mean(), (ours == theirs.max() - theirs).mean()) > 0.99:
        return False
    if cells.is_numeric(own) and cells.is_numeric(labels) and max(ours.max(), theirs.max()) > 20:
        return columns.correlation(ours, theirs) < 0.7
    finer, coarser = (ours, theirs) if ours.max() > theirs.max() else (theirs, ours)
    return len(np.unique(finer * (coarser.max() + 1) + coarser)) > 1.2 * int(finer.max() + 1)
