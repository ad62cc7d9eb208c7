"""A book's cast on its way into a pack, and out of one."""

from collections.abc import Iterable, Sequence

from manga109story.language.romanising import english_name
from manga109story.schema import Page
from manga109story.sharing.matching import WHOLE_BOOK, Dialogue, Line
from manga109story.sharing.pack_format import PackedCharacter
from manga109story.sharing.references import MismatchError, Parts, refer, restore
from manga109story.sharing.withholding import without_unknown_quotations
from manga109story.workspace import cast
from manga109story.workspace.cast import Cast, Offer, Who
from manga109story.workspace.folder import Book, Workspace


def packed(members: Cast, rows: Sequence[Page], lines: Iterable[Line]) -> dict[str, list[PackedCharacter]]:
    """The characters of these rows, by the first that has each. A look is compared with all the book's `lines`."""
    if not (rows and members):
        return {}
    first = {who: row.id for row in reversed(rows) for who in cast.characters([row])}
    dialogue = Dialogue(lines, WHOLE_BOOK, (each.name for each in members))

    def parts(text: str) -> Parts:
        return refer(text, dialogue.matches(text), None)

    found: dict[str, list[PackedCharacter]] = {}
    for member in members:
        if page := first.get((member.id, member.name)) or first.get(("", member.name)):
            character = PackedCharacter(
                id=member.id,
                name=member.name,
                english=parts(member.english),
                look=parts(without_unknown_quotations(member.look, [dialogue])),
                from_dictionary=member.english_by == "dictionary" and not member.look,
            )
            found.setdefault(page, []).append(character)
    return found


def _offer(character: PackedCharacter, lines: Sequence[Line]) -> Offer:
    """A name or look that quotes a line which this build lacks is left out."""

    def text(parts: Parts) -> str:
        try:
            return " ".join(restore(parts, lambda _: lines, None).split())
        except MismatchError:
            return ""

    english = english_name(text(character.english)[: cast.LONGEST_NAME]) or english_name(character.name)
    look = text(character.look)[: cast.LONGEST_LOOK]
    return Offer("dictionary" if character.from_dictionary else "pack", english, look)


def store(
    space: Workspace, book: Book, people: list[Who], characters: Sequence[PackedCharacter], lines: Sequence[Line]
) -> None:
    """Offer a pack's characters to the cast of a book with these `people` and `lines`."""
    # Another release may give a character another id.
    by_name, exact = {each.name: each for each in characters}, {(each.id, each.name): each for each in characters}
    offers = {who: _offer(each, lines) for who in people if (each := exact.get(who) or by_name.get(who[1]))}
    cast.update(space, book, people, offers)
