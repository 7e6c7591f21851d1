"""Writing files so that nothing is lost, whenever the program is stopped."""

from __future__ import annotations

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from blender.core.errors import BlendError


def digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def real_path(path: Path) -> Path:
    """Where a write would land: `new/../train.csv` is train.csv, though it does not exist until `new` does."""
    return Path(os.path.realpath(path))


def name_fault(path: Path) -> str | None:
    """Why the system would refuse this name, such as for its length. Nothing is written to find out."""
    try:
        target = real_path(path)
        # A lookup stops at the first folder that is missing, so each new name is also tried in one that exists.
        existing = next((folder for folder in target.parents if os.path.isdir(folder)), Path(target.anchor))
        for probe in (target, *(existing / name for name in target.relative_to(existing).parts)):
            with suppress(FileNotFoundError):
                probe.lstat()
    except OSError as error:
        return error.strerror
    except ValueError as error:  # a null character
        return str(error)
    return None


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BlendError(
            f"{place} cannot be written: {error.strerror}. Free some space, or choose another place."
        ) from None


def replace_whole(path: Path, content: bytes) -> None:
    """The file has its old content or all of the new, whenever the program is stopped."""
    replace_together({path: content})


def replace_together(contents: dict[Path, bytes]) -> None:
    """All files get their new content, or none does. Even a kill cannot leave an old one beside a new one."""
    token = uuid.uuid4().hex
    drafts = {path: path.with_name(f".new-{token}-{number}") for number, path in enumerate(contents)}
    try:
        for path, content in contents.items():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts[path].write_bytes(content)
        _swap_in(drafts, token)
    finally:
        for path in drafts.values():
            with suppress(OSError):
                path.unlink()


def _swap_in(drafts: dict[Path, Path], token: str) -> None:
    """Several old files are first moved aside, so that a failure can bring them back."""
    backups: dict[Path, Path] = {}
    placed = []
    try:
        for path in drafts:
            if len(drafts) > 1 and path.is_file():
                with writing(path):
                    backups[path] = path.rename(path.with_name(f".old-{token}-{len(backups)}"))
        for path, new in drafts.items():
            with writing(path):
                os.replace(new, path)
            placed.append(path)
    except BaseException:
        for path in placed:
            path.unlink()
        for path, backup in backups.items():
            backup.rename(path)
        raise
    for backup in backups.values():
        backup.unlink()
