"""The `book/pages/page` XML that Manga109 and Manga109Dialog share, read page by page if damaged, and other XML."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from lxml import etree

from manga109story.errors import Damaged
from manga109story.sources.tree import File
from manga109story.storage.files import MEGABYTE, decode

Element = etree._Element

MAX_XML = 32 * MEGABYTE  # A Manga109 book is under 1 MB.
MAX_SMALL_XML = 4 * MEGABYTE  # An EPUB of 10,000 pages lists them in 3 MB.
MAX_PAGES = 10_000  # It has about 100.
MAX_NODES = 1_000_000  # Tags and attributes, of which it has about 40,000. Each takes 200 bytes of memory.
# An editor that saves a file in another encoding leaves its declaration as it was, so that is dropped.
DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")
# Only a program writes any other encoding, such as EUC-JP, and the parser follows its declaration.
OTHER_ENCODING = re.compile(rb"""<\?xml\s[^>]*encoding=["'](?!utf|shift.jis|cp932|windows-(31j|1252))""", re.I)
COMMENT = re.compile(rb"<!--.*?(-->|\Z)", re.DOTALL)
CAST = re.compile(rb"<characters[\s>].*?(</characters>|\Z)", re.DOTALL)
PAGE = re.compile(rb"<page[\s>].*?(?=<page[\s>]|</pages>|\Z)", re.DOTALL)
INDEX = re.compile(rb"""<page\b[^<>]*?\sindex\s*=\s*["'](\d{1,9})["']""")


@dataclass(frozen=True)
class Broken:
    """A `<page>` that cannot be used."""

    index: int | None
    cause: str
    frames: int
    texts: int

    @classmethod
    def of(cls, index: int | None, cause: object, page: Element) -> "Broken":
        return cls(index, str(cause), len(page.findall("frame")), len(page.findall("text")))


@dataclass
class Markup:
    cast: list[Element] = field(default_factory=list)
    pages: dict[int, Element] = field(default_factory=dict)
    broken: list[Broken] = field(default_factory=list)
    fault: str | None = None
    """Why the file as a whole is not well-formed, when the cause is in no single page."""


def read_markup(file: File) -> Markup:
    content = _content(file, MAX_XML)
    pages = content.count(b"<page") - 1  # One of them is <pages>.
    if pages > MAX_PAGES or content.count(b"<") + content.count(b"=") > MAX_NODES:
        raise Damaged(f"it is past the limit of {MAX_PAGES:,} pages or {MAX_NODES:,} tags and attributes")
    try:
        root = _parse(content)
    except etree.XMLSyntaxError as error:
        return _read_by_page(content, error.msg)
    if root.getroottree().docinfo.internalDTD is not None:
        # Without the DOCTYPE, a page that uses an entity is ill-formed, and skipped.
        return _read_by_page(content, None)
    if root.find("pages") is None:
        raise Damaged("it has no <pages> under its root, so it is not in Manga109's format")
    markup = Markup(cast=root.findall("characters/character"))
    _index(markup, root.findall("pages/page"))
    return markup


def read_xml(file: File, *, recover: bool = False) -> Element:
    """A small XML file of any kind."""
    try:
        root = _parse(_content(file, MAX_SMALL_XML), recover=recover)
    except etree.XMLSyntaxError as error:
        raise Damaged(f"it is not well-formed XML ({error.msg})") from None
    if root is None:
        raise Damaged("it is not XML")
    return root


def attribute(element: Element, name: str) -> str:
    value = (element.get(name) or "").strip()
    if not value:
        raise Damaged(f"{label(element)} has no {name}")
    return value


def label(element: Element) -> str:
    return f"{element.tag} {element.get('id')}" if element.get("id") else f"a {element.tag}"


def _content(file: File, limit: int) -> bytes:
    content = file.read(limit)
    if not OTHER_ENCODING.match(content):
        with suppress(Damaged):  # Bytes that are not text cost only their page.
            content = DECLARATION.sub("", decode(content)).encode()
    return content


def _parse(content: bytes, *, recover: bool = False) -> Element:
    parser = etree.XMLParser(
        recover=recover, resolve_entities=False, no_network=True, load_dtd=False, remove_comments=True
    )
    return etree.fromstring(content, parser)


def _read_by_page(content: bytes, fault: str | None) -> Markup:
    """Parse each page on its own. libxml2's recovery is no use here: it drops text without saying where."""
    content = COMMENT.sub(b"", content)
    markup, pages = Markup(), []
    if cast := CAST.search(content):
        try:
            markup.cast = _parse(cast.group()).findall("character")
        except etree.XMLSyntaxError as error:
            raise Damaged(f"its <characters> are not well-formed XML ({fault or error.msg})") from None
    for piece in (match.group() for match in PAGE.finditer(content)):
        try:
            pages.append(_parse(piece))
        except etree.XMLSyntaxError as error:
            index = INDEX.match(piece)
            cause = f"it is not well-formed XML ({error.msg.partition(', line')[0]})"
            markup.broken.append(Broken(index and int(index[1]), cause, piece.count(b"<frame"), piece.count(b"<text")))
    if not pages:
        raise Damaged(f"it is not well-formed XML ({fault or 'no page can be read without its DOCTYPE'})")
    markup.fault = None if markup.broken else fault
    _index(markup, pages)
    return markup


def _index(markup: Markup, pages: list[Element]) -> None:
    by_index: dict[int, list[Element]] = {}
    for page in pages:
        try:
            by_index.setdefault(int(page.get("index", "")), []).append(page)
        except ValueError:
            markup.broken.append(Broken.of(None, f"its index is {page.get('index')!r}, not a number", page))
    for index, same in sorted(by_index.items()):
        if len(same) == 1:
            markup.pages[index] = same[0]
        else:
            markup.broken += [Broken.of(index, "another page has the same index", page) for page in same]
