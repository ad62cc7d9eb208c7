"""A tiny release with Japanese names, and ways to edit and read its cast."""

from PIL import Image

from manga109story.workspace import cast
from tests.handmade import HEIGHT, WIDTH, mark, plain_spread, write_book, write_dialog

NAMES = {"c1": "陽子", "c2": "洋子", "c3": "メル", "c4": "Others"}
LINE = "海賊の宝はガラス玉だった"


def write_release(root, title="Book", names=NAMES):
    """Three people are on the first page. メル is on the second and third, and speaks on the first."""
    first = [
        mark("body", "b1", (335, 60, 385, 260), character="c1"),
        mark("face", "f1", (345, 65, 380, 100), character="c1"),
        mark("body", "b2", (275, 60, 330, 260), character="c2"),
        mark("body", "b4", (215, 60, 270, 260), character="c4"),
        mark("body", "b3", (50, 60, 150, 260), character="c3"),
        mark("text", "t1", (340, 15, 380, 55), LINE),
    ]
    second = [mark("body", "b5", (250, 60, 350, 260), character="c3")]
    write_book(root, title, [[*plain_spread(0), *first], [*plain_spread(1), *second]], names)
    write_dialog(root / "annotations_Manga109Dialog", title, [[("t1", "b3")], []])
    for index in range(2):  # Blank pages could be any book's.
        Image.linear_gradient("L").rotate(90 * index).resize((WIDTH, HEIGHT)).save(
            root / f"images/{title}/00{index}.jpg"
        )
    return root


def edit(space, old, new):
    file = cast.path(space, space.books()[0])
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), "utf-8")
    return file


def listed(space, book=0):
    return {each.name: (each.english, each.look) for each in cast.of(space, space.books()[book])}
