"""From a Library to a Library with findings. docs/findings.md gives each one's symptom, cause and remedy.

A model is left out only on evidence that neither chance nor drift explains. To add a check, write a function from
`Evidence` to a list of findings, and give it a line in `STEPS`.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from blender.audit import copies, coverage, keeping, leaks, mismatches, scales, signal, training_rows, values
from blender.audit.likeness import correlations, originals
from blender.audit.steps import Check, Evidence, Needs, Repair, run_steps
from blender.core.errors import BlendError
from blender.core.library import Library
from blender.core.options import Options
from blender.metrics import Metric, ignores_scale

__all__ = ["audit", "audit_replay", "correlations", "originals"]

# Each step sees the models that the earlier ones passed, so plain faults come before those found by comparing models.
STEPS: tuple[Check | Repair, ...] = (
    Check(coverage.without_test),
    Repair(coverage.keep_covered_rows),
    Repair(training_rows.settle_training_rows),
    Check(scales.off_scale, Needs.NUMBERS),
    Repair(scales.harden_oofs),
    Check(values.exploded, Needs.NUMBERS),
    Repair(values.clip_probabilities),  # only once their range has been judged
    Check(values.constant),
    Check(values.one_column_for_all, Needs.NUMBERS),
    Check(leaks.true_item_first, Needs.LISTS),
    Check(signal.shuffled_lists, Needs.LISTS),
    Check(leaks.residual_as_model, Needs.SUBSAMPLE),
    Check(signal.against_labels, Needs.SUBSAMPLE),
    Check(leaks.near_perfect, Needs.SUBSAMPLE),
    Check(mismatches.swapped_test_columns, Needs.SUBSAMPLE),
    Check(mismatches.against_own_oof, Needs.SUBSAMPLE),
    Check(leaks.edge_absent_from_test, Needs.SUBSAMPLE),
    Check(mismatches.against_other_tests, Needs.SUBSAMPLE),
    Check(mismatches.moved_together, Needs.SUBSAMPLE),
    Check(copies.near_copies_and_blends, Needs.SUBSAMPLE),
    Repair(keeping.restore_kept),  # a check that leaves models out goes above this line
    Check(copies.exact_copies),
)


def audit(library: Library, options: Options, metric: Metric | None, needs_test: bool) -> Library:
    """A new library on the rows in use, with findings, and with probabilities clipped. --keep's models stay in."""
    keeping.check_names(library, options.keep)
    return run_steps(STEPS, Evidence(library, options.keep, metric, needs_test, ignores_scale(metric, options.method)))


def audit_replay(
    library: Library, ranges: Mapping[str, tuple[float, float] | None], fewest_rows: int = 0, recipe: Path | str = ""
) -> Library:
    """For a fitted blend, which cannot do without a model: what would leave one out is an error.

    `ranges` are those that the models had in fitting. A blend of ranks has `fewest_rows`.
    """
    for model in library.models:
        if model.name in ranges:
            scales.check_recorded_range(model, ranges[model.name], library.task)
    if fewest_rows:
        if (rows := library.models[0].sides[0].values.shape[1]) < fewest_rows:
            raise BlendError(
                f"{recipe} blends ranks, so a row's answer depends on the other rows, and {rows:,} are too few. "
                f"Apply it to {fewest_rows:,} or more at once, or blend with another method."
            )
        library = library.with_note(
            "This blend ranks the rows it is given: do not join its output with another batch's"
        )
    return values.clip_probabilities(Evidence(library))
