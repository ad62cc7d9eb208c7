"""The reasons to doubt a page, and which of them a person has seen."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from manga109story.comparing.checks import faults
from manga109story.reviewing.book_view import BookView, InSet, OpenPage
from manga109story.workspace import approvals, corrections
from manga109story.workspace.caption_sets import ANNOTATIONS
from manga109story.workspace.changes import Change, Edit, Texts

Doubt = Literal["failed", "flagged", "stale", "order", "checks"]
DOUBTS: tuple[Doubt, ...] = get_args(Doubt)  # The gravest first.


class Mark(NamedTuple):
    kind: Doubt
    note: str
    captions: str | None = None
    """The caption set that it is about."""
    settled: bool = False
    """Whether it was there to see when a person checked the page."""


def of(book: BookView, opened: OpenPage) -> list[Mark]:
    marks = list(_page_marks(opened))
    for each in opened.sets:
        marks += _set_marks(book, opened, each)
    return sorted(marks, key=lambda mark: DOUBTS.index(mark.kind))


def shown(opened: OpenPage, each: InSet) -> set[str]:
    """The things that the page shows with this set beside it. An approval stores them."""
    notes = [*(approvals.thing(note) for note in _not_applied(opened)), *map(approvals.thing, _lacks(opened, each))]
    # A set that lacks the page has no words to approve, though it takes over what was typed in older sets.
    words = approvals.of_set(opened.page, opened.past, each.name, each.stored) if each.row else set()
    return {approvals.contents(opened.page), *notes, *words}


def checked(opened: OpenPage) -> list[str] | None:
    """The sets with which a person has checked the page just as it is. None if there is none."""
    if not approvals.approves_layout(opened.page, opened.past):
        return None
    return [each.name for each in opened.sets if shown(opened, each) <= _seen(opened, each)] or None


def _seen(opened: OpenPage, each: InSet) -> set[str]:
    return approvals.seen(opened.page, opened.past, each.name, each.stored)


def _page_marks(opened: OpenPage) -> Iterator[Mark]:
    page = opened.page
    if "panels" in page.doubts:
        yield Mark("order", "The detected panels may be wrong, or this may be no page of the story.")
    if not page.order_sure:
        yield Mark("order", "The layout leaves the reading order in doubt.")
    if page.flags:
        yield Mark("flagged", f"You flagged it: {', '.join(page.flags)}.", settled=True)
    for note in _not_applied(opened):
        yield Mark("stale", note, settled=approvals.thing(note) in _seen(opened, opened.sets[0]))


def _set_marks(book: BookView, opened: OpenPage, each: InSet) -> Iterator[Mark]:
    name, row, seen = each.name, each.row, _seen(opened, each)
    if row is None:
        yield from (mark._replace(settled=approvals.thing(mark) in seen) for mark in _lacks(opened, each))
        return
    if row.flags and row.origins.flags != "corrected":
        yield Mark("flagged", f"Flagged: {', '.join(row.flags)}.", name, approvals.thing(name, row.flags) in seen)
    if row.needs_review:
        yield Mark("stale", "The order, a box or a speaker changed after the captions were written.", name)
    if "captions" in row.doubts:
        yield Mark("checks", "The captions may not fit their pictures.", name)
    if name != ANNOTATIONS and (found := faults(row, book.names)):  # That set is made from what the checks use.
        words = approvals.words(opened.page, opened.past, name, each.stored) if seen else {}
        settled = bool(seen) and {approvals.contents(opened.page), *words.values()} <= seen
        yield from (Mark("checks", fault, name, settled) for fault in found)


def _lacks(opened: OpenPage, each: InSet) -> Iterator[Mark]:
    """Why a set lacks a page that it was asked for."""
    if each.failure:
        yield Mark("failed", each.failure, each.name)
    if each.row is None and (stored := each.stored.get(opened.page.id)):
        cause = "other panels" if stored[-1].fingerprint == opened.page.fingerprint else "another version of the page"
        yield Mark("stale", f"Its captions are of {cause}, so the page is not in this set.", each.name)


def _not_applied(opened: OpenPage) -> list[str]:
    """Notes on corrections that no longer fit. They quote what was typed, so that it can be used again."""
    past = opened.past
    if not (past.corrections or past.stale):
        return []
    changes = [*(each.change for each in past.stale), *corrections.edits_without_panel(opened.page, past)]
    described = dict.fromkeys(what for change in changes for what in _described(change, opened))
    return [f"{what} was for another version of the page, and is not applied." for what in described]


def _described(change: Change, opened: OpenPage) -> list[str]:
    typed = [change.text] if isinstance(change, Edit) else []
    if isinstance(change, Texts):
        present = {text.text for text in opened.page.texts}
        typed = [line.text for line in change.texts.values() if line.text not in present]
    return [f"The text “{text}”" for text in typed if text] or [f"A change of the {change.kind}"]
