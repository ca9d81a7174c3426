"""Training examples that are costly to make, and so are used many times."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

Item = TypeVar("Item")


@dataclass
class Bank(Generic[Item]):
    """A sliding window over a numbered series. An item depends only on its number and the seed, so a resumed
    run sees exactly what an unbroken one would."""

    make: Callable[[np.random.Generator, int], Item]
    seed: int
    size: int  # items held
    fresh: float  # new items a step
    first: int = 256  # items at step 0
    last: int = sys.maxsize  # where the series ends
    _held: dict[int, Item] = field(default_factory=dict)
    _dropped: int = 0

    def window(self, step: int) -> range:
        end = min(self.first + int(step * self.fresh), self.last)
        return range(max(0, end - self.size), end)

    def take(self, step: int, numbers: np.ndarray) -> list[Item]:
        for number in range(self._dropped, start := self.window(step).start):
            self._held.pop(number, None)
        self._dropped = start
        for number in numbers.tolist():
            if number not in self._held:
                self._held[number] = self.make(np.random.default_rng([self.seed, 1, number]), number)
        return [self._held[number] for number in numbers.tolist()]

    def draw(self, step: int, count: int, rng: np.random.Generator) -> list[Item]:
        window = self.window(step)
        return self.take(step, window.start + rng.choice(len(window), count, replace=count > len(window)))
