"""A step runs again only when its own inputs or code change."""

import pytest

from manga109story import build
from manga109story.annotate import bubbles, panels
from manga109story.building import book, results, scan_image
from manga109story.storage import code
from manga109story.workspace.folder import Workspace
from tests.handmade import built


@pytest.mark.parametrize(
    ("changed", "runs"),
    [
        ("reviewing.server", set()),
        ("annotate.order", set()),
        ("schema", set()),
        ("annotate.outline", {"decode", "find_bubbles"}),
        ("annotate.cuts", {"decode", "find_panels"}),
    ],
)
def test_a_change_to_a_module_repeats_only_the_steps_that_use_it(draw_book, monkeypatch, changed, runs):
    build(draw_book("Book", pages=1))
    before, ran, read = built(), set(), code._read
    for module, name in ((scan_image, "decode"), (panels, "find_panels"), (bubbles, "find_bubbles")):
        step = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, step=step: ran.add(step.__name__) or step(*given))
    monkeypatch.setattr(
        code, "_read", lambda name: ("new", read(name)[1]) if name == f"manga109story.{changed}" else read(name)
    )
    for module in (book, results):
        monkeypatch.setattr(module, "code_digest", code.code_digest.__wrapped__)
    build()
    assert (ran, built()) == (runs, before)
    assert len(list(Workspace.open().root.glob("markers/*/*"))) == (1 if changed == "reviewing.server" else 2)
