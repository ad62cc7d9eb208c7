"""A book of the user's own pages: the order of its images, and their dialogue."""

import re
from dataclasses import replace
from functools import partial

from natsort import natsorted, ns

from manga109story.errors import Damaged
from manga109story.schema import Origins
from manga109story.sources import comic_info, mokuro, tiff
from manga109story.sources.epub import Spine
from manga109story.sources.scan import Contents, Marks, Scan, SourceBook
from manga109story.sources.shelves import has_pages
from manga109story.sources.tree import CONTAINERS, File, Tree, split_suffix
from manga109story.storage.files import digest
from manga109story.storage.images import is_image

LICENCE = "own"
WITHOUT_TEXTS = Origins(panels="detected", texts=None)
DIGITS, POWERS = "〇一二三四五六七八九", {"十": 10, "百": 100}
KANJI_NUMBER = re.compile(f"[{DIGITS}{''.join(POWERS)}]+(?=[話章巻回部])")


def own_book(title: str, tree: Tree, ocr: File | None, spine: Spine | None = None) -> SourceBook:
    """`ocr` is the mokuro file beside the book. Others can lie inside it, beside a chapter or among the pages."""
    images = {name: tree[name] for name in (spine.images if spine else filter(is_image, tree))}
    infos = {name: file for name, file in tree.items() if comic_info.is_comic_info(name)}
    named = {name: split_suffix(name) for name in sorted(tree)}
    archives = {stem for stem, suffix in named.values() if suffix in CONTAINERS}  # Books of their own, with their OCR.
    ocrs = {
        f"{title}/{name}": tree[name]
        for name, (stem, suffix) in named.items()
        if suffix == mokuro.SUFFIX and stem not in archives
    }
    ocrs |= {title + mokuro.SUFFIX: ocr} if ocr else {}
    stamp = digest({name: file.stamp for name, file in (images | ocrs | infos).items()}, spine)
    return SourceBook(title, LICENCE, stamp, len(images), partial(_read, title, images, ocrs, infos, spine))


def _read(title: str, images: Tree, ocrs: Tree, infos: Tree, spine: Spine | None) -> Contents:
    contents = Contents()
    dialogue = _dialogue(title, images, ocrs, contents)
    scans = []
    for name in images if spine else natsorted(sorted(images), key=_sort_key, alg=ns.IGNORECASE):
        origins = Origins(panels="detected", texts="detected" if name in dialogue else None)
        scans.append(
            Scan(name, images[name], dialogue.get(name, Marks()), origins, spine.direction if spine else "rtl")
        )
    for name in sorted(infos, key=len):  # A chapter's own comes after its book's, and so counts.
        try:
            scans = comic_info.applied(name, infos[name], scans, partial(_note, contents, f"{title}/{name}"))
        except Damaged as cause:
            _note(contents, f"{title}/{name}", f"{cause}. It was not used")
    for scan in scans:
        first, *later = tiff.pages(scan.file, scan.image).items()
        contents.scans.append(replace(scan, image=first[1]))
        contents.scans += [
            replace(scan, file=name, image=file, marks=Marks(), origins=WITHOUT_TEXTS, left_out=None)
            for name, file in later
        ]
    return contents


def _note(contents: Contents, path: str, words: str) -> None:
    contents.notes.append(f"{path}: {words}.")


def _dialogue(title: str, images: Tree, ocrs: Tree, contents: Contents) -> dict[str, Marks]:
    dialogue: dict[str, Marks] = {}
    for path, ocr in ocrs.items():
        try:
            folder = _folder_of(path, title, images)
            found = mokuro.read_ocr(ocr, {name.removeprefix(folder) for name in images if name.startswith(folder)})
            dialogue |= {folder + name: marks for name, marks in found.items()}
        except Damaged as cause:
            contents.failures.append(f"{path}: {cause}. It was not used.")
    if dialogue and len(dialogue) < len(images):
        contents.notes.append(f"The OCR of {title} covers {len(dialogue)} of its {len(images)} images.")
    return dialogue


def _folder_of(ocr: str, title: str, images: Tree) -> str:
    """The folder of the images that an OCR file covers: the one with its name, or else the one that it lies in."""
    namesake = f"{split_suffix(ocr)[0]}/".removeprefix(f"{title}/")
    if any(name.startswith(namesake) for name in images):
        return namesake
    own = re.sub("[^/]*/$", "", namesake)
    beside = {name.removeprefix(own): file for name, file in images.items() if name.startswith(own)}
    if namesake == f"{title.rpartition('/')[2]}/" or has_pages(beside):
        return own
    raise Damaged("no folder of images beside it has its name")  # Every volume has a 001.jpg, so names prove nothing.


def _sort_key(name: str) -> list[str]:
    return KANJI_NUMBER.sub(lambda found: str(_number(found[0])), split_suffix(name)[0]).split("/")


def _number(kanji: str) -> int:
    """Both 二十三 and 二三 are 23."""
    total = pending = 0
    for sign in kanji:
        if sign in POWERS:
            total, pending = total + (pending or 1) * POWERS[sign], 0
        else:
            pending = 10 * pending + DIGITS.index(sign)
    return total + pending
