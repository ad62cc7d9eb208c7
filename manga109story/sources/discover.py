"""Finding the books in what the user names: folders, archives and `hf://` paths."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from manga109story.errors import Damaged, Manga109StoryError
from manga109story.sources import epub, manga109, mokuro, own, shelves, twins
from manga109story.sources.containers import list_container
from manga109story.sources.scan import Found
from manga109story.sources.tree import CONTAINERS, ZIPS, File, Tree, folders, list_folder, split_suffix
from manga109story.storage import files, hub
from manga109story.storage.files import tidy
from manga109story.storage.images import is_image

UNREAD = (".heic", ".jxl", ".psd", *CONTAINERS)
WHAT_TO_NAME = "Name Manga109's zip or folder, a folder of images, a comic archive, a PDF or an EPUB."
IF_A_BOOK = "If it is another book, name it as a source."
IF_A_PAGE = "If it is a page, move it into its book's folder."


def discover(source: Path | str, dialog: Path | str | None = None) -> Found:
    """List the books of one source."""
    finder, path = _Finder(_dialogs(dialog) if dialog else None), _local(source)
    name = path.name if path.is_dir() else path.stem
    try:
        ocr = mokuro.beside(path.parent, name)
        if path.is_dir():
            finder.add_folder(tidy(name), list_folder(path), ocr)
        else:
            finder.add_container(tidy(name), path, ocr)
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
    return list_folder(path) if path.is_dir() else list_container(path)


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

    def add_folder(self, title: str, tree: Tree, ocr: File | None) -> None:
        """Add a release, one book or a shelf of books, and the archives and documents in it."""
        tree, notes = twins.without_twins(mokuro.with_joined_pages(tree))
        self.found.notes += [f"{title}/{note}" for note in notes]
        is_shelf = not (ocr or shelves.is_one_book(tree))
        tree = self._take_releases(title, tree)
        for name, inside in (folders(tree) if is_shelf else {title: tree}).items():
            self._add_book(name, inside, tree.get(name + mokuro.SUFFIX) if is_shelf else ocr)
        for name in sorted(tree):
            if split_suffix(name)[1] in CONTAINERS:
                self._add_found(title, name, tree, among_pages=not is_shelf or "/" in name)
            elif is_shelf and "/" not in name and is_image(name):
                self.found.notes.append(f"{title}/{name} lies beside books, and was not read. {IF_A_PAGE}")
            else:
                self._note_unread(title, name)

    def add_container(self, title: str, path: Path, ocr: File | None) -> None:
        """Add a release or one book."""
        tree = list_container(path)
        if path.suffix.lower() == ".epub":
            self.found.books.append(own.own_book(title, tree, ocr, epub.read_spine(tree)))
            return
        tree = self._take_releases(title, mokuro.with_joined_pages(tree))
        tree, thumbnails = shelves.without_zipped_folder(title, tree)
        self.found.notes += [f"{title}/{name} was taken for a thumbnail, and not read." for name in thumbnails]
        self._add_book(title, tree, ocr)
        for name in sorted(tree):
            self._note_unread(title, name)

    def _add_book(self, title: str, tree: Tree, ocr: File | None) -> None:
        if any(map(is_image, tree)):
            self.found.books.append(own.own_book(title, tree, ocr))

    def _add_found(self, where: str, name: str, tree: Tree, *, among_pages: bool) -> None:
        """A zip in a folder is meant as a book. A PDF or the like may be anything, so it never fails the build."""
        (stem, suffix), books = split_suffix(name), self.found.books
        before = len(books)
        try:
            self.add_container(stem, Path(tree[name].path), tree.get(stem + mokuro.SUFFIX))
        except Damaged as cause:
            if suffix in ZIPS:
                self.found.failures.append(f"{name}: {cause}. It was skipped.")
            else:
                self.found.notes.append(f"{where}/{name} was not read: {cause}.")
        pages = sum(book.images for book in books[before:])
        if among_pages and suffix not in ZIPS and twins.repeats_pages_beside(name, pages, tree):
            del books[before:]
            self.found.notes.append(
                f"{where}/{name} was not read, since it seems to repeat the pages beside it. {IF_A_BOOK}"
            )
        books[before:] = [replace(book, may_be_copy=suffix not in ZIPS) for book in books[before:]]

    def _note_unread(self, where: str, name: str) -> None:
        if name.lower().endswith(UNREAD):
            self.found.notes.append(f"{where}/{name} was not read. Extract or convert it to images first.")

    def _take_releases(self, where: str, tree: Tree) -> Tree:
        """Add every Manga109 release in the tree, and return the rest."""
        if manga109.is_release(tree):
            manga109.add_release(self.found, where, tree, self.dialogs)
            return {}
        rest = {name: file for name, file in tree.items() if "/" not in name}
        for top, inside in folders(tree).items():
            rest |= {f"{top}/{name}": file for name, file in self._take_releases(f"{where}/{top}", inside).items()}
        return rest
