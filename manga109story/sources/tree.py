"""A folder or a zip as one flat listing. Nothing is unpacked, and no listed name ever becomes a path to write."""

import io
import lzma
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from manga109story.errors import Damaged
from manga109story.storage.files import MEGABYTE, tidy
from manga109story.workspace.folder import MARKER

ARCHIVES = (".zip", ".cbz")
SYSTEM_FILES = {
    "__macosx",
    "thumbs.db",
    "desktop.ini",
    "@eadir",
    "$recycle.bin",
    "system volume information",
    "lost+found",
}
MAX_DEPTH = 32  # Of folders. Manga109 has three.
MAX_EXPANSION = 200  # JPEGs hardly shrink in a zip, bitmaps of line art to a thirtieth, and zeros to a thousandth.
SMALL_ARCHIVE = 1024 * MEGABYTE  # Any archive may expand to this.
READ_STEP = 64  # Bytes. This much bzip2 can expand to some 90 MB.
OPEN_ARCHIVES = 8  # A shelf can hold more archives than a process may open, and books are read one after another.
UTF8_NAME = 0x800  # The flag of a zip member whose name says that it is UTF-8.
ZIP_FAULTS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class File(NamedTuple):
    size: int
    stamp: tuple[int, ...]
    """Changes whenever the content does, and costs no read."""
    content: Callable[[int], bytes]
    """Reads the given number of bytes."""
    path: Path | str
    """Where it, or the archive that holds it, lies on disk."""

    def read(self, limit: int) -> bytes:
        if self.size > limit:
            raise Damaged(f"it is larger than the limit of {limit // MEGABYTE} MB")
        try:
            return self.content(self.size)
        except ZIP_FAULTS as error:
            raise Damaged(f"it cannot be read ({error})") from None


Tree = dict[str, File]


def list_folder(root: Path) -> Tree:
    """Every file below a folder. Links are followed, except back to a folder above, and workspaces are skipped."""
    tree: Tree = {}

    def walk(folder: Path, prefix: str, above: frozenset[Path]) -> None:
        if folder in above or (folder / MARKER).exists():
            return
        _check_depth(prefix)
        for entry in os.scandir(folder):
            if _is_system_file(entry.name):
                continue
            name = prefix + tidy(entry.name)
            if entry.is_dir():
                walk(Path(entry).resolve(), name + "/", above | {folder})
            elif entry.is_file() or entry.is_symlink():
                tree[name] = on_disk(entry.path)

    walk(root.resolve(), "", frozenset())
    return tree


def on_disk(path: Path | str) -> File:
    stat = os.stat(path, follow_symlinks=os.path.exists(path))  # noqa: PTH110, PTH116 (a Path for each file is slow)
    return File(stat.st_size, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns), partial(_read_file, path), path)


def list_archive(path: Path | str) -> Tree:
    """Every file in a zip. List and read them within `open_archives`."""
    try:
        members = _archive(path).infolist()
    except ZIP_FAULTS as error:
        raise Damaged(f"it is not a zip, or not a whole one ({error})") from None
    expanded = sum(member.file_size for member in members)
    if expanded > max(SMALL_ARCHIVE, MAX_EXPANSION * Path(path).stat().st_size):
        raise Damaged(f"it expands to {expanded // MEGABYTE:,} MB, past the limit of {MAX_EXPANSION} times its size")
    tree: Tree = {}
    for member in members:
        # The name's own bytes, read as in a folder: macOS writes UTF-8 without saying so.
        stored = member.orig_filename.encode("utf-8" if member.flag_bits & UTF8_NAME else "cp437")
        name = stored.decode(errors="surrogateescape").replace("\\", "/")
        parts = [part for part in PurePosixPath(name).parts if part != "/"]
        if parts and not name.endswith("/") and not any(map(_is_system_file, parts)):
            _check_depth(listed := "/".join(parts))
            stamp = (member.file_size, member.CRC)
            tree[tidy(listed)] = File(member.file_size, stamp, partial(_read_member, path, member), path)
    return tree


@contextmanager
def open_archives() -> Iterator[None]:
    """Archives stay open between reads, until this block ends."""
    try:
        yield
    finally:
        _archive.cache_clear()


@lru_cache(OPEN_ARCHIVES)
def _archive(path: Path | str) -> zipfile.ZipFile:
    """It closes itself once it has left the cache and none of its members is open."""
    return zipfile.ZipFile(path)


def _read_file(path: Path | str, size: int) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(size)


def _read_member(path: Path | str, member: zipfile.ZipInfo, size: int) -> bytes:
    with _archive(path).open(member) as file:
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return file.read(size)
        # zipfile expands all the bzip2 or LZMA that it takes in, whatever size the member claims to have.
        file.MIN_READ_SIZE = READ_STEP  # type: ignore[attr-defined]
        shutil.copyfileobj(file, content := io.BytesIO(), READ_STEP)
        return content.getvalue()


def _check_depth(name: str) -> None:
    if name.count("/") > MAX_DEPTH:
        raise Damaged(f"its folders are nested past the limit of {MAX_DEPTH}, in {tidy(name)[:80]}…")


def folders(tree: Tree) -> dict[str, Tree]:
    """The tree's top folders, each as a tree of its own."""
    found: dict[str, Tree] = {}
    for name, file in tree.items():
        top, slash, rest = name.partition("/")
        if slash:
            found.setdefault(top, {})[rest] = file
    return found


def split_suffix(name: str) -> tuple[str, str]:
    """A name without its extension, and the extension in lower case."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if dot and "/" not in suffix else (name, "")


def _is_system_file(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_FILES
