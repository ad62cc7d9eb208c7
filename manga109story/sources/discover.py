"""Finding the books in what the user names: folders, archives and `hf://` paths."""

from dataclasses import dataclass, field
from pathlib import Path

from manga109story.errors import Damaged, Manga109StoryError
from manga109story.sources import manga109, own, shelves
from manga109story.sources.scan import Found
from manga109story.sources.tree import ARCHIVES, File, Tree, folders, list_archive, list_folder, on_disk, split_suffix
from manga109story.storage import files, hub
from manga109story.storage.files import tidy
from manga109story.storage.images import is_image

UNREAD = (".pdf", ".cbr", ".rar", ".7z", ".cb7", ".epub", ".heic", ".jxl", ".psd", *ARCHIVES)
WHAT_TO_NAME = "Name Manga109's zip or folder, a folder of images, or a CBZ."
IF_A_PAGE = "If it is a page, move it into its book's folder."


def discover(source: Path | str, dialog: Path | str | None = None) -> Found:
    """List the books of one source."""
    finder, path = _Finder(_dialogs(dialog) if dialog else None), _local(source)
    name = path.name if path.is_dir() else path.stem
    ocr = path.with_name(f"{name}.mokuro")
    try:
        finder.add(tidy(name), _list(path), on_disk(ocr) if ocr.is_file() else None, is_archive=path.is_file())
    except Damaged as cause:
        raise Manga109StoryError(f"{source}: {cause}. Nothing was changed. {WHAT_TO_NAME}") from None
    if not finder.found.books:
        causes = [*finder.found.failures, *finder.found.notes][:5]
        raise Manga109StoryError("\n".join([f"{source} holds no book. {WHAT_TO_NAME}", *causes]))
    finder.found.books.sort(key=lambda book: book.title)
    return finder.found


def _local(source: Path | str) -> Path:
    if hub.is_hub(source):
        return hub.fetch(source, newest=".zip")
    path = files.named(source)
    if not path.exists():
        raise Manga109StoryError(f"{source} does not exist. Check the path.")
    return path.resolve() if path.name in ("", "..") else path.absolute()


def _list(path: Path) -> Tree:
    return list_folder(path) if path.is_dir() else list_archive(path)


def _dialogs(source: Path | str) -> dict[str, manga109.Named]:
    try:
        found = manga109.dialog_files(_list(_local(source)))
    except Damaged as cause:
        raise Manga109StoryError(f"--dialog {source}: {cause}. Name Manga109Dialog's folder or zip.") from None
    if not found:
        raise Manga109StoryError(f"--dialog {source} holds no <Title>.xml. Name Manga109Dialog's folder or zip.")
    return found


@dataclass
class _Finder:
    dialogs: dict[str, manga109.Named] | None
    found: Found = field(default_factory=Found)

    def add(self, title: str, tree: Tree, ocr: File | None, *, is_archive: bool) -> None:
        """Add a source or an archive: a release, one book, or a shelf of books."""
        is_shelf = not (is_archive or ocr or shelves.is_one_book(tree))
        tree = self._take_releases(title, tree)
        if is_archive:
            tree, thumbnails = shelves.without_zipped_folder(tree)
            self.found.notes += [f"{title}/{name} was taken for a thumbnail, and not read." for name in thumbnails]
        books = folders(tree) if is_shelf else {title: tree}
        for name, inside in books.items():
            if any(map(is_image, inside)):
                beside = tree.get(f"{name}.mokuro") if is_shelf else ocr
                self.found.books.append(own.own_book(name, inside, beside))
        for name in sorted(tree):
            stem, suffix = split_suffix(name)
            if suffix in ARCHIVES and not is_archive:
                self._add_archive(name, tree[name], tree.get(f"{stem}.mokuro"))
            elif suffix in UNREAD:
                self.found.notes.append(f"{title}/{name} was not read. Extract or convert it to images first.")
            elif is_shelf and "/" not in name and is_image(name):
                self.found.notes.append(f"{title}/{name} lies beside books, and was not read. {IF_A_PAGE}")

    def _add_archive(self, name: str, file: File, ocr: File | None) -> None:
        try:
            self.add(split_suffix(name)[0], list_archive(file.path), ocr, is_archive=True)
        except Damaged as cause:
            self.found.failures.append(f"{name}: {cause}. It was skipped.")

    def _take_releases(self, where: str, tree: Tree) -> Tree:
        """Add every Manga109 release in the tree, and return the rest."""
        if manga109.is_release(tree):
            manga109.add_release(self.found, where, tree, self.dialogs)
            return {}
        rest = {name: file for name, file in tree.items() if "/" not in name}
        for top, inside in folders(tree).items():
            rest |= {f"{top}/{name}": file for name, file in self._take_releases(f"{where}/{top}", inside).items()}
        return rest
