"""Tiny releases whose every annotation a test chooses, and ways to read a build back."""

from xml.sax.saxutils import escape, quoteattr

from PIL import Image

from manga109story.publishing.loader import publish
from manga109story.workspace import rows
from manga109story.workspace.caption_sets import Caption, add, create, view
from manga109story.workspace.folder import Workspace

WIDTH, HEIGHT = 400, 280
RIGHT, LEFT = (210, 10, 390, 270), (10, 10, 190, 270)
CAST = {"c1": "Aki", "c2": "Ben"}


def mark(tag, id, box, text="", **more):
    values = {"id": id, **dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)), **more}
    return f"<{tag} {' '.join(f'{k}={quoteattr(str(v))}' for k, v in values.items())}>{escape(text)}</{tag}>"


def plain_spread(index):
    return [mark("frame", f"r{index}", RIGHT), mark("frame", f"l{index}", LEFT)]


def write_xml(path, spreads, cast=CAST):
    people = "".join(f"<character id={quoteattr(id)} name={quoteattr(name)}/>" for id, name in cast.items())
    pages = "\n".join(
        f'<page index="{i}" width="1" height="1">{"".join(marks)}</page>' for i, marks in enumerate(spreads)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    header = f"<characters>{people}</characters>" if cast else ""
    path.write_text(f'<book title="x">{header}<pages>\n{pages}\n</pages></book>', "utf-8")


def write_book(root, title, spreads, cast=CAST):
    write_xml(root / "annotations" / f"{title}.xml", spreads, cast)
    (root / "images" / title).mkdir(parents=True, exist_ok=True)
    for index in range(len(spreads)):
        Image.new("RGB", (WIDTH, HEIGHT), "white").save(root / "images" / title / f"{index:03}.jpg")
    return root


def write_dialog(folder, title, spreads):
    links = [[f'<speaker_to_text id="0" text_id="{t}" speaker_id="{b}"/>' for t, b in spread] for spread in spreads]
    write_xml(folder / f"{title}.xml", links, cast={})


def built(name="annotations"):
    workspace = Workspace.open()
    return [page for book in workspace.books() for page in rows.rows(workspace, book, name)]


def write_set(name, count=None, model="a-model"):
    """A model-written set over the first `count` pages."""
    workspace = Workspace.open()
    create(workspace, name, model, {})
    for page in built()[:count]:
        captions = {panel.id: f"{name} on {panel.id}" for panel in page.panels}
        caption = Caption(
            page=page.id, fingerprint=page.fingerprint, view=view(page), captioner=model, panels=captions, story=name
        )
        add(workspace, name, page.book, caption)
    return publish(workspace)


def assert_adds_up(account):
    for unit in range(3):
        assert account.read[unit] == account.in_rows[unit] + sum(count[unit] for count in account.left_out.values())
