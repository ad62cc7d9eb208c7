"""A book's cast: each character's English name and look. See docs/cast.md."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from manga109story.errors import Manga109StoryError
from manga109story.language.romanising import english_name
from manga109story.schema import Character, Page, is_named
from manga109story.storage import files, locks
from manga109story.workspace import cast_file, contents, history
from manga109story.workspace.cast_file import Member, Source
from manga109story.workspace.folder import Book, Workspace

FOLDER = "cast"
UNREADABLE_NAME = "Character"
LONGEST_NAME, LONGEST_LOOK = 60, 240  # Characters from a model or a pack. Each page's request repeats them.
_THREADS = threading.RLock()

Who = tuple[str, str]
"""A character's id and name in the source."""
Cast = list[Member]


class Offer(NamedTuple):
    """A name and look that a command has for a character."""

    writer: Source
    english: str
    look: str


def path(workspace: Workspace, book: Book) -> Path:
    return workspace.root / FOLDER / f"{files.slug(book.title)}.yaml"


def inputs(workspace: Workspace, book: Book) -> list[Path]:
    return [path(workspace, book)]


def characters(pages: Iterable[Page]) -> list[Who]:
    """The named characters who are drawn, in order of appearance, and then those who only speak."""
    drawn: dict[Who, None] = {}
    speakers: dict[str, None] = {}
    for page in pages:
        drawn |= {(each.id, each.name): None for panel in page.panels for each in panel.characters or []}
        speakers |= {name: None for text in page.texts for name in text.speakers or []}
    names = {name for _, name in drawn}
    return [who for who in (*drawn, *(("", name) for name in speakers if name not in names)) if is_named(who[1])]


def people_in(workspace: Workspace, book: Book, records: Iterable[Page] | None = None) -> list[Who]:
    """A book's `characters` as built, and then those whom a person added in `review`."""
    records, stored = list(workspace.records(book) if records is None else records), history.stored(workspace, book)
    built = characters(records)
    corrected = (contents.corrected(each, each, history.history(each, stored)) for each in records if each.id in stored)
    people = list(dict.fromkeys([*built, *characters(corrected)]))
    drawn = {name: (id, name) for id, name in people if id}  # One who only spoke may have been drawn since.
    return list(dict.fromkeys(who if who[0] else drawn.get(who[1], who) for who in people))


def of(workspace: Workspace, book: Book, pages: Iterable[Page] | None = None) -> Cast:
    """Every named character of a book. One that the file lacks has the dictionary's name.

    `pages` are all of the book's records, for a caller who has read them already.
    """
    people = people_in(workspace, book, pages)
    file = path(workspace, book)
    entries, places = _completed(cast_file.read(file)[0], people)
    served = _served(file, entries)
    return [replace(served[places[who]], id=who[0], name=who[1]) for who in people]


def read(file: Path) -> Cast:
    """The entries of a cast file, each with an ASCII name of its own."""
    return _served(file, cast_file.read(file)[0])


def listed_in(file: Path) -> set[Who]:
    return {(each.id, each.name) for each in cast_file.read(file)[0]}


def english_names(cast: Cast) -> dict[str, str]:
    """By the source's name, which is how a text's `speakers` are given. Of two with one name, the first has it."""
    return {member.name: member.english for member in reversed(cast)}


