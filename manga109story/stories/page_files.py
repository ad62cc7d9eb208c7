"""A generated page's files: its pictures, the JSON record beside them, and a CBZ or PDF of several pages."""

import glob
import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import count, takewhile
from pathlib import Path

from PIL import Image
from pydantic import ValidationError

from manga109story.errors import Manga109StoryError, UsageError, check_format, first_fault
from manga109story.schema import Versioned
from manga109story.storage import files, outputs
from manga109story.stories.page_record import FORMAT, PageRecord
from manga109story.stories.pictures import read_picture, save_png

BOOKS = (".cbz", ".pdf")
PDF_INCHES = 10  # A page's height, about that of a B5 magazine.


def checked_out(out: Path | str, *suffixes: str) -> Path:
    path = files.output(out)
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"--out {out} must name a {' or '.join(suffixes)} file.")
    return path


def first_page(out: Path) -> Path:
    """A CBZ or PDF keeps its pages in a folder beside it."""
    return out if out.suffix.lower() == ".png" else out.with_name(f"{out.stem}-{out.suffix[1:]}") / "page.png"


def sibling(page: Path, part: object) -> Path:
    """page.clean.png, page.panel1.png, or page.2.png for the second page."""
    return page.with_suffix(f".{part}.png")


def paths(page: Path, lettered: bool, panels: int) -> set[Path]:
    """All the files of a page, with this many separate panels."""
    parts = ["clean"] * lettered + [f"panel{index + 1}" for index in range(panels)]
    return {page, page.with_suffix(".json"), *(sibling(page, part) for part in parts)}


def namesakes(out: Path) -> set[Path]:
    """The files that are there under a name that some story would need."""
    first = first_page(out)
    name = re.compile(rf"{re.escape(first.stem)}(\.\d+)?(\.json|(\.clean|\.panel\d+)?\.png)")
    return {path for path in first.parent.glob("*") if name.fullmatch(path.name)}


def read_record(page: Path) -> PageRecord:
    path = page.with_suffix(".json")
    try:
        content = path.read_bytes()
        check_format(path, "page", Versioned.model_validate_json(content).format, FORMAT)
        return PageRecord.model_validate_json(content)
    except (OSError, ValidationError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else error.strerror
        raise Manga109StoryError(
            f"{path} is not the record of a generated page ({cause}). Name another file."
        ) from None


def read_page(page: Path) -> tuple[PageRecord, Image.Image, Image.Image]:
    """A page's record, its picture and its clean picture."""
    record, picture = read_record(page), read_picture(page)
    clean = read_picture(sibling(page, "clean")) if record.lettered else picture
    if picture.size != record.size or clean.size != record.size:
        raise Manga109StoryError(f"{page} or its clean page was resized, so its boxes no longer fit. Use the original.")
    return record, picture, clean


def names(paths: Iterable[Path]) -> list[str]:
    return sorted(files.as_text(path.name) for path in paths)


def claim(out: Path, planned: set[Path], story: str | None = None) -> set[Path]:
    """The files that were generated for `out` before. Raises if `out` or a planned path holds any other file.

    `story` is the first page of the story that `out` may be a later page of.
    """
    page, listed = first_page(out), []
    if files.has_content(page.with_suffix(".json")):
        record = read_record(page)
        if record.first not in (None, story, files.as_text(page.name)):
            raise Manga109StoryError(f"{page} would replace a page of {record.first}. Choose another --out.")
        listed = record.files
    beside = (path for path in page.parent.glob("*") if path.name.startswith(f"{page.stem}."))
    ours = {path for path in beside if files.as_text(path.name) in listed}
    for path in sorted(planned | {out}):
        outputs.claim(path, lambda found: found in ours or _was_bound(found), f"a file generated for --out {out}")
    return ours


def _digests_file(book: Path) -> Path:
    """The digest of each CBZ or PDF that was bound from a folder's pages."""
    return first_page(book).with_name(".bound")


def _was_bound(book: Path) -> bool:
    return _digests_file(book).exists() and files.sha256(book) in _digests_file(book).read_text(encoding="ascii")


def save_page(page: Path, record: PageRecord, picture: Image.Image, clean: Image.Image) -> None:
    """All are written before any is renamed, so a full disk leaves the earlier page whole.

    The record is renamed before a new picture, so that even after a kill each is listed in one. Otherwise it is last,
    so that a killed `redraw` takes the same seed again.
    """
    pictures = {page: picture} | ({sibling(page, "clean"): clean} if record.lettered else {})
    described = page.with_suffix(".json")
    order = [*pictures, described] if all(map(files.has_content, pictures)) else [described, *pictures]
    with ExitStack() as stack:
        partials = {path: stack.enter_context(files.atomic(path)) for path in reversed(order)}
        partials[described].write_bytes(record.model_dump_json(indent=2).encode())
        for path, each in pictures.items():
            save_png(partials[path], each)


def bind(book: Path, pages: Sequence[Path]) -> None:
    with files.atomic(book) as partial:
        if book.suffix.lower() == ".pdf":
            first, *rest = (Image.open(io.BytesIO(page.read_bytes())) for page in pages)  # No file stays open.
            dpi, title = first.height / PDF_INCHES, files.as_text(book.stem)
            first.save(partial, "PDF", save_all=True, append_images=rest, resolution=dpi, quality=95, title=title)
        else:
            with zipfile.ZipFile(partial, "w") as archive:
                for number, page in enumerate(pages, 1):
                    archive.writestr(zipfile.ZipInfo(f"{number:04}.png"), page.read_bytes())
        with _digests_file(book).open("a", encoding="ascii") as digests:
            print(files.sha256(partial), file=digests)


def bind_again(page: Path) -> Path | None:
    """Bind the CBZ or PDF that a page belongs to, if it is still as it was bound. Returns that file."""
    folder = page.absolute().parent
    stem, _, kind = folder.name.rpartition("-")
    books = (each for each in folder.parent.glob(f"{glob.escape(stem)}.*") if each.suffix.lower() in BOOKS)
    book = next((each for each in books if each.suffix[1:] == kind and each.is_file() and _was_bound(each)), None)
    if book is None or read_record(page).first != first_page(book).name:
        return None
    first = first_page(book)
    later = (sibling(first, number) for number in count(2))
    listed = read_record(first).files
    bind(book, [first, *takewhile(lambda each: each.name in listed, later)])
    return book
