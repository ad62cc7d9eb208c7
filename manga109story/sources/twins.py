"""Reading a book once where it is kept in two forms, such as an archive and the folder that mokuro unzips from it."""

from collections import Counter
from contextlib import suppress

from manga109story.errors import Damaged
from manga109story.sources.containers import list_container
from manga109story.sources.scan import Found
from manga109story.sources.tree import CONTAINERS, ZIPS, Tree, split_suffix
from manga109story.storage.files import slug
from manga109story.storage.images import is_image

RENAME = "If it is another book, rename it."
SAME_LENGTH = 0.1  # Two forms of one book may differ by this share of their pages, such as by a cover.


def without_twins(tree: Tree) -> tuple[Tree, list[str]]:
    """A folder's files with one form of each book, and notes on the forms that were left out."""
    forms: dict[str, list[str]] = {}
    for name in sorted((name for name in tree if split_suffix(name)[1] in CONTAINERS), key=_preference):
        forms.setdefault(split_suffix(name)[0], []).append(name)
    unpacked = _pictures_below(tree, forms)
    left_out, notes = set(), []
    for stem, names in forms.items():
        read = f"{stem}/" if stem in unpacked else names[0]
        for name in names:
            if name != read and not name.lower().endswith(ZIPS):
                left_out.add(name)
                notes.append(f"{name} was not read, since {read} has the same name. {RENAME}")
            elif stem in unpacked:
                left_out |= _redundant(name, tree, unpacked[stem])
    return {name: file for name, file in tree.items() if name not in left_out}, notes


def one_for_each_title(found: Found) -> None:
    """Leave out each book that may be a copy, if another has its title."""
    taken = {slug(book.title).lower() for book in found.books if not book.may_be_copy}
    kept = []
    for book in found.books:
        if book.may_be_copy and slug(book.title).lower() in taken:
            found.notes.append(f"A second book titled {book.title!r} was not read. {RENAME}")
        else:
            kept.append(book)
            taken.add(slug(book.title).lower())
    found.books = kept


def repeats_pages_beside(name: str, pages: int, tree: Tree) -> bool:
    """Whether a file has about as many pages as there are images beside it. Shops often ship a book in both forms."""
    folder = name.rpartition("/")[0]
    beside = sum(is_image(other) for other in tree if other.rpartition("/")[0] == folder)
    return beside > 1 and abs(pages - beside) <= SAME_LENGTH * beside


def _preference(name: str) -> int:
    return CONTAINERS.index(split_suffix(name)[1])


def _pictures_below(tree: Tree, folders: dict[str, list[str]]) -> dict[str, Tree]:
    below: dict[str, Tree] = {}
    for name in filter(is_image, tree if folders else ()):
        folder = name
        while folder := folder.rpartition("/")[0]:
            if folder in folders:
                below.setdefault(folder, {})[name] = tree[name]
    return below


def _redundant(archive: str, tree: Tree, unpacked: Tree) -> set[str]:
    """The zip, or its folder's files: whichever adds no picture to the other. Unzipping changes names, but no size."""
    with suppress(Damaged):
        packed = Counter(file.size for name, file in list_container(tree[archive].path).items() if is_image(name))
        loose = Counter(file.size for file in unpacked.values())
        if loose <= packed:
            inside = (name for name in tree if name.startswith(f"{split_suffix(archive)[0]}/"))
            return {name for name in inside if not name.lower().endswith(CONTAINERS)}  # Those are books of their own.
        if packed <= loose:
            return {archive}
    return set()
