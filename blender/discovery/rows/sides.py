"""Whether a table predicts the training rows or the test rows."""

from __future__ import annotations

from blender.core.errors import count
from blender.core.manifest import SideName
from blender.core.options import MOST_FOLDS
from blender.core.remarks import Remark, Skipped
from blender.discovery.columns.layouts import Layout
from blender.discovery.rows.readings import NEARLY, share
from blender.discovery.rows.submission_rows import NEAR_MISS
from blender.discovery.survey import names
from blender.loading import Rows, count_rows
from blender.tables import Catalog


def side_of(
    layout: Layout, train: Rows | None, test: Rows | None, catalog: Catalog, remarks: list[Remark]
) -> SideName | None:
    """Ids and row counts decide. Names settle a tie, and make a nearly right file a fault instead of a stranger."""
    candidate = layout.candidate
    if candidate.side:
        return candidate.side
    named, size = candidate.named_side, count_rows(layout.source, catalog)
    in_train, in_test = share(layout, train), share(layout, test)
    is_train = train is not None and size == train.count and in_train == 1
    is_test = test is not None and size == test.count and in_test == 1
    if is_train and is_test:
        if named or layout.columns.truth or names.says_prediction(candidate.stem):
            return named or ("oof" if layout.columns.truth else "test")
        remarks.append(
            candidate.problem("it fits the training rows and the test rows alike. Mark it with --oof or --test.")
        )
        return None
    if is_test and not (named == "oof" and in_train == 1):
        return "test"
    if is_train and not (named == "test" and in_test >= NEARLY):
        return "oof"
    if min(in_train, in_test) >= NEARLY:
        return named or "oof"
    a_fold_or_more = train is not None and size * MOST_FOLDS >= train.count
    if in_train >= NEARLY and a_fold_or_more and (named != "test" or layout.source.id):
        return "oof"
    if train and named != "test" and in_train * size >= NEARLY * train.count:
        return "oof"
    if test and named != "oof":
        as_many = abs(size - test.count) <= max(1, NEAR_MISS * test.count)
        if in_test * size >= NEARLY * test.count:
            return "test"
        if candidate.is_marked and (as_many or (in_test >= NEARLY and layout.source.id)):
            return "test"
    if named == "oof" and candidate.is_marked:
        return "oof"
    if named == "oof" and train is None:
        return "oof"  # to be skipped for want of labels
    alike = candidate.is_marked and named == "test"
    remarks.append(Skipped(str(layout), f"its {count(size, 'row')} are neither the training nor the test rows", alike))
    return None
