"""Telling one book from a shelf, which is a folder of books. A few stray pictures never change the answer."""

import re
from collections import Counter

from manga109story.sources import mokuro
from manga109story.sources.tree import CONTAINERS, ZIPS, Tree, folders, split_suffix
from manga109story.storage.images import is_image

CHAPTER = re.compile(
    r"(vol\D{0,5}\d+\W*)?(ch(ap(ter)?)?|ep(isode)?)[\s._#-]*\d|c\d+$|第?\s*(\d+|[〇一二三四五六七八九十百]+)\s*[話章]",
    re.IGNORECASE,
)
UNTITLED = re.compile(r"\d+|pages?|images?|img|scans?", re.IGNORECASE)  # A folder whose name is no book's title.
THUMBNAILS = ("thumbnail", "thumb", "folder", "poster")  # What comic readers and file browsers show for a folder.
COVER = "cover"
FEW = 8  # A shelf can hold so many stray pictures, and one more for each book.
SHORTEST_ARCHIVE = 2  # Pages. Archives are not opened to count them.


def is_one_book(tree: Tree) -> bool:
    """Whether pages lie directly in the folder, or its folders are chapters or lie beside their book's cover."""
    if has_pages(tree):
        return True
    tops = _pictures_in_folders(tree)
    has_cover = any(_stem(name) == COVER for name in _loose_pictures(tree))
    return bool(tops) and (
        2 * sum(bool(CHAPTER.match(top)) for top in tops) >= len(tops)
        or (has_cover and all(map(UNTITLED.fullmatch, tops)))
    )


def has_pages(tree: Tree) -> bool:
    """Whether the pictures directly in a folder are pages: alone there, many, or numbered and as many as in a book."""
    loose = _loose_pictures(tree)
    books = [*_pictures_in_folders(tree).values(), *(SHORTEST_ARCHIVE for _ in _named(tree, ZIPS))]
    if not books and _named(tree, CONTAINERS):  # A PDF among a book's pages makes no shelf.
        return any(_stem(name) != COVER for name in set(loose) - thumbnails(tree))
    if not loose or not books:
        return bool(loose)
    stems = [_stem(name) for name in set(loose) - thumbnails(tree)]
    numbered = sum(any(map(str.isdecimal, stem)) for stem in stems)
    return len(stems) > FEW + len(books) or numbered >= max(books)


def thumbnails(tree: Tree) -> set[str]:
    """The pictures directly in a folder that stand for it, or for the folder or archive of their name."""
    books = {name.lower() for name in _pictures_in_folders(tree)} | set(map(_stem, _named(tree, CONTAINERS)))
    return {name for name in _loose_pictures(tree) if _stem(name) in books or _stem(name) in THUMBNAILS}


def without_zipped_folder(title: str, tree: Tree) -> tuple[Tree, list[str]]:
    """An archive's files with the folder that was zipped taken off their names, and the pictures that are no pages."""
    left_out = []
    while len(tops := _pictures_in_folders(tree)) == 1 and not is_one_book(tree):
        (top,) = tops
        inside = folders(tree)[top]
        strays = thumbnails(tree) | (set(_loose_pictures(tree)) & inside.keys())
        left_out += sorted(strays)
        tree = {name: file for name, file in tree.items() if not name.startswith(f"{top}/") and name not in strays}
        if ocr := tree.pop(top + mokuro.SUFFIX, None):  # It is the whole book's now.
            tree[title.rpartition("/")[2] + mokuro.SUFFIX] = ocr
        tree |= inside
    return tree, left_out


def _loose_pictures(tree: Tree) -> list[str]:
    return [name for name in tree if "/" not in name and is_image(name)]


def _pictures_in_folders(tree: Tree) -> Counter[str]:
    return Counter(name.partition("/")[0] for name in tree if "/" in name and is_image(name))


def _named(tree: Tree, suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in tree if name.lower().endswith(suffixes)]


def _stem(name: str) -> str:
    return split_suffix(name)[0].lower()
