"""The record of what was paid for a cast: in a caption set's folder, or for the `cast` command in the casts' folder."""

from collections.abc import Iterator
from pathlib import Path

from manga109story.schema import Record
from manga109story.storage import journal


class CastAttempt(Record):
    book: str
    who: tuple[str, str]
    model: str
    failure: str | None = None
    answered: bool
    """Whether the model gave a reply, usable or not."""
    input_tokens: int | None = None
    output_tokens: int | None = None


def add(folder: Path, attempt: CastAttempt) -> None:
    journal.append(folder / "cast-usage.jsonl", attempt)


def read(folder: Path) -> Iterator[CastAttempt]:
    return journal.read(folder / "cast-usage.jsonl", CastAttempt)
