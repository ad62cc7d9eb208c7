import io

from PIL import Image

from manga109story.shard_format import read_manifest, reader
from manga109story.shard_format.stream import Order
from manga109story.stories.references import LONGEST_SIDE, References


def listed(shards):
    return [
        *Order(shards, read_manifest(shards), "train", 0).epoch(0),
        *Order(shards, read_manifest(shards), "test", 0).epoch(0),
    ]


def crops(pages, book, name):
    """Each page's id with a picture of the character on it."""
    for sample in (each.sample() for each in pages if each.entry.page.book == book):
        page, image = reader.decoded(sample)[0], Image.open(io.BytesIO(sample["jpg"]))
        for crop in (image.crop(each.box) for each in page.contents()[1] if each.name == name):
            crop.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            yield page.id, crop


def test_a_reference_shows_the_same_character_on_another_page_of_the_same_book(shards):
    pages = listed(shards)
    page, _ = reader.decoded(pages[0].sample())
    figures = [figure for panel in References(pages).figures(page) for figure in panel]
    assert [figure.name for figure in figures] == [each.name for each in page.contents()[1]]
    for figure in figures:
        (source,) = {name for name, crop in crops(pages, page.book, figure.name) if crop == figure.picture}
        assert source != page.id


def test_the_order_of_the_pages_does_not_change_a_reference(shards):
    pages = listed(shards)
    page, _ = reader.decoded(pages[0].sample())
    assert References(pages).figures(page) == References(pages[::-1]).figures(page)


def test_a_character_on_one_page_and_a_catch_all_have_no_picture(shards):
    pages = listed(shards)
    page, _ = reader.decoded(pages[0].sample())
    assert {figure.picture for panel in References(pages[:1]).figures(page) for figure in panel} == {None}
    others = [each.model_copy(update={"name": "Others"}) for each in page.panels[0].characters]
    panels = [page.panels[0].model_copy(update={"characters": each}) for each in (others, None)]
    crowd, unknown = References(pages).figures(page.model_copy(update={"panels": panels}))
    assert ({figure.picture for figure in crowd}, unknown) == ({None}, None)
