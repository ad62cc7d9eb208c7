"""Zips, whose files can be read in any order without unpacking."""

import io
import lzma
import shutil
import zipfile
import zlib
from functools import partial
from pathlib import Path

from manga109story.errors import Damaged
from manga109story.sources.tree import LOCKED, File, Tree, from_members, kept_open, on_disk, stored_names

READ_STEP = 64  # Bytes. This much bzip2 can expand to some 90 MB.
ENCRYPTED, UTF8_NAME = 0x1, 0x800  # A member's flags.
FAULTS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def list_zip(path: Path | str) -> Tree:
    try:
        stamp = on_disk(path).stamp
        members = _opened(path, stamp).infolist()
    except FAULTS as error:
        raise Damaged(f"it is not a zip, or not a whole one ({error})") from None
    if {member.flag_bits & ENCRYPTED for member in members if member.file_size} == {ENCRYPTED}:
        raise Damaged(LOCKED)
    unflagged = [member.orig_filename.encode("cp437") for member in members if not member.flag_bits & UTF8_NAME]
    decoded = iter(stored_names(unflagged))
    names = [member.orig_filename if member.flag_bits & UTF8_NAME else next(decoded) for member in members]
    files = [
        File(member.file_size, (member.file_size, member.CRC), partial(_read, path, stamp, member), path)
        for member in members
    ]
    return from_members(path, zip(names, files, strict=True))


@kept_open
def _opened(path: Path | str, _stamp: tuple[int, ...]) -> zipfile.ZipFile:
    """It closes itself once it has left the cache and none of its members is open."""
    return zipfile.ZipFile(path)


def _read(path: Path | str, stamp: tuple[int, ...], member: zipfile.ZipInfo, size: int) -> bytes:
    try:
        with _opened(path, stamp).open(member) as file:
            if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                return file.read(size)
            # zipfile expands all the bzip2 or LZMA that it takes in, whatever size the member claims to have.
            file.MIN_READ_SIZE = READ_STEP  # type: ignore[attr-defined]
            shutil.copyfileobj(file, content := io.BytesIO(), READ_STEP)
            return content.getvalue()
    except FAULTS as error:
        raise Damaged(f"it cannot be read ({error})") from None
