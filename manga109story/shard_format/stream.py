"""The order in which any trainer sees a split's pages, and each process's share of them.

Both are worked out from the tars' indexes, so that a process reads no page but its own.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, TypeVar

from manga109story.schema import Split
from manga109story.shard_format import Shard, ShardManifest
from manga109story.shard_format.index import Entry, Outline
from manga109story.shard_format.reader import Tar

Item = TypeVar("Item")


class Listed(NamedTuple):
    """A page that has not been read yet."""

    tar: Tar
    entry: Entry

    def sample(self) -> dict[str, Any]:
        return self.tar.sample(self.entry)


class Order:
    """Each epoch shuffles the shards and the pages in each, by the seed alone."""

    def __init__(self, location: Path | str, manifest: ShardManifest, split: Split, seed: int) -> None:
        self.location, self.seed = location, seed
        self.shards, self.pages = manifest.splits.get(split, []), manifest.pages(split)
        self._indexes: dict[str, list[Entry]] = {}

    def listed(self, shard: Shard) -> list[Listed]:
        tar = Tar(self.location, shard)
        if shard.file not in self._indexes:
            self._indexes[shard.file] = tar.entries()
        return [Listed(tar, entry) for entry in self._indexes[shard.file]]

    def epoch(self, number: int, skip: int = 0) -> Iterator[Listed]:
        name = f"{self.seed} {number}"
        for shard in Random(name).sample(self.shards, len(self.shards)):
            if shard.pages > skip:
                pages = self.listed(shard)
                yield from Random(f"{name} {pages[0].entry.page.id}").sample(pages, len(pages))[skip:]
            skip = max(0, skip - shard.pages)

    def outlines(self) -> list[Outline]:
        return [page.entry.page for page in self.epoch(0)]

    def batches(self, size: int, step: int) -> Iterator[list[Listed]]:
        """The batches after `step`, without end. An epoch's last one may be short."""
        first, done = divmod(step, -(-self.pages // size))
        for epoch in count(first):
            pages = self.epoch(epoch, skip=done * size if epoch == first else 0)
            while batch := list(islice(pages, size)):
                yield batch


def balanced(items: Sequence[Item], parts: int, cost: Callable[[Item], float]) -> list[list[Item]]:
    """Split into parts of about equal cost: the costliest item first, each to the part that has least."""
    shares: list[list[Item]] = [[] for _ in range(parts)]
    totals = [0.0] * parts
    for item in sorted(items, key=cost, reverse=True):
        least = totals.index(min(totals))
        shares[least].append(item)
        totals[least] += cost(item)
    return shares


def within(items: Sequence[Item], limit: float, least: int, cost: Callable[[Item], float]) -> list[list[Item]]:
    """Split into `least` balanced parts, or as many more as keep each within the limit or down to one item."""
    splits = (balanced(items, parts, cost) for parts in count(least))
    found = next(each for each in splits if all(len(part) < 2 or sum(map(cost, part)) <= limit for part in each))
    return [part for part in found if part]


def ahead(items: Iterator[Item], depth: int) -> Iterator[Item]:
    """The same items, of which a thread keeps so many ready. An error comes in its turn."""
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
