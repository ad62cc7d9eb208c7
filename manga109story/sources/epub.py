"""The images of an EPUB, in the order of its spine."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from manga109story.errors import Damaged
from manga109story.schema import Direction
from manga109story.sources.markup import Element, read_xml
from manga109story.sources.tree import MAX_PAGES, Tree
from manga109story.storage.files import tidy
from manga109story.storage.images import is_image

CONTAINER, ENCRYPTION = "META-INF/container.xml", "META-INF/encryption.xml"
IMAGE_LINKS = ("src", "{http://www.w3.org/1999/xlink}href", "xlink:href", "href")


class Spine(NamedTuple):
    images: list[str]
    direction: Direction


def read_spine(tree: Tree) -> Spine:
    if ENCRYPTION in tree:  # It may list only fonts.
        locked = (each.get("URI", "") for each in _xml(tree, ENCRYPTION).iter("{*}CipherReference"))
        if any(map(is_image, locked)):
            raise Damaged("its pages are locked by DRM")
    root_file = _xml(tree, CONTAINER).find(".//{*}rootfile")
    package_name = _resolved("", "" if root_file is None else root_file.get("full-path", ""))
    package = _xml(tree, package_name)
    items = {item.get("id"): _resolved(package_name, item.get("href", "")) for item in package.iter("{*}item")}
    pages = list(dict.fromkeys(items.get(each.get("idref"), "") for each in package.iter("{*}itemref")))
    if len(pages) > MAX_PAGES:
        raise Damaged(f"it is past the limit of {MAX_PAGES:,} pages")
    images = list(dict.fromkeys(image for page in pages for image in _images(tree, page)))
    if not images:
        raise Damaged("none of its pages shows an image")
    is_western = package.find(".//{*}spine[@page-progression-direction='ltr']") is not None
    return Spine(images, "ltr" if is_western else "rtl")


def _images(tree: Tree, page: str) -> Iterator[str]:
    """A page is an image, or an XHTML or SVG file that shows some."""
    if page in tree and is_image(page):
        yield page
        return
    for element in _xml(tree, page, recover=True).iter("{*}img", "{*}image"):
        name = _resolved(page, next(filter(None, map(element.get, IMAGE_LINKS)), ""))
        if is_image(name) and "://" not in element.get("src", ""):
            if name not in tree:
                raise Damaged(f"its {page} shows {name[:200]}, which is missing")
            yield name


def _xml(tree: Tree, name: str, *, recover: bool = False) -> Element:
    if name not in tree:
        raise Damaged(f"it is not a whole EPUB, since {name[:200] or 'a file that it lists'} is missing")
    try:
        return read_xml(tree[name], recover=recover)
    except Damaged as cause:
        raise Damaged(f"its {name} cannot be used, since {cause}") from None


def _resolved(origin: str, link: str) -> str:
    path = posixpath.join(posixpath.dirname(origin), unquote(link.partition("#")[0]))
    return tidy(posixpath.normpath(path).lstrip("/")) if link else ""
