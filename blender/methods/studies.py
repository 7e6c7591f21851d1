"""Optuna's studies, in memory or in the database of --storage."""

from __future__ import annotations

import hashlib
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from blender.core.errors import BlendError
from blender.core.plan import Blocks
from blender.methods.problem import Problem

if TYPE_CHECKING:
    import optuna

# Workers that start together race to create Optuna's tables, and the loser succeeds on a later try.
RACE_WORDS = ("already exists", "UNIQUE", "compatible")
RETRIES = 4
RETRY_SECONDS = 0.5


@contextmanager
def open_study(problem: Problem, blocks: Blocks) -> Iterator[optuna.Study]:
    """The study of a search on these blocks. Optuna is quiet while it is open."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            if problem.options.storage:
                yield _stored_study(problem, blocks, problem.options.storage)
            else:
                yield optuna.create_study()
    finally:
        optuna.logging.set_verbosity(verbosity)


def _stored_study(problem: Problem, blocks: Blocks, storage: str) -> optuna.Study:
    name = problem.options.study
    if blocks != problem.everything:
        name += "/fold-" + hashlib.sha256(np.sort(problem.rows(blocks).index).data).hexdigest()[:12]
    study = _create_or_load(storage, name, RETRIES)
    fingerprint = problem.shared("fingerprint", lambda: _fingerprint(problem))
    stored = study.user_attrs.get("data")
    is_new = stored is None and not study.trials
    if stored != fingerprint and not is_new:
        raise BlendError(
            f"The study {name!r} in --storage was made on other data or under another metric. "
            "Give another --study name, or another --storage."
        )
    study.set_user_attr("data", fingerprint)
    return study


def _create_or_load(storage: str, name: str, retries: int) -> optuna.Study:
    import optuna
    from sqlalchemy.exc import SQLAlchemyError

    try:
        return optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
    except (SQLAlchemyError, ImportError, ValueError, RuntimeError) as error:
        if not retries or not any(word in str(error) for word in RACE_WORDS):
            raise BlendError(
                f"--storage cannot be opened: {str(error).splitlines()[0]}\nGive a URL such as sqlite:///study.db, "
                "or postgresql+psycopg://user@host/database after installing psycopg."
            ) from None
    time.sleep(RETRY_SECONDS)
    return _create_or_load(storage, name, retries - 1)


def _fingerprint(problem: Problem) -> str:
    metric = problem.metric
    digest = hashlib.sha256(repr((metric.name, metric.greater_is_better, problem.options.negative)).encode())
    if metric.custom:  # all lambdas have one name, so a function is known by the scores that it gives
        for member in problem.source.members:
            digest.update(f"{problem.scorer.plain_score(problem.y, member, problem.weight):.6g} ".encode())
    for array in (problem.y, problem.weight, *problem.source.members):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
