"""An edit from the page: finding whether it conflicts, and storing it as corrections."""

import copy
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, JsonValue

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.geometry import Box
from manga109story.reviewing import document, marks
from manga109story.reviewing.book_view import BookView, OpenPage
from manga109story.reviewing.document import STORY, Document
from manga109story.schema import Record
from manga109story.workspace import cast, changes, contents, corrections
from manga109story.workspace.changes import Change, Part, Place, Shape
from manga109story.workspace.history import History

Path = Annotated[list[str], Field(min_length=1, max_length=3)]
CHECKED = ["checked"]
# The keys of a document that each kind of change stores.
KEYS: dict[Part, tuple[str, ...]] = {
    "layout": ("panels", "order"),
    "texts": ("texts", "text_order"),
    "characters": ("characters",),
    "bubbles": ("bubbles",),
    "flags": ("flags",),
}


class Step(Record):
    """Sets one path of a page's document. With a `value` that equals its `base`, it only requires that value."""

    path: Path
    base: JsonValue = None
    """What the person saw there."""
    value: JsonValue = None


class Edit(Record):
    book: str
    page: str
    image: str
    steps: list[Step]
    needs: Path | None = None
    """What must still be there, such as the panel of a caption."""


class Frame(Record):
    box: Box


class Typed(Record):
    """The keys of an edited document that no kind of change validates as they are."""

    panels: dict[str, Frame]
    captions: dict[str, dict[str, str]]
    excluded: bool
    cast: dict[str, dict[str, Annotated[str, Field(max_length=changes.MAX_TEXT)]]]
    checked: list[str] | None = None
    order: list[str] | None = None


def store(book: BookView, opened: OpenPage, edit: Edit) -> bool:
    """False if a value is no longer the one that the edit was based on. Storing an edit twice changes nothing."""
    if edit.image != opened.page.image:
        raise UsageError("A build has given this page another picture.")
    before = document.of(book, opened)
    # `checked` follows from the rest, so an approval is based on the rest and not on it.
    if any(_at(before, step.path) not in (step.base, step.value) for step in edit.steps if step.path != CHECKED):
        return False
    if edit.needs and _at(before, edit.needs) is None:
        return False
    after = copy.deepcopy(before)
    for step in edit.steps:
        _put(after, step)
    typed = Typed.model_validate({key: after[key] for key in Typed.model_fields if key in after})
    found = [
        *(_part(book, opened, part, after, typed) for part, keys in KEYS.items() if _differ(before, after, keys)),
        *_captions(before["captions"], typed.captions),
        *([changes.Exclusion(excluded=typed.excluded)] if typed.excluded != before["excluded"] else []),
        *(
            _approval(opened, edit, before.get("checked"), typed.checked)
            if _differ(before, after, ("checked",))
            else []
        ),
    ]
    if found:
        corrections.add(book.workspace, opened.page, *found)
    _store_cast(book, before["cast"], typed.cast)
    return True


def _at(value: Any, path: list[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _put(whole: Document, step: Step) -> None:
    parent = _at(whole, step.path[:-1])
    if not isinstance(parent, dict):
        raise UsageError(f"The page has no {'/'.join(step.path[:-1])}.")
    if step.value is None:
        parent.pop(step.path[-1], None)
    else:
        parent[step.path[-1]] = step.value


def _differ(one: Document, other: Document, keys: tuple[str, ...]) -> bool:
    return any(one.get(key) != other.get(key) for key in keys)


def _part(book: BookView, opened: OpenPage, part: Part, after: Document, typed: Typed) -> Change:
    """A part that is again as it was built is reset, so that it follows later builds."""
    built = document.as_built(opened)
    # A caption may be for a panel that only a layout accounts for: one that was added, or that is being restored.
    lasting = {STORY, *(panel.id for panel in opened.page.panels if panel.id in built["panels"])}
    needs_layout = part == "layout" and any(each.keys() - lasting for each in typed.captions.values())
    if not (needs_layout or _differ(built, after, KEYS[part])):
        return changes.Reset(part=part)
    match part:
        case "layout":
            return _layout(typed)
        case "texts":
            return changes.Texts.model_validate({"texts": after.get("texts"), "order": after.get("text_order")})
        case "characters":
            return changes.Characters.model_validate({"characters": after.get("characters")})
        case "bubbles":
            return _with_pixels(book, opened, changes.Bubbles.model_validate({"bubbles": after.get("bubbles")}))
    return changes.Flags.model_validate({"flags": after.get("flags")})


def _layout(typed: Typed) -> changes.Layout:
    ids = dict.fromkeys([*(key for key in typed.order or [] if key in typed.panels), *typed.panels])
    places = [Place(id=key, box=typed.panels[key].box) for key in ids]
    return changes.Layout(panels=places, ordered=typed.order is not None)


def _with_pixels(book: BookView, opened: OpenPage, change: changes.Bubbles) -> changes.Bubbles:
    """A detected bubble is stored with its pixels, so that it keeps them when a later build draws another mask."""
    from manga109story.workspace import mask_drawing  # Imported late, so that the first page does not wait for OpenCV.

    built = {key: shape.box for key, shape in contents.bubbles_of(opened.record, History([], [])).bubbles.items()}
    pixels = mask_drawing.pixels_of(mask_drawing.decoded(book.workspace.read(opened.record.bubble_mask)), built)
    for each in opened.past.corrections:
        if isinstance(each.change, changes.Bubbles):
            pixels |= {key: shape.pixels for key, shape in each.change.bubbles.items() if shape.pixels}
    shapes = {
        key: Shape(box=shape.box, form=shape.form, pixels=pixels.get(key) if shape.form == "detected" else None)
        for key, shape in change.bubbles.items()
    }
    return changes.Bubbles(bubbles=shapes)


def _captions(before: dict[str, dict[str, str]], after: dict[str, dict[str, str]]) -> Iterator[changes.Edit]:
    for name, texts in after.items():
        earlier = before.get(name, {})
        for key in earlier | texts:
            if earlier.get(key) != texts.get(key):
                yield changes.Edit(captions=name, panel=key or None, text=texts.get(key, ""))


def _approval(opened: OpenPage, edit: Edit, before: list[str] | None, names: list[str] | None) -> list[Change]:
    """It adds only the sets that the edit is based on, since the others were not in sight. An undo takes some back."""
    reset = changes.Reset(part="approval")
    if names is None:
        return [reset]
    earlier = set(before or [])
    added = {name for name in names if any(step.path == ["versions", name] for step in edit.steps)} - earlier
    based_on = next((step.base for step in edit.steps if step.path == CHECKED), None)
    dropped = {name for name in earlier if isinstance(based_on, list) and name in based_on and name not in names}
    if not (added or dropped):
        return []
    kept = added | earlier - dropped
    shown = set[str]().union(*(marks.shown(opened, each) for each in opened.sets if each.name in kept))
    return [*([reset] if dropped else []), *([changes.Approval(shown=sorted(shown))] if kept else [])]


def _store_cast(book: BookView, before: Document, after: Document) -> None:
    for member in book.cast:
        old, new = before[document.key_of(member)], after.get(document.key_of(member), {})
        if typed := {field: new.get(field, "") for field in ("english", "look") if new.get(field) != old.get(field)}:
            try:
                cast.correct(book.workspace, book.book, (member.id, member.name), **typed)
            except Manga109StoryError as error:  # Trying again would not help.
                raise UsageError(str(error)) from None
