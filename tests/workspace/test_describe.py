import pytest

import manga109story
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
