import pytest

import manga109story
from manga109story.language.t5 import readable
from tests.handmade import built, mark, plain_spread, write_book


@pytest.mark.parametrize(
    ("words", "caption"),
    [
        ("Wait", 'The text reads "Wait".'),
        ("Follow\nme.", 'The text reads "Follow me."'),
        ("Keitarō~ ♥", 'The text reads "Keitaro".'),
    ],
)
def test_a_quoted_line_ends_in_one_stop(here, words, caption):
    write_book(here / "release", "Book", [[*plain_spread(0), mark("text", "t", (250, 50, 300, 100), words)]])
    manga109story.build("release")
    assert built()[0].panels[0].caption == caption


def test_japanese_dialogue_gives_way_to_the_layout(here):
    texts = [mark("text", "t", (340, 50, 380, 100), "待って\nよ！"), mark("text", "u", (220, 50, 260, 100), "！？")]
    write_book(here / "release", "Book", [[*plain_spread(0), *texts]])
    manga109story.build("release")
    assert built()[0].panels[0].caption == (
        "Frame 1 of 1 is large and tall, at the middle of the page. "
        'The text reads "！？" There is text on the right, briefly.'
    )


def test_the_real_pages_get_captions_that_t5_reads_and_tells_apart(here, shared):
    manga109story.build(shared / "open_manga" / "manga109")
    captions = [panel.caption for row in built() for panel in row.panels]
    assert len(captions) == 370 and all(map(readable, captions))
    assert len(set(captions)) > 320
