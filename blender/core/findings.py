"""What the audit, or any other stage, has to say about the models."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """Something wrong or odd, with what was done about it."""

    kind: str
    model: str | None
    message: str
    remedy: str = ""
    left_out: bool = False
