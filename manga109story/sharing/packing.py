"""Turning a caption set into the lines of a pack."""

from collections.abc import Callable, Iterator, Sequence

from manga109story.captioning.prompt import built_in
from manga109story.captioning.settings import NUMBERED, PAPER, Settings
from manga109story.cli.progress import progress
from manga109story.comparing.checks import cast_of
from manga109story.schema import Page
from manga109story.sharing import pack_cast, pack_format
from manga109story.sharing.matching import OTHER_PAGES, OWN_PAGE, Dialogue, Line, Match, Strictness
from manga109story.sharing.pack_format import Header, PackedPage, map_strings, pack_values
from manga109story.sharing.references import GAP, TYPED, Parts, refer
from manga109story.sharing.withholding import knows_its_dialogue, without_unknown_speech, without_unknown_value
from manga109story.workspace import caption_sets, cast, extra_fields, history, pictures, rows
from manga109story.workspace.caption_sets import Caption, CaptionSet
from manga109story.workspace.cast import Cast
from manga109story.workspace.changes import Texts
from manga109story.workspace.folder import Book, Workspace

BY_HAND = "a person"  # The captioner of a page that no model captioned, and that was written in `review`.


def lines_of(record: Page) -> list[Line]:
    """A page's dialogue. Pass the page as it was built: the other person's build has none of our corrections."""
    return [Line(record.id, record.fingerprint, text.text) for text in record.texts]


def _typed_lines(space: Workspace, book: Book, built: dict[str, list[Line]]) -> dict[str, list[Line]]:
    """By page id, the dialogue that a person ever typed. It is the book's too, and a caption may still quote it."""
    found = {}
    for page, stored in history.stored(space, book).items():
        changes = (each.change for each in stored if isinstance(each.change, Texts))
        words = {line.text for change in changes for line in change.texts.values()}
        found[page] = [Line(TYPED, "", each) for each in words - {line.words for line in built.get(page, [])}]
    return found


def packed(space: Workspace, chosen: CaptionSet) -> tuple[Header, list[bytes], int]:
    """A pack's header, a line for each page that the set covers, and how many of those lost a quotation."""
    books = space.books()
    strings: list[str] = []
    emptied = map_strings(chosen.settings, _collector(strings))
    # A prompt may quote any book. The toolkit's own words are no quotation, whatever a character says.
    ours = [*map(built_in, (NUMBERED, PAPER, "panel")), *Settings().model_dump().values()]
    quoted: dict[str, list[Match]] = {text: [] for text in strings if text not in ours}
    choices = {choice for field in extra_fields.declared(chosen.settings) for choice in field.choices}
    pages: list[bytes] = []
    shortened = 0
    with progress("Packing", sum(book.pages for book in books)) as advance:
        for book in books:
            records = space.records(book)
            lines = {record.id: lines_of(record) for record in records}
            every_line = [line for each in lines.values() for line in each]
            covered, members = rows.rows(space, book, chosen.name), cast.of(space, book, records)
            typed = _typed_lines(space, book, lines)
            every_typed = [line for each in typed.values() for line in each]
            names = [name for each in members for name in (each.name, each.english)]
            of_book = [Dialogue(every_line, OTHER_PAGES, cast_of(records)), *_typed(every_typed, OTHER_PAGES, names)]
            for text, matches in quoted.items():
                matches += (match for dialogue in of_book for match in dialogue.matches(text))
            unsure = {record.id for record in records if not knows_its_dialogue(record)}
            signs = pictures.read(space, book.records)
            by_picture = pack_format.pictures_of(records, signs)
            characters = pack_cast.packed(members, covered, [*every_line, *every_typed])
            for caption in _captions(covered, caption_sets.stored(space, chosen.name, book), members):
                # Without OCR in it, the fingerprint is the same for all who have the picture.
                salt = signs[caption.page].bare if signs else caption.fingerprint
                others = [*of_book, *_typed(typed.get(caption.page, []), OWN_PAGE, names)]
                page, lost = _page(caption, salt, lines[caption.page], others, caption.page in unsure, choices)
                more: dict[str, object] = {"cast": characters.get(page.page, [])}
                if picture := by_picture.get(page.page):
                    more |= {"picture": pack_format.source(picture), "salt": pack_format.masked(salt, picture)}
                pages.append(pack_format.to_line(page.model_copy(update=more)))
                shortened += lost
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


def _typed(lines: list[Line], strictness: Strictness, names: list[str]) -> list[Dialogue]:
    return [Dialogue(lines, strictness, names)] if lines else []


def _collector(strings: list[str]) -> Callable[[str], str]:
    def collect(text: str) -> str:
        strings.append(text)
        return ""

    return collect


def _captions(covered: list[Page], stored: dict[str, list[Caption]], members: Cast) -> Iterator[Caption]:
    """The captions of a book's rows, with the edits that a person made to them and to the cast."""
    english = cast.english_names(members)
    for row in covered:
        written = caption_sets.current(row, stored)
        # The model's captions of panels that a person removed stay, since the other build still has those panels.
        panels = (written.panels if written else {}) | {each.id: each.caption for each in row.panels if each.caption}
        base = written or Caption(
            page=row.id,
            fingerprint=row.fingerprint,
            view=caption_sets.view(row),
            captioner=BY_HAND,
            panels={},
            story="",
        )
        names = {name: english.get(name, used) for name, used in base.names.items()}
        yield base.model_copy(update={"panels": panels, "story": row.story or "", "names": names, "flags": row.flags})


def _page(
    caption: Caption, salt: str, lines: list[Line], others: list[Dialogue], unsure: bool, choices: set[str]
) -> tuple[PackedPage, bool]:
    """A page's line, and whether it lost a quotation. Translations and a mended reply's own words are never packed."""
    dialogues, lost = (Dialogue(lines, OWN_PAGE), *others), []

    def parts(text: str, withhold: Callable[[str, Sequence[Dialogue]], str] = without_unknown_speech) -> Parts:
        shown = withhold(text, dialogues) if unsure else text
        found = refer(shown, [match for dialogue in dialogues for match in dialogue.matches(shown)], salt, also=lines)
        lost.append(shown != text or (GAP in found and GAP not in text))
        return found

    def value(text: str) -> Parts:
        return parts(text, (lambda text, _: text) if text in choices else without_unknown_value)

    page = PackedPage(
        **caption.model_dump(include=pack_format.CARRIED),
        source=pack_format.source(salt),
        panels={panel: parts(text) for panel, text in caption.panels.items()},
        story=parts(caption.story),
        panel_fields={panel: pack_values(values, value) for panel, values in caption.panel_fields.items()},
        page_fields=pack_values(caption.page_fields, value),
        names={name: parts(english) for name, english in caption.names.items()},
    )
    return page, any(lost)
