"""The public functions: they gather paths, objects and options, and hand them to the pipeline."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from blender import pipeline
from blender.core.errors import BlendError
from blender.core.options import Options
from blender.core.threads import Progress, session
from blender.discovery import Recorded, Survey, as_options, survey_memory, survey_paths, survey_recorded
from blender.output import settings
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
    survey, parsed = _inputs(paths, oof, test, y, options)
    with _running(parsed, progress):
        return pipeline.run(survey, parsed)


def inspect(
    *paths: Paths, oof: Any = None, test: Any = None, y: Any = None, progress: Progress | bool = False, **options: Any
) -> Result:
    """Read, audit and score the models, without blending them. The arguments are those of `blend`."""
    survey, parsed = _inputs(paths, oof, test, y, options)
    with _running(parsed, progress):
        return pipeline.inspect(survey, parsed)


def init(*paths: Paths, force: bool = False, progress: Progress | bool = False, **options: Any) -> Result:
    """Write blend.toml in the working folder, with the options and all that was decided in reading `paths`.

    Returns what `inspect` would. An existing blend.toml is replaced only with `force`.
    """
    parsed = Options.parse(options)
    given = settings.options_to_keep(parsed)
    settings.check_absent(force)
    with _running(parsed, progress):
        result = pipeline.inspect(partial(survey_paths, _texts(paths), parsed), parsed)
    settings.write_settings(given | as_options(result.library.manifest), result.library)
    return result


def apply(
    recipe: PathLike, *paths: Paths, test: Any = None, progress: Progress | bool = False, **options: Any
) -> Result:
    """A saved blend, given by its run folder or recipe.json, on the test predictions under `paths` or in `test`."""
    in_memory = test is not None and not _is_globs(test)
    if in_memory and paths:
        raise BlendError("Give either paths, or predictions in memory as test=, but not both.")
    if options.get("features") is not None and not isinstance(options["features"], str):
        options["features"] = (None, options["features"])  # only the test rows' are needed
    parsed = Options.parse(options | ({} if in_memory else {"test": test}))
    for option in sorted(parsed.given() - APPLY_OPTIONS):
        raise BlendError(f"{option}= has no effect here: the recipe decides it.")

    def survey(recorded: Recorded) -> Survey:
        if in_memory:
            return survey_memory(None, test, None, parsed)
        return survey_recorded(_texts(paths), recorded, parsed)

    with _running(parsed, progress):
        return pipeline.apply(Path(recipe), survey)


def _inputs(
    paths: Sequence[Paths], oof: Any, test: Any, y: Any, options: dict[str, Any]
) -> tuple[Callable[[], Survey], Options]:
    """The survey is put off until the options have been checked."""
    if y is None and all(side is None or _is_globs(side) for side in (oof, test)):
        parsed = Options.parse(options | {"oof": oof, "test": test})
        return partial(survey_paths, _texts(paths), parsed), parsed
    if paths:
        raise BlendError("Give either paths, or predictions in memory as oof=, test= and y=, but not both.")
    parsed = Options.parse(options)
    return partial(survey_memory, oof, test, y, parsed), parsed


def _is_globs(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(item, str | os.PathLike) for item in items)


def _texts(paths: Sequence[Paths]) -> list[str]:
    """With no argument it is the working folder; an empty list means that nothing is to be searched."""
    if not all(map(_is_globs, paths)):
        raise BlendError("Positional arguments are paths. Pass predictions by keyword: oof=, test= and y=.")
    if not paths:
        return ["."]
    return [os.fspath(path) for given in paths for path in ([given] if isinstance(given, str | os.PathLike) else given)]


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
