"""Errors meant for the user. Each message names the file, the cause and the next step."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class Manga109StoryError(Exception):
    """The job cannot be done. The command lines exit with status 1."""


class UsageError(Manga109StoryError):
    """The arguments are wrong. The command lines exit with status 2."""


class Damaged(Manga109StoryError):
    """A file, or a part of one, cannot be used. The message is the cause, and whoever catches it adds the rest."""


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def first_fault(error: "ValidationError") -> str:
    """The first thing that pydantic refused, in one line and without the refused value."""
    fault = error.errors(include_url=False, include_context=False, include_input=False)[0]
    where = ".".join(str(part) for part in fault["loc"])
    return f"{where}: {fault['msg']}" if where else fault["msg"]


def check_format(where: object, kind: str, found: int, newest: int) -> None:
    """Refuse what a later release stored."""
    if found > newest:
        raise Manga109StoryError(
            f"{where} has {kind} format {found}, and this release reads {newest}. Upgrade manga109story."
        )


@contextmanager
def loading_model(name: str, advice: str) -> Iterator[None]:
    """Explain why transformers could not load a model. `advice` says which kind to name."""
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        advice = "Install that package with pip." if isinstance(error, ImportError) else advice
        raise Manga109StoryError(f"transformers cannot load {name}: {cause}\n{advice}") from None
