"""From a Library to a Library with findings. docs/findings.md gives each one's symptom, cause and remedy.

A model is left out only on evidence that cannot be chance. To add a check, write a function from `Evidence` to a list
of findings, and give it a line in `STEPS`.
"""

from __future__ import annotations

from collections.abc import Sequence

from blender.audit import copies, keeping, leaks, mismatches, signal, values
from blender.audit.likeness import correlations, originals
from blender.audit.steps import Check, Needs, Repair, run_steps
from blender.core.library import Library

__all__ = ["audit", "correlations", "originals"]

# Each step sees the models that the earlier ones passed, so plain faults come before those found by comparing models.
STEPS: tuple[Check | Repair, ...] = (
    Check(values.exploded, Needs.NUMBERS),
    Repair(values.clip_probabilities),  # only once their range has been judged
    Check(values.constant),
    Check(leaks.true_item_first, Needs.LISTS),
    Check(signal.shuffled_lists, Needs.LISTS),
    Check(leaks.residual_as_model, Needs.SUBSAMPLE),
    Check(signal.against_labels, Needs.SUBSAMPLE),
    Check(leaks.near_perfect, Needs.SUBSAMPLE),
    Check(mismatches.distance_grows, Needs.SUBSAMPLE),
    Check(leaks.edge_absent_from_test, Needs.SUBSAMPLE),
    Check(mismatches.covariance_changes, Needs.SUBSAMPLE),
    Check(mismatches.against_other_tests, Needs.SUBSAMPLE),
    Check(copies.near_copies_and_blends, Needs.SUBSAMPLE),
    Repair(keeping.restore_kept),  # a check that leaves models out goes above this line
    Check(copies.exact_copies),
)


def audit(library: Library, keep: Sequence[str]) -> Library:
    """A new library with the findings added and probabilities clipped. The models named in `keep` stay in."""
    keeping.check_names(library, keep)
    return run_steps(STEPS, library, keep)
