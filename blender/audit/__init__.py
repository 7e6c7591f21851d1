"""From a Library to findings. docs/findings.md gives each one's symptom, cause and remedy.

A model is left out only on evidence that cannot be chance. Each check sees the models that the earlier ones passed.
"""

from __future__ import annotations

from dataclasses import replace

from blender.audit import leaks, likeness, signal, test_side, values
from blender.audit.sample import Sample
from blender.core.errors import unknown
from blender.core.library import Library
from blender.reading.scales import clipped

ON_SAMPLE = (
    leaks.residuals,
    signal.against_labels,
    leaks.near_perfect,
    test_side.against_oof,
    leaks.in_sample,
    test_side.scale,
    test_side.against_other_tests,
    likeness.relations,
)


def audit(library: Library, keep: list[str]) -> None:
    """Adds to `library.findings`, and clips probabilities once their range has been judged."""
    names = [model.name for model in library.models]
    for name in keep:
        if name not in names:
            raise unknown("model to --keep named", name, names)
    library.findings += values.exploded(library)
    for model in library.models:
        model.oof, model.test = (side and clipped(side, library.task) for side in (model.oof, model.test))
    library.findings += values.constant(library)
    if library.task.kind == "lists":
        library.findings += signal.of_lists(library)
    else:
        sample = Sample(library)
        for check in ON_SAMPLE:
            library.findings += check(sample.without(library.left_out))
    for place, finding in enumerate(library.findings):
        if finding.left_out and finding.model in keep and finding.kind not in ("unpaired", "infinite"):
            library.findings[place] = replace(finding, left_out=False, remedy="It is used, as --keep asks.")
    library.findings += likeness.copies(library)