def renamed(text: str, changes: Mapping[str, str]) -> str:
    """A text with other English names. The longest comes first, so that "Jin's Mother" is not taken for "Jin"."""
    choices = "|".join(map(re.escape, sorted(changes, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{choices})(?!\w)", lambda name: changes[name[0]], text) if changes else text


def overlay(workspace: Workspace, book: Book) -> Callable[[Page], Page]:
    """Gives a page's characters their `english` and `look`."""
    listed = _by_who(reversed(read(path(workspace, book))))
    whole = cache(lambda: _by_who(of(workspace, book)))  # It reads the records again, so only when it must.

    def named(character: Character) -> Character:
        if not is_named(character.name):
            return character
        who = character.id, character.name
        member = listed.get(who) or whole()[who]
        return character.model_copy(update={"english": member.english, "look": member.look or None})

    def with_cast(page: Page) -> Page:
        if not any(panel.characters for panel in page.panels):
            return page
        panels = [
            panel.model_copy(update={"characters": list(map(named, panel.characters))}) if panel.characters else panel
            for panel in page.panels
        ]
        return page.model_copy(update={"panels": panels})

    return with_cast


@contextmanager
def locked(workspace: Workspace) -> Iterator[None]:
    """Hold the right to change cast files, which takes a moment. Re-entrant."""
    with _THREADS, locks.held(workspace.root / "cast.lock", "Waiting for a command that writes the cast", wait=True):
        yield


def update(
    workspace: Workspace, book: Book, people: list[Who], offers: Mapping[Who, Offer] | None = None
) -> list[Member]:
    """Make a book's file list `people`, who are all its `characters`, and take the offered names and looks.

    An offer replaces only what is empty or the dictionary's. Returns the entries that are none of these people.
    """
    file = path(workspace, book)
    with locked(workspace):
        stored, last_comments = cast_file.read(file)
        entries, places = _completed(stored, people)
        for who, place in places.items():
            entries[place] = replace(entries[place], id=who[0], name=who[1])
        for who, offer in (offers or {}).items():
            entry = entries[places[who]]
            if entry.writer in ("dictionary", "person"):
                entries[places[who]] = entry.given(*offer)
            elif entry.lacks_look and offer.look:
                entries[places[who]] = entry.given(offer.writer, entry.english, offer.look)
        used = set(places.values())
        unused = [entry for place, entry in enumerate(entries) if place not in used and entry.is_worth_keeping]
        entries = [entry for place, entry in enumerate(entries) if place in used or entry.is_worth_keeping]
        # Among equal names, those that were there before keep theirs.
        before = {(entry.id, entry.english) for entry in stored}
        new = {place for place, entry in enumerate(entries) if (entry.id, entry.english) not in before}
        served = _served(file, entries, last=new)
        entries = [entry if entry.english_by == "person" else each for entry, each in zip(entries, served, strict=True)]
        if entries != stored:
            cast_file.write(file, entries, last_comments)
    return unused


def correct(workspace: Workspace, book: Book, who: Who, **typed: str) -> None:
    """Give a character the `english` or `look` that a person typed, as if in the file."""
    file, people = path(workspace, book), people_in(workspace, book)
    with locked(workspace):
        update(workspace, book, people)
        entries, last_comments = cast_file.read(file)
        place = _completed(entries, people)[1][who]
        entry = entries[place]
        entries[place] = replace(entry, english=typed.get("english", entry.english), look=typed.get("look", entry.look))
        _served(file, entries)  # Refuses a name that a person gave to another character.
        cast_file.write(file, entries, last_comments)


def _by_who(members: Iterable[Member]) -> dict[Who, Member]:
    return {(member.id, member.name): member for member in members}


def _completed(stored: list[Member], people: list[Who]) -> tuple[list[Member], dict[Who, int]]:
    """The entries with one added for each character who has none, and the place of each character's."""
    entries, places = list(stored), dict[Who, int]()

    def pair(key: Callable[[str, str], object], eligible: Callable[[Member], bool] = lambda _: True) -> None:
        used, free = set(places.values()), dict[object, list[int]]()
        for place, entry in enumerate(stored):
            if place not in used and eligible(entry):
                free.setdefault(key(entry.id, entry.name), []).append(place)
        for who in people:
            if who not in places and (found := free.get(key(*who))):
                places[who] = found.pop(0)

    pair(lambda id, name: (id, name))
    # Another release may change an id or correct a name. Ids alone do not show that the file is this book's.
    pair(lambda _, name: "".join(files.tidy(name).split()))
    is_own = bool(places)
    pair(lambda id, _: id, lambda entry: (is_own and entry.is_worth_keeping) or not entry.name.strip("? "))
    for who in people:
        if who not in places:
            places[who] = len(entries)
            entries.append(Member(id=who[0], name=who[1]))
    return entries, places


def _served(file: Path, entries: list[Member], last: Iterable[int] = ()) -> list[Member]:
    """The entries with ASCII names that differ. A person's name comes first, and a later equal one gets a number."""
    served, taken, late = list(entries), dict[str, Member](), set(last)
    seen: set[Who] = set()
    for place in sorted(range(len(entries)), key=lambda at: (entries[at].english_by != "person", at in late)):
        entry = entries[place]
        if (entry.id, entry.name) in seen:
            raise Manga109StoryError(f"{file} lists {entry.name or entry.id} twice. Keep one entry.")
        seen.add((entry.id, entry.name))
        wanted = english_name(entry.english or entry.name)
        if not _letters(wanted):
            wanted = UNREADABLE_NAME
        if entry.english_by == "person" and (other := taken.get(_letters(wanted))):
            raise Manga109StoryError(f"{file} calls both {other.name} and {entry.name} {wanted!r}. Change one name.")
        numbered = (f"{wanted} {number}" if number > 1 else wanted for number in count(1))
        english = next(each for each in numbered if _letters(each) not in taken)
        taken[_letters(english)] = entry
        if english != entry.english:
            served[place] = entry.renamed(english)
    return served


def _letters(english: str) -> str:
    """Text encoders get captions in lower case, so names must differ by more than that."""
    return re.sub("[^a-z0-9]", "", english.lower())
