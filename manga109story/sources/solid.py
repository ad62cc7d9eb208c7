"""RAR and 7z archives. In a solid one each file is packed with those before it, so they are unpacked once, in order.

They go into one temporary file without a name, of which a killed build leaves nothing.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from manga109story.errors import Damaged
from manga109story.sources.tree import LOCKED, File, Tree, from_members, kept_open, on_disk, stored_names
from manga109story.storage.files import MEGABYTE
from manga109story.storage.images import MAX_BYTES

BATCH = 64 * MEGABYTE  # `rars` returns the files that it is asked for all at once.
SOLID_BATCHES = 8  # For each batch, a solid RAR is read from its start.
MAX_RAR = 4096 * MEGABYTE  # `rars` holds the whole file, twice over as it opens. A volume has a few hundred MB.
MAX_FILES = 100_000  # A 7z packs their names too, so a small one can list millions.
MAX_DICTIONARY = 1024 * MEGABYTE  # WinRAR's default is 32 MB.

_unpacking = threading.Lock()


class Format(NamedTuple):
    members: Callable[[Path | str], Iterator[tuple[str, int]]]
    """The name and the size of each file."""
    contents: Callable[[Path | str], Iterator[bytes | Damaged]]
    """Those files, in the same order. It ends with an error where the rest is lost too."""


def list_archive(path: Path | str, kind: Format) -> Tree:
    stamp = on_disk(path).stamp
    listed = list(islice(kind.members(path), MAX_FILES + 1))
    if len(listed) > MAX_FILES:
        raise Damaged(f"it is past the limit of {MAX_FILES:,} files")
    members = (
        (name, File(size, (*stamp, index), partial(_read, path, stamp, kind, index), path, in_order=True))
        for index, (name, size) in enumerate(listed)
    )
    return from_members(path, members)


def _read(path: Path | str, stamp: tuple[int, ...], kind: Format, index: int, _size: int) -> bytes:
    with _unpacking:
        return _unpacked(path, stamp, kind).read(index)


class _Unpacked:
    def __init__(self, contents: Iterator[bytes | Damaged]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[int, int] | str] = []
        self._lost = "the archive ends before it"
        try:
            for content in contents:
                place = str(content) if isinstance(content, Damaged) else (self._file.tell(), self._file.write(content))
                self._places.append(place)
        except Damaged as cause:
            self._lost = str(cause)
        except OSError as error:
            self._lost = f"it cannot be unpacked in {tempfile.gettempdir()} ({error}). Set TMPDIR to another folder"

    def read(self, index: int) -> bytes:
        place = self._places[index] if index < len(self._places) else self._lost
        if isinstance(place, str):
            raise Damaged(place)
        self._file.seek(place[0])
        return self._file.read(place[1])


@kept_open
def _unpacked(path: Path | str, _stamp: tuple[int, ...], kind: Format) -> _Unpacked:
    return _Unpacked(kind.contents(path))


@contextmanager
def _rar(path: Path | str) -> Iterator[tuple[Any, list[Any]]]:
    """The archive and its files."""
    import rars

    if on_disk(path).size > MAX_RAR:
        raise Damaged(f"it is larger than the limit of {MAX_RAR // MEGABYTE:,} MB for a RAR. Unpack it first")
    try:
        archive = rars.RarFile(os.fspath(path))
        yield archive, [member for member in archive.infolist() if not member.is_dir()]
    except rars.PasswordRequired:
        raise Damaged(LOCKED) from None
    except (rars.Error, OSError) as error:
        raise Damaged(f"the RAR cannot be read ({error})") from None


def _rar_members(path: Path | str) -> Iterator[tuple[str, int]]:
    with _rar(path) as (archive, members):
        if archive.needs_password:
            raise Damaged(LOCKED)
        if any(member.is_split_before or member.is_split_after for member in members):
            raise Damaged("it is one part of a RAR in several parts. Unpack them first")
        names = stored_names([member.orig_filename_bytes for member in members])
        return zip(names, [member.file_size for member in members], strict=True)


def _rar_contents(path: Path | str) -> Iterator[bytes | Damaged]:
    import rars

    with _rar(path) as (archive, members):
        limits = rars.ReadOptions(rar50_dictionary_size_limit=MAX_DICTIONARY)
        is_solid = any(member.is_solid for member in members)
        most = max(BATCH, sum(member.file_size for member in members) // SOLID_BATCHES) if is_solid else 0
        for batch in _batches(members, most):
            wanted = [member for member in batch if member.file_size <= MAX_BYTES]
            try:
                contents = iter(archive.read_many(wanted, options=limits))
            except rars.Error as error:
                yield from (Damaged(f"the RAR is damaged ({error})") for _ in batch)
            else:
                yield from (next(contents) if member.file_size <= MAX_BYTES else b"" for member in batch)


def _batches(members: list[Any], most: int) -> Iterator[list[Any]]:
    batch, size = [], 0
    for member in members:
        batch.append(member)
        if (size := size + member.file_size) >= most:
            yield batch
            batch, size = [], 0
    yield batch


@contextmanager
def _seven_zip(path: Path | str) -> Iterator[Iterator[Any]]:
    """The archive's files."""
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):  # How ctypes fails without the library, on each system.
        raise Damaged("7z needs the system's libarchive. Install it, or unpack the archive") from None
    try:
        with Path(path).open("rb") as file, libarchive.fd_reader(file.fileno(), "7zip", "none") as archive:
            yield (entry for entry in archive if entry.isreg)
    except libarchive.ArchiveError as error:
        cause = str(error.msg or "it may be cut short")
        raise Damaged(LOCKED if "encrypted" in cause else f"the 7z is damaged ({cause})") from None


def _seven_zip_members(path: Path | str) -> Iterator[tuple[str, int]]:
    with _seven_zip(path) as entries:
        next((block for entry in entries for block in entry.get_blocks()), None)  # Only this shows a password.
    with _seven_zip(path) as entries:
        for entry in entries:
            if entry.pathname is None:
                raise Damaged("its names cannot be read in this locale. Set LC_ALL=C.UTF-8")
            yield os.fsdecode(entry.pathname), entry.size


def _seven_zip_contents(path: Path | str) -> Iterator[bytes | Damaged]:
    with _seven_zip(path) as entries:
        for entry in entries:
            yield _checked(b"".join(entry.get_blocks(MEGABYTE)), entry.size) if entry.size <= MAX_BYTES else b""


def _checked(content: bytes, size: int) -> bytes | Damaged:
    """To libarchive a wrong checksum is only a warning, and it then gives a block of another length."""
    return content if len(content) == size else Damaged("the 7z is damaged (its checksum is wrong)")


RAR = Format(_rar_members, _rar_contents)
SEVEN_ZIP = Format(_seven_zip_members, _seven_zip_contents)
