"""What a set has cost so far."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from manga109story.captioning import attempts, cast_ledger
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.cast_ledger import CastAttempt
from manga109story.captioning.memory import recall
from manga109story.llm.budget import Prices, amount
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
    replies = chain(paid(workspace, name), cast_ledger.read(caption_sets.folder(workspace, name)))
    return total(replies, recall(workspace, name).prices)


def total(replies: Iterable[Caption | Attempt | CastAttempt], prices: Prices | None) -> Spent:
    input_tokens, output_tokens, money = 0, 0, 0.0
    for reply in replies:
        used = reply.input_tokens or 0, reply.output_tokens or 0
        input_tokens, output_tokens = input_tokens + used[0], output_tokens + used[1]
        money += prices.of(*used, batch=bool(getattr(reply, "batch", None))) if prices else 0
    return Spent(input_tokens, output_tokens, money if prices else None)


def holds_replies(workspace: Workspace, name: str) -> bool:
    """Whether a model's usable reply is stored in a set. Imported captions do not count."""
    return any(not (each.imported if isinstance(each, Caption) else each.failure) for each in paid(workspace, name))


def unconfirmed_path(workspace: Workspace, name: str) -> Path:
    """The record of the requests that may have been billed, and left no usage."""
    return caption_sets.folder(workspace, name) / "unconfirmed.jsonl"


def paid(workspace: Workspace, name: str) -> Iterator[Caption | Attempt]:
    """Everything for pages that carries usage, once. Books that left the build were paid for too."""
    folder = caption_sets.folder(workspace, name)
    for book in sorted({path.name for path in folder.glob("*/*.jsonl")}):
        captions: Counter[str] = Counter()
        for caption in journal.read(folder / caption_sets.BOOKS / book, Caption):
            captions[caption.page] += 1
            yield caption
        unsettled: dict[str, list[Attempt]] = {}
        for attempt in journal.read(folder / attempts.FOLDER / book, Attempt):
            if not attempt.question:
                yield attempt
            if attempt.captions_before == captions[attempt.page]:
                unsettled.setdefault(attempt.page, []).append(attempt)
        # A page's finished reply holds the usage of its single panels.
        yield from chain.from_iterable(map(attempts.unfinished, unsettled.values()))
