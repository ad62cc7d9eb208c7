"""A folder or an archive as one flat listing. No listed name ever becomes a path to write."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, ParamSpec, TypeVar

from manga109story.errors import Damaged
from manga109story.storage.files import MEGABYTE, tidy
from manga109story.storage.images import MAX_BYTES
from manga109story.workspace.folder import EXPORTED, is_workspace

ZIPS = (".zip", ".cbz")
# Of several with one name, the first here is read.
CONTAINERS = (*ZIPS, ".cbr", ".rar", ".cb7", ".7z", ".epub", ".pdf")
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
LOCKED = "it needs a password. Unpack it first"
MAX_PAGES = 10_000  # Of a PDF, an EPUB or a TIFF.
OPEN_FILES = 4  # Of each kind. An open one can hold a whole book, and books are started one after another.

Arguments = ParamSpec("Arguments")
Opened = TypeVar("Opened")
_caches: list[Any] = []


class File(NamedTuple):
    size: int
    stamp: tuple[int, ...]
    """Changes whenever the content does, and costs no read."""
    content: Callable[[int], bytes]
    """Reads the given number of bytes. It can be pickled."""
    path: Path | str
    """Where it, or the archive that holds it, lies on disk."""
    in_order: bool = False
    """Whether its archive must be unpacked as a whole, which only one process should do."""

    def read(self, limit: int) -> bytes:
        if self.size > limit:
            raise Damaged(f"it is larger than the limit of {limit // MEGABYTE} MB")
        try:
            return self.content(self.size)
        except OSError as error:
            raise Damaged(f"it cannot be read ({error})") from None

    def portable(self) -> "File":
        """For another process, which reads it from the disk unless it would have to unpack the whole archive."""
        if not self.in_order:
            return self
        content: bytes | Damaged
        try:
            content = self.read(MAX_BYTES)
        except Damaged as cause:
            content = cause
        return self._replace(content=partial(_given, content), in_order=False)


Tree = dict[str, File]


def list_folder(root: Path) -> Tree:
    """Every file below a folder, but for workspaces and exports. Links are followed, except back to a folder above."""
    tree: Tree = {}

    def walk(folder: Path, prefix: str, above: frozenset[Path]) -> None:
        if folder in above or is_workspace(folder) or (prefix and (folder / EXPORTED).exists()):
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


def from_members(path: Path | str, members: Iterable[tuple[str, File]]) -> Tree:
    """The tree of an archive, from its files under their stored names."""
    tree: Tree = {}
    expanded, most = 0, max(SMALL_ARCHIVE, MAX_EXPANSION * Path(path).stat().st_size)
    for stored, file in members:
        if (expanded := expanded + file.size) > most:
            raise Damaged(f"it expands past the limit of {MAX_EXPANSION} times its size")
        name = stored.replace("\\", "/")
        parts = [part for part in PurePosixPath(name).parts if part != "/"]
        if parts and not name.endswith("/") and not any(map(_is_system_file, parts)):
            _check_depth(listed := "/".join(parts))
            tree[tidy(listed)] = file
    return tree


def stored_names(names: list[bytes]) -> list[str]:
    """An archive's names that state no encoding. macOS writes UTF-8, and Japanese Windows Shift JIS."""
    for encoding in ("utf-8", "cp932"):
        with suppress(UnicodeDecodeError):
            return [name.decode(encoding) for name in names]
    return [name.decode(errors="surrogateescape") for name in names]


def kept_open(opener: Callable[Arguments, Opened]) -> Callable[Arguments, Opened]:
    """Keep what a function opens until `open_archives` ends. Pass it the file's stamp, as a worker outlives a build."""
    _caches.append(lru_cache(OPEN_FILES)(opener))
    return _caches[-1]


@contextmanager
def open_archives() -> Iterator[None]:
    """List and read archives within this block. They stay open between reads."""
    try:
        yield
    finally:
        for cache in _caches:
            cache.cache_clear()


def _given(content: bytes | Damaged, _size: int) -> bytes:
    if isinstance(content, Damaged):
        raise content
    return content


def _read_file(path: Path | str, size: int) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(size)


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
