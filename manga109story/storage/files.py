"""Naming files safely, writing them so that a crash leaves the old content or the new, and reading typed ones."""

import errno
import hashlib
import json
import os
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from manga109story.errors import UsageError

MEGABYTE = 2**20
PARTIAL = ".partial"
PLAIN_NAME = re.compile(r"(?=.{1,80}\Z)\w+(-\w+)*", re.ASCII)


def digest(*parts: object) -> str:
    """128 bits that name the parts, which are bytes or anything that JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        total.update(len(data).to_bytes(8))
        total.update(data)
    return total.hexdigest()[:32]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_digest() -> str:
    """Changes with the toolkit's code, so that nothing that other code derived is reused."""
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


def named(path: Path | str) -> Path:
    """A path that a user named. `Path.expanduser` would raise on a file called ~draft.png."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def output(path: Path | str) -> Path:
    """A file that a user named for writing. Renaming over a link or a device would replace it, not write to it."""
    found = named(path)
    if found.is_symlink() or (found.exists() and not found.is_file()):
        raise UsageError(f"{path} is a folder, a link or a device. Name a plain file to write.")
    return found


def has_content(path: Path) -> bool:
    """False also for an empty file, which is a script's temporary one and may be replaced."""
    return path.exists() and path.stat().st_size > 0


def tidy(name: str) -> str:
    """One spelling on every machine: macOS stores Japanese names decomposed, and a locale may not be UTF-8."""
    return unicodedata.normalize("NFC", as_text(name))


def as_text(name: Path | str) -> str:
    """A path as it reads in a UTF-8 locale, whichever locale this is."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def slug(name: str) -> str:
    """A name as part of a path or an id: ASCII, with no dot, slash or double hyphen.

    Names that differ get different slugs, except that an apostrophe equals the underscore that some copies of
    Manga109 put in its place.
    """
    name = tidy(name).replace("'", "_")
    if PLAIN_NAME.fullmatch(name):
        return name
    return "_".join(re.findall(r"\w+", name, re.ASCII))[:60] + "_" + digest(name)[:10]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno == errno.ENOSPC:  # A failed write does not say which disk is full.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes | str) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def sync(path: Path) -> None:
    """Wait until a file is on the disk, so that no crash of the machine leaves half of it under its final name."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def read_typed(path: Path | str, longest: int) -> str:
    """The text of a file that a user typed, of at most so many characters."""
    try:
        with named(path).open(encoding="utf-8-sig") as file:
            text = file.read(longest + 1)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # UTF-16 of plain English decodes, with a zero after each letter.
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if len(text) > longest:
        raise UsageError(f"{path} has over {longest:,} characters. Shorten it, or split it into parts.")
    return text
