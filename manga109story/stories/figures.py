"""A generated page's figures. Its record holds them, so that a panel is redrawn with the same characters."""

from pathlib import Path

from manga109story.stories.generator import Figure, Figures, Generator
from manga109story.stories.inputs import Places
from manga109story.stories.layouts import to_box, to_fractions
from manga109story.stories.lettering import Bodies
from manga109story.stories.page_record import FigureRecord, PageRecord, PanelRecord
from manga109story.stories.presence import Presence
from manga109story.stories.staging import nobody, place


def drop_unused_pictures(generator: Generator, record: PageRecord) -> None:
    """A record may be passed on with its page, so it holds pictures only for a model that takes them."""
    if not generator.takes_pictures:
        record.cast = [member.model_copy(update={"picture": None}) for member in record.cast]


def put_figures(
    generator: Generator, record: PageRecord, index: int, presence: Presence, font: Path, places: Places | None = None
) -> None:
    """Record who stands where in a panel, and who speaks."""
    panel, layout = record.panels[index], record.layout
    panel.speakers = [speaker.name if speaker else None for speaker in presence.speakers]
    room_for = panel.dialogue if generator.draws_figures else []
    boxes = None if places is None else list(places.values())
    figures = place(presence, layout, index, generator.size, room_for, font, boxes)
    panel.figures = [FigureRecord(name=f.name, box=to_box(f.box, record.size), fixed=bool(places)) for f in figures]
    if not figures and places is None and nobody(generator.cast) is None:
        panel.figures = None


def figures_of(record: PageRecord) -> Figures | None:
    members = {member.name: member for member in record.cast}

    def figure(each: FigureRecord) -> Figure:
        box, member = to_fractions(each.box, record.size), members.get(each.name)
        return Figure(each.name, box, member.look, member.image()) if member else Figure(each.name, box)

    figures = [None if panel.figures is None else list(map(figure, panel.figures)) for panel in record.panels]
    return figures if any(each is not None for each in figures) else None


def bodies_in(generator: Generator, panel: PanelRecord) -> Bodies:
    """What the lettering may rely on. A model that only reads the looks draws its characters anywhere."""
    bodies = {figure.name: figure.box for figure in panel.figures or [] if generator.draws_figures}
    return Bodies(list(bodies.values()), [bodies.get(name or "") for name in panel.speakers[: len(panel.dialogue)]])
