"""Making sure that a system is not scored on books that it was trained on."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from manga109story.errors import Manga109StoryError
from manga109story.shard_format import OtherShards, read_manifest
from manga109story.storage import files


def check_held_out(
    seen: Sequence[str], unlisted: str | None, shards: Path | str, test_books: set[str], unseen_books: Sequence[str]
) -> None:
    """Raise unless every test book is known not to be a training book.

    `seen` are the test books that a run records as its training books. `unlisted` is the digest of any shards that it
    trained on without such a record. A book is then cleared by their manifest, if `shards` still has it, or by the
    user's word in `unseen_books`.
    """
    if seen:
        raise Manga109StoryError(
            f"The run was trained on {', '.join(seen)}, which {shards} has among its test books, so the scores would "
            "be too good. Build with --test-books that it did not train on, and write the shards again."
        )
    if unlisted is None:
        return
    unknown = test_books - set(map(files.tidy, unseen_books))
    with suppress(OtherShards):
        unknown -= set(read_manifest(shards, unlisted).test_books)
    if unknown:
        titles = shlex.join(sorted({*unknown, *unseen_books}))
        raise Manga109StoryError(
            f"The run may have been trained on {', '.join(sorted(unknown))}: it does not record its training books, "
            f"and it was trained on other shards than {shards}. Name the shards that it trained on. "
            f"If you know that it never saw these books, add --unseen-books {titles}"
        )
