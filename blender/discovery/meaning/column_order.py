"""Which class or target each column holds, where its title does not say; and which of two classes is positive."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blender.core.arrays import Array
from blender.core.classes import are_opposites, class_key, match_classes, truth_value
from blender.core.errors import BlendError, some
from blender.core.findings import Finding
from blender.core.manifest import ModelEntry, SideEntry, SideName, Source
from blender.core.remarks import Note, Problem, Remark
from blender.core.spaces import ranks
from blender.core.statistics import CLEAR_Z, best_column_order, correlation
from blender.core.task import Task
from blender.discovery.columns.class_columns import class_named, outputs_named
from blender.discovery.columns.shape import Shape
from blender.discovery.models.named_sides import PREVIEW_ROWS, NamedSide
from blender.discovery.models.pairing import Pair
from blender.discovery.survey.candidates import Goal
from blender.loading import Rows, read_labels
from blender.tables import Catalog, cells

MOST_COMPARED = 15  # models
CLEAR = 2.0  # standard errors


class Rival(NamedTuple):
    """Another order than the sorted one in which a test file's columns may be."""

    order: tuple[str, ...]
    place: str  # that has this order
    columns: Mapping[str, Array]  # for each class, values whose mean its column should have


def entries_with_holds(
    pairs: Mapping[str, Pair],
    task: Task,
    shape: Shape,
    labels: Sequence[Source],
    sample_columns: Sequence[str],
    positive: str | None,
    goal: Goal,
    remarks: list[Remark],
) -> list[ModelEntry]:
    """What most unnamed OOFs show is the user's convention. A model that differs is the audit's business."""
    names = task.classes if task.classes and len(task.targets) == 1 else task.outputs
    if task.lists:
        names = shape.outputs
    usual = shape.unnamed_order if set(shape.unnamed_order) == set(names) else names
    unnamed = [one.oof for one in pairs.values() if one.oof and _is_unnamed(one.oof)] if not task.lists else []
    by_width = {}
    if len(names) > 1:
        by_width[len(names)] = _order(
            [side for side in unnamed if side.width == len(names)], usual, task, labels, remarks
        )
    if task.positive is not None and len(task.targets) == 1:
        by_width[1] = (_class_of_lone_columns([side for side in unnamed if side.width == 1], task, labels, positive),)

    of_sample = None
    if not unnamed and any(one.test and _is_unnamed(one.test) for one in pairs.values()):
        of_sample = _rival_of_sample(sample_columns, task, labels, next(iter(pairs.values())).first.rows.catalog)

    def entry(side: NamedSide | None, partner: NamedSide | None) -> SideEntry | None:
        if side is None:
            return None
        holds = by_width.get(side.width) if _is_unnamed(side) else None
        of_like_width = partner if partner and partner.width == side.width else None
        if holds and side.width == 1 and of_like_width:  # prob_fraud on one side names both
            holds = of_like_width.entry.sources[0].holds or holds
        elif holds and side.width > 1 and side.rows.each_once:
            rival = _rival_of_oof(of_like_width) if of_like_width else of_sample
            if rival and rival.order != holds:
                holds = _order_of_test(side, holds, rival, goal, remarks)
        if not holds:
            return side.entry
        return replace(
            side.entry, sources=tuple(source.but(holds=source.holds or holds) for source in side.entry.sources)
        )

    return [ModelEntry(name, entry(one.oof, one.test), entry(one.test, one.oof)) for name, one in pairs.items()]


def _saved_order(side: NamedSide) -> tuple[str, ...]:
    """The classes or targets that its columns name, from left to right in its table."""
    source, titles = side.entry.sources[0], side.candidate.table.titles
    if len(source.holds) != len(source.columns):
        return ()
    return tuple(name for _, name in sorted(zip(map(titles.index, source.columns), source.holds, strict=True)))


def _order_of_test(
    test: NamedSide, usual: tuple[str, ...], rival: Rival, goal: Goal, remarks: list[Remark]
) -> tuple[str, ...]:
    """A test file has no labels to show which of two orders it has. The means of its columns may."""
    values = _preview(test)
    if values is None:
        return usual

    def misfit(order: tuple[str, ...]) -> float:
        """A chi-squared statistic."""
        like = np.stack([rival.columns[name] for name in order])
        gaps = np.nanmean(values, axis=1) - np.nanmean(like, axis=1)
        variance = np.nanvar(values, axis=1) / values.shape[1] + np.nanvar(like, axis=1) / like.shape[1]
        return float((gaps**2 / (variance + np.finfo(float).tiny)).sum())

    holds, other = sorted((usual, rival.order), key=misfit)
    if misfit(other) > 2 * misfit(holds) + CLEAR_Z**2 or not goal.needs_test:
        message = f"The unnamed columns of {test} were read in the order {some(holds, 12)}, as their means suggest."
        remarks.append(Finding("order", None, message, "Name the columns to be sure."))
    else:
        message = (
            f"its columns have no names, and may be in sorted order ({some(usual)}) or in that of {rival.place} "
            f"({some(rival.order)}). Save it with names, or run `blend init` and check its `holds` in blend.toml."
        )
        remarks.append(Problem(str(test), message))
    return holds


def _rival_of_oof(oof: NamedSide) -> Rival | None:
    order, values = _saved_order(oof), _preview(oof)
    if not order or values is None:
        return None
    return Rival(order, str(oof), dict(zip(oof.entry.sources[0].holds, values, strict=True)))


