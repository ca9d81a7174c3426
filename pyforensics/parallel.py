"""Whole images side by side."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")


def in_order(work: Callable[[Item, int], Output], items: Iterable[Item], threads: int) -> Iterator[Output]:
    """Yields `work(item, its threads)` for each item. Unlike `Executor.map`, it reads only a few items ahead.

    Each item gets one thread, so that one's decoding overlaps another's compute; a short list shares all of them out.
    """
    items = iter(items)
    first = list(itertools.islice(items, 3 * threads))
    each = max(1, threads // max(len(first), 1))
    workers = ThreadPoolExecutor(threads)
    try:
        pending = deque(workers.submit(work, item, each) for item in first)
        del first
        while pending:
            output = pending.popleft().result()
            pending.extend(workers.submit(work, item, each) for item in itertools.islice(items, 1))
            yield output
    finally:
        workers.shutdown(cancel_futures=True)
