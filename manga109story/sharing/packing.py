"""Turning a caption set into the lines of a pack."""

from collections.abc import Callable, Iterator

from manga109story.captioning.prompt import built_in
from manga109story.captioning.settings import NUMBERED, PAPER, Settings
from manga109story.cli.progress import progress
from manga109story.comparing.checks import cast_of
from manga109story.schema import Page
from manga109story.sharing import pack_format
from manga109story.sharing.matching import OTHER_PAGES, OWN_PAGE, Dialogue, Line, Match
from manga109story.sharing.pack_format import Header, PackedPage, map_strings
from manga109story.sharing.references import Parts, refer
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.caption_sets import Caption, CaptionSet
from manga109story.workspace.folder import Book, Workspace

BY_HAND = "a person"  # The captioner of a page that no model captioned, and that was written in `review`.


def lines_of(record: Page) -> list[Line]:
    """A page's dialogue. Pass the page as it was built: the other person's build has none of our corrections."""
    return [Line(record.id, record.fingerprint, text.text) for text in record.texts]


def packed(space: Workspace, chosen: CaptionSet) -> tuple[Header, list[bytes]]:
    """A pack's header, and a line for each page that the set covers."""
    books = space.books()
    strings: list[str] = []
    emptied = map_strings(chosen.settings, _collector(strings))
    # A prompt may quote any book. The toolkit's own words are no quotation, whatever a character says.
    ours = [*map(built_in, (NUMBERED, PAPER, "panel")), *Settings().model_dump().values()]
    quoted: dict[str, list[Match]] = {text: [] for text in strings if text not in ours}
    pages: list[bytes] = []
    with progress("Packing", sum(book.pages for book in books)) as advance:
        for book in books:
            records = space.records(book)
            lines = {record.id: lines_of(record) for record in records}
            dialogue = Dialogue((line for each in lines.values() for line in each), OTHER_PAGES, cast_of(records))
            for text, matches in quoted.items():
                matches += dialogue.matches(text)
            for caption in _captions(space, book, chosen.name):
                pages.append(pack_format.to_line(_page(caption, lines[caption.page], dialogue)))
            advance(book.pages)
    header = Header(
        kind="manga109story-pack",
        format=pack_format.FORMAT,
        name=chosen.name,
        model=chosen.model,
        pages=len(pages),
        settings=emptied,
        strings=[refer(text, sorted(quoted.get(text, []), key=lambda match: -match.size), None) for text in strings],
    )
    return header, pages


def _collector(strings: list[str]) -> Callable[[str], str]:
    def collect(text: str) -> str:
        strings.append(text)
        return ""

    return collect


def _captions(space: Workspace, book: Book, name: str) -> Iterator[Caption]:
    """The captions of a book's rows, with the edits that a person made to them."""
    stored = caption_sets.stored(space, name, book.title)
    for row in rows.rows(space, book, name):
        written = caption_sets.current(row, stored)
        # The model's captions of panels that a person removed stay, since the other build still has those panels.
        panels = (written.panels if written else {}) | {each.id: each.caption for each in row.panels if each.caption}
        fields = {"page": row.id, "fingerprint": row.fingerprint, "view": caption_sets.view(row), "captioner": BY_HAND}
        yield Caption(**(written.model_dump() if written else fields) | {"panels": panels, "story": row.story or ""})


def _page(caption: Caption, lines: list[Line], book: Dialogue) -> PackedPage:
    own = Dialogue(lines, OWN_PAGE)

    def parts(text: str) -> Parts:
        return refer(text, [*own.matches(text), *book.matches(text)], caption.fingerprint, also=lines)

    return PackedPage(
        **caption.model_dump(include=pack_format.CARRIED),
        source=pack_format.source(caption.fingerprint),
        panels={panel: parts(text) for panel, text in caption.panels.items()},
        story=parts(caption.story),
    )