def _rival_of_sample(titles: Sequence[str], task: Task, labels: Sequence[Source], catalog: Catalog) -> Rival | None:
    places = outputs_named(tuple(titles), task.classes) if task.exclusive and labels else ()
    if not places:
        return None
    y = _labels(labels, task, Rows.for_training(labels, catalog))
    shares = dict(zip(task.classes, task.spread_out(y), strict=True))
    return Rival(tuple(task.classes[place] for place in places), "the sample", shares)


def _is_unnamed(side: NamedSide) -> bool:
    """Hard labels name their classes themselves."""
    source = side.entry.sources[0]
    return not source.holds and source.layout == "columns" and not (side.hard and side.width == 1)


def _preview(side: NamedSide) -> Array | None:
    return np.stack(side.preview).astype(float) if all(map(cells.is_numeric, side.preview)) else None


def _labels(labels: Sequence[Source], task: Task, rows: Rows) -> Array:
    return read_labels(labels, task, rows.subsample(PREVIEW_ROWS))


def _order(
    oofs: list[NamedSide], usual: tuple[str, ...], task: Task, labels: Sequence[Source], remarks: list[Remark]
) -> tuple[str, ...]:
    if not oofs:
        return usual
    truth = _labels(labels, task, oofs[0].rows)
    if len(truth) == 1:
        places = np.array(match_classes(usual, task.classes))
        truth = (truth == (task.grades[places] if task.numeric else places)[:, None]).astype(float)
    known = np.isfinite(truth).all(axis=0)
    previews = [
        values
        for side in oofs[:MOST_COMPARED]
        if (values := _preview(side)) is not None and values.shape == truth.shape
    ]
    votes = Counter(best_column_order(_ranked(values[:, known]), _ranked(truth[:, known])) for values in previews)
    order = next((order for order, number in votes.items() if 2 * number > len(previews)), ())
    if not order:
        return usual
    holds = tuple(usual[place] for place in np.argsort(order))
    message = f"Columns without names were read in the order {some(holds, 12)}, as the labels show."
    remarks.append(Finding("order", None, message, "Name the columns to be sure."))
    return holds


def _ranked(values: Array) -> Array:
    """So that a heavy tail does not drown the evidence."""
    return np.where(np.isnan(values), np.nan, np.stack([ranks(column) for column in values]))


def _class_of_lone_columns(oofs: list[NamedSide], task: Task, labels: Sequence[Source], positive: str | None) -> str:
    """Yes, True or 1; else the positive class, or the later name, unless the OOFs clearly predict the other."""
    earlier, later = task.classes
    if are_opposites(task.classes) and (positive is None or oofs):
        likelier = earlier if truth_value(earlier) == 1 else later
        if positive in (None, likelier):
            return likelier
    elif positive is not None:
        likelier = positive
    else:
        says_yes = truth_value(earlier) == 1 and not later.isdecimal()
        likelier = earlier if (says_yes or truth_value(later) == 0) and "0" not in task.classes else later
    if not oofs:
        return likelier
    (truth,) = _labels(labels, task, oofs[0].rows)
    correlations = []
    for side in oofs[:MOST_COMPARED]:
        if (values := _preview(side)) is not None and values.shape[1] == len(truth):
            both = np.isfinite(values[0]) & np.isfinite(truth)
            correlations.append(correlation(values[0, both], truth[both]) * both.sum() ** 0.5)
    evidence = float(np.median(correlations)) if correlations else 0.0
    if abs(evidence) < CLEAR:
        return likelier
    return later if evidence > 0 else earlier


def stated_positive(task: Task, option: str | None, sample_columns: Sequence[str]) -> str | None:
    """--positive, or the class that the submission's column is named after."""
    of_two = task.positive is not None and len(task.targets) == 1
    if option is None:
        return class_named(sample_columns[0], task.classes) if of_two and len(sample_columns) == 1 else None
    if not of_two:
        raise BlendError(f"--positive needs one target with two classes, and this is {task.description}. Leave it out.")
    by_name = [name for name in task.classes if class_key(name) == class_key(option)]
    by_truth = [
        name for name in task.classes if are_opposites(task.classes) and truth_value(name) == truth_value(option)
    ]
    if not (by_name or by_truth):
        raise BlendError(f"--positive {option}: the classes are {some(task.classes)}. Name one of them.")
    return (by_name or by_truth)[0]


def with_positive(task: Task, positive: str | None, models: Sequence[ModelEntry], remarks: list[Remark]) -> Task:
    """Unless it is stated: Yes, True or 1; else the class that most lone columns hold; else the later name."""
    if task.positive is None or len(task.targets) > 1:
        return task
    if positive is None and are_opposites(task.classes):
        positive = max(task.classes, key=lambda name: truth_value(name) == 1)
    if positive is None:
        sides: list[SideName] = ["test", "oof"]
        held = [model.sides[side].sources[0].holds for side in sides for model in models if side in model.sides]
        lone = Counter(holds[0] for holds in held if len(holds) == 1 and holds[0] in task.classes)
        positive = lone.most_common(1)[0][0] if lone else task.positive
        remarks.append(Note(f"Positive class: {positive}; --positive names another"))
    return task if positive == task.positive else replace(task, classes=task.classes[::-1])
