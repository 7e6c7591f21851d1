"""Users' text on a terminal."""

from __future__ import annotations


def harmless(text: str) -> str:
    """Control characters spelled out, so that a file's name cannot move the cursor or change colours."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)
