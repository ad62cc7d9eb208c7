"""A row's place in its book, and a text's place among the bubbles."""

from manga109story import build
from manga109story.geometry import share_inside
from tests.handmade import LEFT, RIGHT, built, mark, plain_spread, write_book


def test_numbers_count_printed_pages_also_those_without_a_row(here):
    across, left, right = (mark("frame", "f", box) for box in ((10, 10, 390, 270), LEFT, RIGHT))
    root = write_book(here / "m", "A", [plain_spread(0), [across], [left], [], plain_spread(4), [right]])
    (root / "images" / "A" / "004.jpg").unlink()
    build(root)
    assert [(page.id, page.number) for page in built()] == [
        ("A--000--right", 1),
        ("A--000--left", 2),
        ("A--001--whole", 3),
        ("A--002--left", 6),
        ("A--005--right", 11),
    ]


def test_own_pages_are_numbered_in_each_book_and_a_damaged_one_leaves_a_gap(draw_book):
    first, second = draw_book("A"), draw_book("B", seed=1, pages=1)
    (first / "2.jpg").write_bytes(b"cut short")
    (first / "3.jpg").rename(first / "30.jpg")
    build(first, second)
    assert [(page.book, page.number) for page in built()] == [("A", 1), ("A", 3), ("B", 1)]


def test_each_text_names_the_bubble_around_it(workspace):
    texts = [(text, page) for page in built() for text in page.texts]
    assert texts
    assert all(share_inside(text.box, page.bubbles[text.bubble].box) > 0.9 for text, page in texts)
