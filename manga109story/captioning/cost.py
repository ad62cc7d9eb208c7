"""What a set has cost so far."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from manga109story.captioning import attempts
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.memory import recall
from manga109story.llm.budget import amount
from manga109story.storage import journal
from manga109story.workspace import caption_sets
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.folder import Workspace


class Spent(NamedTuple):
    input_tokens: int
    output_tokens: int
    money: float | None
    """None when the set was given no prices."""

    def __str__(self) -> str:
        tokens = f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens"
        return tokens if self.money is None else f"{tokens}, costing {amount(self.money)}"


def spent(workspace: Workspace, name: str) -> Spent:
    """The usage that the server reported for everything paid for, failed and stale replies included."""
    prices = recall(workspace, name).prices
    input_tokens, output_tokens, money = 0, 0, 0.0
    for reply in paid(workspace, name):
        used = reply.input_tokens or 0, reply.output_tokens or 0
        input_tokens, output_tokens = input_tokens + used[0], output_tokens + used[1]
        money += prices.of(*used, batch=bool(reply.batch)) if prices else 0
    return Spent(input_tokens, output_tokens, money if prices else None)


def unconfirmed_path(workspace: Workspace, name: str) -> Path:
    """The record of the requests that may have been billed, and left no usage."""
    return caption_sets.folder(workspace, name) / "unconfirmed.jsonl"


def paid(workspace: Workspace, name: str) -> Iterator[Caption | Attempt]:
    """Everything that carries usage, once. Books that left the build were paid for too."""
    folder = caption_sets.folder(workspace, name)
    for book in sorted({path.name for path in folder.glob("*/*.jsonl")}):
        captions: Counter[str] = Counter()
        for caption in journal.read(folder / caption_sets.BOOKS / book, Caption):
            captions[caption.page] += 1
            yield caption
        for attempt in journal.read(folder / attempts.FOLDER / book, Attempt):
            # A finished page's caption holds the usage of its single panels.
            if attempt.failure or attempt.captions_before == captions[attempt.page]:
                yield attempt
