"""Asking a model for one character's English name and look: who lacks them, the question, and its answer."""

import json
import math
import re
from dataclasses import dataclass, replace

from pydantic import BaseModel

from manga109story.casting import sheet
from manga109story.casting.mending import mended
from manga109story.language.romanising import english_name, is_foreign
from manga109story.llm.chat import Question
from manga109story.llm.json_reply import excerpt, read_json
from manga109story.schema import is_named
from manga109story.workspace import cast, rows
from manga109story.workspace.cast import LONGEST_LOOK, LONGEST_NAME, Cast, Offer, Who
from manga109story.workspace.cast_file import Member
from manga109story.workspace.folder import Book, Workspace

MAX_TOKENS, LIKELY_TOKENS = 300, 45
# It has no example, since small models copy one into their answer.
PROMPT = """\
The picture shows one character of a comic several times, cut from different panels. Parts of other people may show.
The character's name, as a JSON string: {name}
A dictionary reads it as {reading}, which may be wrong.

Answer with a JSON object of two strings.
"english": the name in ASCII letters, as an English edition would print it. Spell a foreign name as its own language \
does. Romanise a Japanese name, in the order given. Translate a role or a title. Do not invent a name.
"look": up to 20 English words by which to tell this character from others: apparent age and gender or kind of \
creature, hair, usual clothes, and anything striking. Leave out the name, pose, mood, background and lettering. \
Name no colour that the picture does not show."""
SCHEMA = {
    "type": "object",
    "properties": {"english": {"type": "string"}, "look": {"type": "string"}},
    "required": ["english", "look"],
    "additionalProperties": False,
}


class Reply(BaseModel):
    english: str
    look: str


@dataclass(frozen=True)
class Subject:
    """A character to ask about."""

    book: Book
    member: Member
    crops: list[sheet.Crop]
    cast: Cast

    @property
    def who(self) -> Who:
        return self.member.id, self.member.name

    @property
    def pages(self) -> set[str]:
        """The ids of the pages that its sheet draws on."""
        return {crop.page for crop in self.crops}


def lacking(workspace: Workspace, book: Book) -> list[Subject]:
    """The characters on included pages who have no look, and whom no model has described."""
    members = cast.of(workspace, book)
    wanted = [each for each in members if each.lacks_look]
    crops = sheet.clearest(rows.pages(workspace, book)) if wanted else {}
    return [Subject(book, each, crops[each.id, each.name], members) for each in wanted if (each.id, each.name) in crops]


def question(subject: Subject) -> Question:
    """Without its picture, which is enough to price it."""
    name, reading = subject.member.name, english_name(subject.member.name)
    return Question(
        PROMPT.format(name=json.dumps(name, ensure_ascii=False), reading=json.dumps(reading)),
        MAX_TOKENS,
        schema=SCHEMA,
        pixels=math.prod(sheet.size(subject.crops)),
        likely_tokens=LIKELY_TOKENS,
        reminder='Answer with only the JSON object, with a short "english" and a short "look".',
    )


def with_sheet(workspace: Workspace, subject: Subject, asked: Question) -> Question:
    return replace(asked, jpeg=sheet.jpeg(workspace, subject.crops))


def read_reply(subject: Subject, text: str) -> Reply:
    """Raises ValueError, in words that suit a user or the model. For an unusable name, the dictionary's stays."""
    reply = read_json(text, Reply)
    look = mended(reply.look, subject.cast)
    if len(look) > LONGEST_LOOK:
        look = re.sub(r"[,;.][^,;.]*$|\s\S*$", "", look[:LONGEST_LOOK], count=1)
    if not re.search("[A-Za-z]{3}", look) or (len(look.split()) > 3 and look.rstrip(".") in PROMPT):
        raise ValueError(f"the reply does not describe the character in English: {excerpt(reply.look)}")
    # Words in another script may be lettering from the sheet, which must not be romanised.
    english = "" if any(map(is_foreign, reply.english)) else english_name(reply.english[: 2 * LONGEST_NAME])
    is_name = re.search("[A-Za-z]", english) and len(english) <= LONGEST_NAME and is_named(english)
    if subject.member.name.isascii() or not is_name or english.lower() in ("unknown", "none", "n/a", "english", "name"):
        english = subject.member.english
    return Reply(english=english, look=look)


def store(workspace: Workspace, subject: Subject, reply: Reply) -> None:
    """Write an answer to the book's cast file at once. Any thread may call it."""
    people = [(each.id, each.name) for each in subject.cast]
    with cast.locked(workspace):
        book = _book_now(workspace, subject.book, set(people))
        cast.update(workspace, book, people, {subject.who: Offer("model", reply.english, reply.look)})


def _book_now(workspace: Workspace, book: Book, people: set[Who]) -> Book:
    """A build during the run may have renamed the book, and moved its cast."""
    books = workspace.books()
    if any(each.records == book.records for each in books):
        return book
    books = sorted(books, key=lambda each: each.title != book.title)
    return next((each for each in books if people <= cast.listed_in(cast.path(workspace, each))), book)
