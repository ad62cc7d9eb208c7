"""What a ComicInfo.xml says of the images in and below its folder: their direction, and which are no story pages."""

from collections.abc import Callable
from dataclasses import replace

from manga109story.schema import Direction
from manga109story.sources.markup import Element, read_xml
from manga109story.sources.scan import Scan
from manga109story.sources.tree import File

NAME = "comicinfo.xml"
DIRECTIONS: dict[str, Direction] = {"yesandrighttoleft": "rtl", "no": "ltr"}  # "Yes" says nothing of the direction.
LEFT_OUT = {
    "frontcover": "cover",
    "innercover": "cover",
    "backcover": "cover",
    "advertisement": "advertisement",
    "advertisment": "advertisement",  # As the schema's first version spelt it.
    "editorial": "editorial or letters",
    "letters": "editorial or letters",
    "deleted": "marked as deleted",
}


def is_comic_info(name: str) -> bool:
    return name.rpartition("/")[2].lower() == NAME


def applied(name: str, file: File, scans: list[Scan], note: Callable[[str], None]) -> list[Scan]:
    """`scans` are all of the book's, in order."""
    root, folder = read_xml(file), name[: -len(NAME)]
    own = [scan for scan in scans if scan.file.startswith(folder)]
    direction = DIRECTIONS.get(_text(root, "Manga").lower())
    reasons = {
        int(index): LEFT_OUT[kind]
        for page in root.iterfind("{*}Pages/{*}Page")
        if (index := page.get("Image", "").strip()).isdecimal() and len(index) < 10
        for kind in page.get("Type", "").lower().replace(",", " ").split()
        if kind in LEFT_OUT
    }
    # Pages are known only by their place, so after a file was added or removed the types would hit others.
    deleted = sum(reason == LEFT_OUT["deleted"] for reason in reasons.values())
    counts = ("", "0", str(len(own)), str(len(own) - deleted))
    if reasons and (_text(root, "PageCount") not in counts or max(reasons) >= len(own)):
        note(f"its pages do not match the {len(own):,} images beside it, so their types were not used")
        reasons = {}
    changed = {
        scan.file: replace(scan, direction=direction or scan.direction, left_out=reasons.get(index, scan.left_out))
        for index, scan in enumerate(own)
    }
    return [changed.get(scan.file, scan) for scan in scans]


def _text(root: Element, tag: str) -> str:
    return (root.findtext(f"{{*}}{tag}") or "").strip()
