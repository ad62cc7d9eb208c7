import shutil

import pytest

from manga109story.sources.discover import discover
from manga109story.sources.licence import BOOKS_IN_S, NOT_IN_S
from manga109story.sources.tree import open_archives
from tests.handmade import write_book

SOME = ["ARMS", "Arisa"]
ALL_OF_S = [f"Book{number}" for number in range(BOOKS_IN_S)]


@pytest.mark.parametrize(
    ("archive", "folder", "titles", "licence"),
    [
        (None, "Manga109s_released_2023_12_07", SOME, "manga109-s"),
        ("download", "Manga109s_released_2023_12_07", SOME, "manga109-s"),
        ("Manga109-s", "data", SOME, "manga109-s"),
        (None, "data", ALL_OF_S, "manga109-s"),
        (None, "data", SOME, "manga109"),
        (None, "Manga109Story", SOME, "manga109"),
        (None, "data", [*ALL_OF_S[1:], "Belmondo"], "manga109"),
        (None, "Manga109s_released_2023_12_07", [*SOME, "Belmondo"], "manga109"),
        (None, "Manga109_released_2023_12_07", ALL_OF_S, "manga109"),
        ("Manga109s", "Manga109_released_2023_12_07", SOME, "manga109"),
    ],
)
def test_manga109_s_is_known_by_its_name_or_its_books_and_never_in_doubt(here, archive, folder, titles, licence):
    for title in titles:
        write_book(here / folder, title, [[]])
    source = shutil.make_archive(archive, "zip", here, folder) if archive else folder
    with open_archives():
        assert {book.licence for book in discover(source).books} == {licence}


def test_the_titles_outside_manga109_s_are_spelled_as_in_manga109(shared):
    titles = {path.stem for path in (shared / "Manga109Dialog").glob("*.xml")}
    assert len(titles - set(NOT_IN_S)) == BOOKS_IN_S == len(titles) - len(NOT_IN_S)
