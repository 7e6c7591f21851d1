"""`--keep`: the user's word against the audit's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from blender.audit.steps import Evidence
from blender.core.errors import unknown
from blender.core.library import Library

UNUSABLE = ("unpaired", "infinite")  # the kinds of finding after which there is nothing to blend


def check_names(library: Library, keep: Sequence[str]) -> None:
    names = [model.name for model in library.models]
    for name in keep:
        if name not in names:
            raise unknown("model to --keep named", name, names)


def restore_kept(evidence: Evidence) -> Library:
    """The findings about a kept model stay, as notes."""
    findings = []
    for finding in evidence.library.findings:
        if finding.left_out and finding.model in evidence.keep and finding.kind not in UNUSABLE:
            finding = replace(finding, left_out=False, remedy="It is used, as --keep asks.")
        findings.append(finding)
    return replace(evidence.library, findings=tuple(findings))
