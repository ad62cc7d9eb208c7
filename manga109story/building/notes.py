"""Telling the user how a build differs from the last one."""

from collections.abc import Mapping

from manga109story.building.builder import Builder, Built
from manga109story.building.choosing import NONE, Plan
from manga109story.building.known_pages import readable
from manga109story.building.staleness import stale_notes
from manga109story.errors import UsageError
from manga109story.schema import Split
from manga109story.storage.files import slug
from manga109story.workspace.folder import Book, Workspace


def check_speakers(workspace: Workspace, plan: Plan, built: list[Built], last_build: list[Book]) -> None:
    """A workspace of format 1 does not remember --dialog, so a build without it would lose the speakers."""

    def has_speakers(book: Book) -> bool:
        return any(page.origins.speakers for page in readable(workspace, book.records))

    if plan.remembered.sources or plan.asked.dialog:
        return
    before = {slug(book.title): book for book in last_build}
    for each in built:
        earlier = before.get(each.earlier_title or "")
        if earlier and not each.marker.failures and has_speakers(earlier) and not has_speakers(each.book):
            raise UsageError(
                f"{each.book.title} would lose its speakers, so nothing was changed. Pass --dialog once more, "
                f"and it is remembered. --dialog {NONE} builds without them."
            )


def departed(built: list[Built], last_build: list[Book]) -> list[str]:
    present = {name for each in built for name in (slug(each.book.title), each.earlier_title)}
    return [book.title for book in last_build if slug(book.title) not in present]


def on_splits(groups: list[list[str]], before: Mapping[str, Split], now: Mapping[str, Split]) -> list[str]:
    notes = [
        f"{' and '.join(group)} hold the same pictures, so they share the {now[group[0]]} split."
        for group in groups
        if len(group) > 1
    ]
    moved: dict[tuple[Split, Split], list[str]] = {}
    for title, split in before.items():
        if split != now[title]:
            moved.setdefault((split, now[title]), []).append(title)
    return notes + [f"Moved from {old} to {new}: {', '.join(titles)}." for (old, new), titles in moved.items()]


def on_changes(builder: Builder, built: list[Built]) -> list[str]:
    before = {slug(book.title): book for book in builder.last_build}
    gone = before.keys() - {slug(each.book.title) for each in built}
    known = builder.follower.known
    notes = [
        f"{before[each.earlier_title].title} is now {each.book.title}, with its split, captions and corrections."
        for each in built
        if each.earlier_title in gone
    ]
    if builder.kept:
        notes.append(
            f"{len(builder.kept):,} captioned or corrected page(s) kept their panels, though others were detected. "
            "--detect-again replaces them."
        )
    if known.by_key:
        changed = [each for each in built if each.book.title in builder.changed]
        were = [book for name, book in before.items() if any(each.earlier_title == name for each in changed)]
        notes += stale_notes(builder.workspace, [each.book for each in changed], were, known)
    return notes
