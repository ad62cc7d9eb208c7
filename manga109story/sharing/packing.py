"""Turning a caption set into the lines of a pack."""

from collections.abc import Callable, Iterator, Sequence

from manga109story.captioning.prompt import built_in
from manga109story.captioning.settings import NUMBERED, PAPER, Settings
from manga109story.cli.progress import progress
from manga109story.comparing.checks import cast_of
from manga109story.schema import Page
from manga109story.sharing import pack_format
from manga109story.sharing.matching import OTHER_PAGES, OWN_PAGE, Dialogue, Line, Match
from manga109story.sharing.pack_format import Header, PackedPage, map_strings
from manga109story.sharing.references import Parts, refer
from manga109story.sharing.withholding import knows_its_dialogue, without_unknown_quotations
from manga109story.workspace import caption_sets, pictures, rows
from manga109story.workspace.caption_sets import Caption, CaptionSet
from manga109story.workspace.folder import Book, Workspace

BY_HAND = "a person"  # The captioner of a page that no model captioned, and that was written in `review`.


def lines_of(record: Page) -> list[Line]:
    """A page's dialogue. Pass the page as it was built: the other person's build has none of our corrections."""
    return [Line(record.id, record.fingerprint, text.text) for text in record.texts]


def packed(space: Workspace, chosen: CaptionSet) -> tuple[Header, list[bytes], int]:
    """A pack's header, a line for each page that the set covers, and how many of those lost a quotation."""
    books = space.books()
    strings: list[str] = []
    emptied = map_strings(chosen.settings, _collector(strings))
    # A prompt may quote any book. The toolkit's own words are no quotation, whatever a character says.
    ours = [*map(built_in, (NUMBERED, PAPER, "panel")), *Settings().model_dump().values()]
    quoted: dict[str, list[Match]] = {text: [] for text in strings if text not in ours}
    pages: list[bytes] = []
    shortened = 0
    with progress("Packing", sum(book.pages for book in books)) as advance:
        for book in books:
            records = space.records(book)
            lines = {record.id: lines_of(record) for record in records}
            dialogue = Dialogue((line for each in lines.values() for line in each), OTHER_PAGES, cast_of(records))
            for text, matches in quoted.items():
                matches += dialogue.matches(text)
            unsure = {record.id for record in records if not knows_its_dialogue(record)}
            signs = pictures.read(space, book.records)
            for caption in _captions(space, book, chosen.name):
                dialogues = Dialogue(lines[caption.page], OWN_PAGE), dialogue
                shown = _withheld(caption, dialogues) if caption.page in unsure else caption
                shortened += shown != caption
                # Without OCR in it, the fingerprint is the same for all who have the picture.
                salt = signs[caption.page].bare if signs else caption.fingerprint
                pages.append(pack_format.to_line(_page(shown, salt, lines[caption.page], dialogues)))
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
    return header, pages, shortened


def _collector(strings: list[str]) -> Callable[[str], str]:
    def collect(text: str) -> str:
        strings.append(text)
        return ""

    return collect


def _captions(space: Workspace, book: Book, name: str) -> Iterator[Caption]:
    """The captions of a book's rows, with the edits that a person made to them."""
    stored = caption_sets.stored(space, name, book)
    for row in rows.rows(space, book, name):
        written = caption_sets.current(row, stored)
        # The model's captions of panels that a person removed stay, since the other build still has those panels.
        panels = (written.panels if written else {}) | {each.id: each.caption for each in row.panels if each.caption}
        fields = {"page": row.id, "fingerprint": row.fingerprint, "view": caption_sets.view(row), "captioner": BY_HAND}
        yield Caption(**(written.model_dump() if written else fields) | {"panels": panels, "story": row.story or ""})


def _withheld(caption: Caption, dialogues: Sequence[Dialogue]) -> Caption:
    panels = {panel: without_unknown_quotations(text, dialogues) for panel, text in caption.panels.items()}
    return caption.model_copy(update={"panels": panels, "story": without_unknown_quotations(caption.story, dialogues)})


def _page(caption: Caption, salt: str, lines: list[Line], dialogues: Sequence[Dialogue]) -> PackedPage:
    def parts(text: str) -> Parts:
        return refer(text, [match for dialogue in dialogues for match in dialogue.matches(text)], salt, also=lines)

    return PackedPage(
        **caption.model_dump(include=pack_format.CARRIED),
        source=pack_format.source(salt),
        panels={panel: parts(text) for panel, text in caption.panels.items()},
        story=parts(caption.story),
    )
