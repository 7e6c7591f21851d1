"""The public functions: they gather paths, objects and options, and hand them to the pipeline."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from blender import pipeline
from blender.core.errors import BlendError
from blender.core.options import Options
from blender.core.threads import Progress, session
from blender.reading.columns import Shape
from blender.reading.folder import read_folder
from blender.reading.found import Found
from blender.reading.memory import read_memory
from blender.result import Result

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
APPLY_OPTIONS = {"sample", "id", "test", "exclude", "features", "jobs"}


def blend(
    *paths: Paths, oof: Any = None, test: Any = None, y: Any = None, progress: Progress | bool = False, **options: Any
) -> Result:
    """Blend the predictions found under `paths`, or those given as `oof`, `test` and `y`. Nothing is written.

    The other keywords are the options of `blend run`, with underscores for dashes. With paths, `oof` and `test` are
    globs. `progress=True` shows a progress bar. Bad input raises BlendError.
    """
    read, parsed = _reader(paths, oof, test, y, options)
    with _running(parsed, progress):
        return pipeline.run(read, parsed)


def inspect(
    *paths: Paths, oof: Any = None, test: Any = None, y: Any = None, progress: Progress | bool = False, **options: Any
) -> Result:
    """Read, audit and score the models, without blending them. The arguments are those of `blend`."""
    read, parsed = _reader(paths, oof, test, y, options)
    with _running(parsed, progress):
        return pipeline.inspect(read, parsed)


def apply(
    recipe: PathLike, *paths: Paths, test: Any = None, progress: Progress | bool = False, **options: Any
) -> Result:
    """A saved blend, given by its run folder or recipe.json, on the test predictions under `paths` or in `test`."""
    from blender.replay import replay

    in_memory = test is not None and not _is_globs(test)
    if options.get("features") is not None and not isinstance(options["features"], str):
        options["features"] = (None, options["features"])  # only the test rows' are needed
    parsed = Options.parse(options | ({} if in_memory else {"test": test}))
    for option in sorted(parsed.given() - APPLY_OPTIONS):
        raise BlendError(f"{option}= has no effect here: the recipe decides it.")

    def read(options: Options, shape: Shape, recorded: list[str]) -> Found:
        if in_memory:
            return read_memory(None, test, None, options, False, shape.lists, shape)
        return read_folder(_texts(paths), options, False, shape.lists, shape, recorded)

    with _running(parsed, progress):
        return replay(Path(recipe), read, parsed)


def _reader(
    paths: Sequence[Paths], oof: Any, test: Any, y: Any, options: dict[str, Any]
) -> tuple[pipeline.Reader, Options]:
    if y is None and all(side is None or _is_globs(side) for side in (oof, test)):
        parsed = Options.parse(options | {"oof": oof, "test": test})
        return lambda numbers, lists: read_folder(_texts(paths), parsed, numbers, lists), parsed
    if paths:
        raise BlendError("Give either paths, or predictions in memory as oof=, test= and y=, but not both.")
    parsed = Options.parse(options)
    return lambda numbers, lists: read_memory(oof, test, y, parsed, numbers, lists), parsed


def _is_globs(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(item, str | os.PathLike) for item in items)


def _texts(paths: Sequence[Paths]) -> list[str]:
    if not all(map(_is_globs, paths)):
        raise BlendError("Positional arguments are paths. Pass predictions by keyword: oof=, test= and y=.")
    return [
        os.fspath(path) for given in paths for path in ([given] if isinstance(given, str | os.PathLike) else given)
    ] or ["."]


@contextmanager
def _running(options: Options, progress: Progress | bool) -> Iterator[None]:
    from blender.core.progress import progress_bar

    with progress_bar(progress is True) as bar, session(options.jobs, progress if callable(progress) else bar):
        try:
            yield
        except MemoryError:
            raise BlendError(
                "The predictions do not fit in memory. Blend fewer models, or use a larger machine."
            ) from None
