"""Making sure that a system is not scored on books that it was trained on."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from manga109story.errors import Manga109StoryError
from manga109story.schema import Page
from manga109story.shard_format import OtherShards, read_manifest
from manga109story.shard_format.index import Outline
from manga109story.storage import files
from manga109story.stories.generator import Generator


def check_held_out(
    generator: Generator, shards: Path | str, test: Sequence[Page | Outline], unseen_books: Sequence[str]
) -> None:
    """Raise unless every test book is known not to be a training book.

    A generator with no record of its books is cleared by the shards that it trained on, if `shards` still has their
    manifest, or by the user's word in `unseen_books`.
    """
    seen = generator.training_books_among(test)
    if seen:
        raise Manga109StoryError(
            f"The run was trained on {', '.join(seen)}, which {shards} has among its test books, so the scores would "
            "be too good. Build with --test-books that it did not train on, and write the shards again."
        )
    if seen is not None:
        return
    unknown = {page.book for page in test} - set(map(files.tidy, unseen_books))
    with suppress(OtherShards):
        unknown -= set(read_manifest(shards, generator.trained_on["digest"]).test_books)
    if unknown:
        titles = shlex.join(sorted({*unknown, *unseen_books}))
        raise Manga109StoryError(
            f"The run may have been trained on {', '.join(sorted(unknown))}: it does not record its training books, "
            f"and it was trained on other shards than {shards}. Name the shards that it trained on. "
            f"If you know that it never saw these books, add --unseen-books {titles}"
        )
