"""Naming files safely, writing them so that a crash leaves the old content or the new, and reading typed ones."""

import hashlib
import json
import os
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from manga109story.errors import Damaged, UsageError, is_disk_full

MEGABYTE = 2**20
PARTIAL = ".partial"
PARTIAL_NAME = re.compile(rf"\.[0-9a-f]{{16}}\{PARTIAL}")
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp932", "cp1252")  # cp932 is Shift JIS.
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


def whole_characters(text: str) -> str:
    """JSON spells an emoji as two escapes, which YAML leaves apart. Half of one becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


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
def scratch(folder: Path) -> Iterator[Path]:
    """Yield a new hidden path in a folder. What is still there when the block ends is deleted."""
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{secrets.token_hex(8)}{PARTIAL}"
    try:
        yield partial
    except OSError as error:
        if is_disk_full(error):  # A failed write does not say which disk is full.
            error.filename = str(folder)
        raise
    finally:
        if partial.exists():
            partial.unlink()


def remove_partials(folder: Path) -> None:
    """Delete the scratch files that a killed command left in a folder."""
    for path in folder.glob(f".*{PARTIAL}"):
        if PARTIAL_NAME.fullmatch(path.name):
            path.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only when the block ends without an error."""
    with scratch(path.parent) as partial:
        yield partial
        partial.replace(path)


def write(path: Path, content: bytes | str, *, synced: bool = False) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        if synced:
            sync(partial)


def update(path: Path, content: str) -> None:
    """Write a file only if that changes it, which needs no room on the disk otherwise."""
    if path.is_symlink() or not path.exists() or path.read_bytes() != content.encode():
        write(path, content)


def sync(path: Path) -> None:
    """Wait until a file is on the disk, so that no crash of the machine leaves half of it under its final name."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def decode(content: bytes) -> str:
    """The text of a file saved as UTF-8, UTF-16, Shift JIS or Windows-1252. Anything else raises `Damaged`."""
    import chardet

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS, no_match_encoding="cp932")
    try:
        return content.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError:
        raise Damaged("it is not text in UTF-8, UTF-16, Shift JIS or Windows-1252") from None


def read_typed(path: Path | str, longest: int) -> str:
    """The text of a file that a user typed, of at most so many characters, with every line break as a newline."""
    too_long = UsageError(f"{path} has over {longest:,} characters. Shorten it, or split it into parts.")
    most_bytes = 4 * (longest + 1)  # No character or byte order mark takes more than four.
    with named(path).open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise too_long
    try:
        text = decode(content).replace("\r\n", "\n").replace("\r", "\n")
    except Damaged as cause:
        raise UsageError(f"{path} cannot be read: {cause}. Save it as plain text in UTF-8.") from None
    if len(text) > longest:
        raise too_long
    return text
