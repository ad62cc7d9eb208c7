"""SigLIP on a few real pages of the title that no threshold was chosen on."""

import json

import pytest
from PIL import Image

from manga109story import check, compare
from manga109story.checking.judge import Judge
from manga109story.schema import Panel
from tests import made_up
from tests.handmade import built

pytest.importorskip("torch")


def test_spoilt_pages_are_found_and_ranked_lower_in_a_book_of_five(shared, here, monkeypatch):
    folder = shared / "open_manga"
    story = json.loads((folder / "story.json").read_text("utf-8"))["pages"]
    labels, stranger = [each for each in story if each["book"] == "tencho_isoro"][:5], story[5]["panels"]
    files = {f"A-{n}": folder / "pages" / label["book"] / label["page"] for n, label in enumerate(labels)}
    pages = []
    for (name, file), label in zip(files.items(), labels, strict=True):
        with Image.open(file) as image:
            page = made_up.page(name, width=image.width, height=image.height)
        panels = [Panel(id=f"p{n}", box=each["box"]) for n, each in enumerate(label["panels"])]
        pages.append(page.model_copy(update={"panels": panels}))

    def with_image(space, page):
        return page.model_copy(update={"image": space.store("images", files[page.id].read_bytes(), ".jpg")})

    monkeypatch.setattr(made_up, "_with_image", with_image)
    space = made_up.built("manga109story-data", pages)
    good = [[each["caption"] for each in label["panels"]] for label in labels]
    spoilt = [
        [good[0][1], good[0][0], *good[0][2:]],
        [*good[1][1:], good[1][0]],
        [each["caption"] for each in stranger * 2][: len(good[2])],
        ["Bolt eats spaghetti on the moon."] * len(good[3]),
        good[4],
    ]
    for name, captions in ("good", good), ("spoilt", spoilt):
        for page, each in zip(pages, captions, strict=True):
            made_up.caption(space, name, page, *each)

    assert check("good").doubtful == []
    assert check("spoilt").doubtful == ["A-0", "A-1", "A-2", "A-3"]
    worse, better, derived = (score.match for score in compare("spoilt", "good", "annotations").scores.values())
    assert (better.rank, better.tied, worse.rank, worse.doubtful, derived) == (1, False, 2, 4, None)
    assert better.interval[0] < better.mean < better.interval[1]
    judge, pairs = Judge(space, "spoilt"), list(zip(built("good"), built("spoilt"), strict=True))
    assert [judge.prefers(new, old) for new, old in pairs] == [True, True, True, True, False]
    assert not any(judge.prefers(old, new) for new, old in pairs)
