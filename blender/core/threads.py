"""Threads and progress, shared by all stages without being passed through them."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[str, int, int], None]  # what is being done, steps finished, steps in all

THREADED_CELLS = 400_000  # below this many numbers, handing work to threads costs more than it saves

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_libraries = cache(ThreadpoolController)  # finding the loaded BLAS takes milliseconds


class Memo:
    """Results by key, each computed once even if several threads ask for it."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, Lock] = {}
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], R]) -> R:
        if key not in self._values:
            with self._locks.setdefault(key, Lock()):
                if key not in self._values:
                    self._values[key] = compute()
        return self._values[key]


@contextmanager
def session(jobs: int | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Run `each` on `jobs` threads.

    BLAS is held to one thread, and work is split by the data's shape alone, so that sums are taken in the same
    order, and give the same bits, whatever `jobs` is.
    """
    threads = jobs if jobs and jobs > 0 else _cores()
    pool = None
    if threads > 1:  # a worker gets no pool, since waiting on its own would deadlock
        pool = ThreadPoolExecutor(threads, initializer=_pool.set, initargs=(None,))
    pool_token, progress_token = _pool.set(pool), _progress.set(progress)
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _pool.reset(pool_token)
        _progress.reset(progress_token)
        if pool:
            pool.shutdown(cancel_futures=True)


def each(work: Callable[[T], R], items: Iterable[T], label: str = "", cells: float = np.inf) -> list[R]:
    """`work` on every item, in parallel unless it is small or already on a worker thread. Order is kept."""
    items, pool = list(items), _pool.get()
    in_parallel = pool and len(items) > 1 and cells >= THREADED_CELLS
    futures = [pool.submit(work, item) for item in items] if pool and in_parallel else []
    results = []
    try:
        for result in (future.result() for future in futures) if futures else map(work, items):
            results.append(result)
            if label:
                report(label, len(results), len(items))
    except Exception:
        wait([future for future in futures if not future.cancel()])  # so that the caller can clean up after them
        raise
    finally:
        for future in futures:
            future.cancel()
    return results


def report(label: str, done: int, total: int) -> None:
    if progress := _progress.get():
        progress(label, done, total)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
