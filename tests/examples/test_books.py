import pytest
from lxml import etree
from PIL import Image

from manga109story import example
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.examples.cast import CAST


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_books_have_manga109s_layout(books):
    titles = (books / "books.txt").read_text(encoding="utf-8").split()
    assert len(titles) == 2
    for title in titles:
        book = etree.parse(books / "annotations" / f"{title}.xml")
        assert book.xpath("//character/@name") == [actor.name for actor in CAST]
        ids = book.xpath("//@id")
        assert len(set(ids)) == len(ids)
        assert all(each == f"{int(each, 16):08x}" for each in ids)
        for index in book.xpath("//page/@index"):
            with Image.open(books / "images" / title / f"{int(index):03}.jpg") as image:
                assert image.size == (1654, 1170)


def test_dialog_links_join_texts_to_bodies_of_the_same_spread(books):
    for path in (books / "annotations").iterdir():
        dialog = etree.parse(books / "annotations_Manga109Dialog" / path.name)
        for page, links in zip(etree.parse(path).iter("page"), dialog.iter("page"), strict=True):
            assert len(links)
            assert set(links.xpath("*/@text_id")) <= set(page.xpath("text/@id"))
            assert set(links.xpath("*/@speaker_id")) <= set(page.xpath("body/@id"))


def test_a_small_run_has_one_panel_across_the_gutter(books):
    documents = [etree.parse(path) for path in (books / "annotations").iterdir()]
    assert sum(len(book.xpath("//frame[@xmin < 600 and @xmax > 1050]")) for book in documents) == 1


def test_the_seed_alone_decides_the_bytes(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        example(tmp_path / name, books=1, spreads=2, seed=seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_many_books_have_distinct_titles(tmp_path):
    assert len(set(example(tmp_path, books=14, spreads=1).titles)) == len(list(tmp_path.glob("images/*"))) == 14


def test_a_smaller_rerun_leaves_nothing_stale(tmp_path):
    example(tmp_path / "again", books=3, spreads=2)
    (tmp_path / "again/images/LostHat/.DS_Store").touch()
    for name in ("again", "fresh"):
        example(tmp_path / name, books=1, spreads=1)
    assert contents(tmp_path / "again") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("drawn_before", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", "images/Mine/000.jpg", "images/CloudPicnic/cover.jpg"])
def test_a_folder_with_other_files_is_refused_and_untouched(tmp_path, name, drawn_before):
    if drawn_before:
        example(tmp_path, books=1, spreads=1)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(Manga109StoryError, match="new or empty folder"):
        example(tmp_path, books=1, spreads=1)
    assert contents(tmp_path) == before


def test_counts_below_one_are_wrong_usage(tmp_path):
    with pytest.raises(UsageError, match="at least 1"):
        example(tmp_path, spreads=0)


def test_with_own_casts_no_two_books_share_a_character_and_the_seed_fixes_them(here):
    def drawn(folder, seed):
        titles = example(folder, books=3, spreads=1, seed=seed, own_casts=True).titles
        return titles, [(here / folder / "images" / title / "000.jpg").read_bytes() for title in titles]

    titles, pictures = drawn("one", 0)
    assert drawn("again", 0) == (titles, pictures)
    assert not set(drawn("other", 1)[0]) & set(titles)
    books = [etree.parse(here / "one" / "annotations" / f"{title}.xml") for title in titles]
    assert len({name for book in books for name in book.xpath("//character/@name")}) == 12
