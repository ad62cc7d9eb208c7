"""A story's cast: those of the user's and the model's who appear in it, and who plays the others."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from manga109story.stories.cast import MOST_MEMBERS, Member, folded
from manga109story.stories.generator import Figure
from manga109story.stories.names import Names, discover, is_name, pattern_of, roles, short_for
from manga109story.stories.presence import OTHER_SPEAKER, Presence, Reader, narration
from manga109story.stories.splitting import Scene

MOST_IN_PANEL = 4  # More would be too small to tell apart.
NARRATOR = Member(name="the narrator", aliases=("I", "me", "私", "僕", "俺"))
UNNAMED = Member(name="the main character"), OTHER_SPEAKER
LOOK_DETAILS = re.compile(r" (?:with|in|on|who|whose|like|wearing|holding|carrying|riding)\b")


class Casting(NamedTuple):
    members: list[Member]
    panels: list[Presence]
    notes: list[str]


def cast_story(
    scenes: Sequence[Scene],
    cast: Sequence[Member] = (),
    own: Sequence[Figure] = (),
    placed: Sequence[Sequence[str] | None] = (),
    earlier: Sequence[str] | None = None,
) -> Casting:
    """Who is in each scene. Whoever has no picture borrows one of the model's `own` cast, the same one throughout.

    `placed` holds the names that a layout puts in each panel. `earlier` is for a story that has been drawn: its cast
    keeps its names, and a first pronoun may mean one of these.
    """
    given = Names(cast)
    stock = [Member.of(figure) for figure in own]
    known = [*cast, *(member for member in stock if not given.owner(member.name))]
    read = [narration(scene.script) for scene in scenes]
    text = "\n".join(each.text for each in read)
    labels = [line.label for each in read for line in each.lines if line.label]
    labels += [speaker for scene in scenes for speaker in scene.speakers if speaker]
    typed = [name for names in placed for name in names or []]
    people = _with_names(known, [*discover(text), *filter(is_name, labels), *typed])
    people = [*(_as_called(member, text) if earlier is None else member for member in people), NARRATOR]
    is_named = bool(earlier or labels or typed or any(Names(people[:-1]).find(text)))
    for role in roles(text, is_named):
        owners = [index for index, member in enumerate(cast) if _describes(member, role)]
        if len(owners) == 1:  # "The cat" is the one whose look says so.
            people[owners[0]] = _also_called(people[owners[0]], role.names[-1])
        else:
            people.append(role)

    names = Names(people)
    reader = Reader(people, [member for member in map(names.owner, earlier or []) if member])
    panels = [reader.read(scene) for scene in scenes]
    had_names = typed or (earlier and UNNAMED[0].name not in earlier)
    if stock and not had_names and not any(panel.members for panel in panels):
        pair = [names.owner(member.name) or member for member in UNNAMED]
        panels = [Presence(p.members or pair[:1], p.speakers) for p in map(Reader(pair, pair).read, scenes)]
    crowded = sum(len(panel.members) > MOST_IN_PANEL for panel in panels)
    panels = [Presence(panel.members[:MOST_IN_PANEL], panel.speakers) for panel in panels]
    for index, chosen in enumerate(placed):
        if chosen is not None:
            panels[index] = Presence([*filter(None, map(names.owner, chosen))], panels[index].speakers)

    played, lent = _borrow(panels, stock, [member.picture for member in cast])
    notes = [f"In the model's own cast, {', '.join(lent)}. Give pictures with --cast."] if lent else []
    if cast and earlier is None and not any(given.owner(name) for member in played for name in member.names):
        notes.append(f"No script names anyone in the cast, such as {cast[0].name}. Use those names, or add aliases.")
    if crowded:
        notes.append(
            f"{crowded} panel(s) have over {MOST_IN_PANEL} characters, and got only the first {MOST_IN_PANEL}."
        )
    return Casting(
        list(played.values()),
        [Presence([played[m] for m in p.members], [s and played.get(s, s) for s in p.speakers]) for p in panels],
        notes,
    )


def _with_names(known: Sequence[Member], names: Iterable[str]) -> list[Member]:
    """The members, with each other name as a new member, or as an alias of the only one whom it is short for."""
    members = list(known)
    taken = {folded(name) for member in members for name in member.names}
    for name in names:
        if folded(name) in taken or len(members) >= 2 * MOST_MEMBERS:
            continue
        taken.add(folded(name))
        owners = [index for index, member in enumerate(members) if short_for(name, member)]
        if len(owners) == 1:
            members[owners[0]] = _also_called(members[owners[0]], name)
        else:
            members.append(Member(name=name.title() if name.isupper() else name))
    return members


def _also_called(member: Member, name: str) -> Member:
    return member if name in member.names else member.model_copy(update={"aliases": (*member.aliases, name)})


def _as_called(member: Member, text: str) -> Member:
    """With the name that the story uses first, since a prompt ties a look to a script by the name."""
    name = next((name for name in member.names if re.search(pattern_of(name), text)), member.name)
    if member.name.startswith("the "):
        return member
    return member.model_copy(update={"name": name, "aliases": tuple(each for each in member.names if each != name)})


def _borrow(
    panels: Sequence[Presence], stock: Sequence[Member], taken: Sequence[bytes | None]
) -> tuple[dict[Member, Member], list[str]]:
    """Each character as it is drawn, and who plays whom. Two get one picture only when the pictures run out."""
    played = {member: member for panel in panels for member in panel.members}
    lenders = [member for member in stock if member.picture]
    lent = []
    # Namesakes and those whom a look describes go first, so that Ruby is the cat if the story has one.
    for member in sorted(played, key=lambda each: not any(_describes(lender, each) for lender in lenders)):
        if member.picture or not lenders:
            continue
        beside = {played[other].picture for panel in panels if member in panel.members for other in panel.members}
        used = [*taken, *(each.picture for each in played.values())]
        lender = min(
            lenders, key=lambda each: (each.picture in beside, used.count(each.picture), not _describes(each, member))
        )
        played[member] = member.model_copy(update={"picture": lender.picture, "look": member.look or lender.look})
        lent += [f"{lender.name} plays {member.name}"] if folded(lender.name) != folded(member.name) else []
    return played, lent


def _describes(member: Member, other: Member) -> bool:
    """Whether the member's name or look says that it is the other. "A girl with cat ears" is the girl, not the cat."""
    subject = LOOK_DETAILS.split(folded(member.look or ""))[0]
    words = set(re.findall(r"\w+", f"{folded(member.name)} {subject}"))
    return any(folded(name) in words for name in other.names)
