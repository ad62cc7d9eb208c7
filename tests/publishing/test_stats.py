import statistics
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image

from manga109story import export, stats
from manga109story.errors import UsageError
from manga109story.publishing import figure, tally
from manga109story.schema import Panel
from tests import made_up
from tests.handmade import write_set


@pytest.fixture
def space(here):
    talk = made_up.page("A-0", lines=["Hi", "Oh", "Bang"], people=["Aki", "Others"])
    texts = [
        text.model_copy(update={"speakers": who})
        for text, who in zip(talk.texts, (["Aki"], ["Others"], []), strict=True)
    ]
    talk = talk.model_copy(update={"panels": [talk.panels[0].model_copy(update={"texts": texts}), talk.panels[1]]})
    bare = made_up.page("B-0").model_copy(update={"panels": [Panel(id="p", box=(0, 0, 60, 80))]})
    pages = [talk, made_up.page("A-1", people=["Aki"]), bare]
    space = made_up.built(here / "manga109story-data", pages, test_books=["B"])
    for page, captions in zip(pages, (["One", "One two"], ["One two three", "猫が寝る"], ["a b c d e"]), strict=True):
        made_up.caption(space, "mine", page, *captions)
    return space


def test_the_table_counts_what_was_annotated_and_nothing_else(space):
    lines = [" ".join(line.split()) for line in str(stats()).splitlines()]
    assert "train 1 2 4 0 3 2 1 1 3" in lines
    assert "test 1 1 1 0 - - - - -" in lines
    assert "all 2 3 5 0 3 2 1 1 3" in lines
    assert "words per caption 3.0 1 3 5 5" in lines
    assert "characters per panel 0.8 0 0 2 2" in lines
    assert "1-1 2 66.7%" in lines


def test_the_figure_replaces_only_an_earlier_figure(space):
    for out in None, "figure.svg":
        assert stats(out=out).out == stats("annotations", out).out
    assert Image.open(space.root / "stats.png").width > 2000
    assert "Panels per page (mean 1.7)" in ElementTree.parse("figure.svg").getroot().itertext()
    Path("mine.svg").write_text("<svg/>")
    with pytest.raises(UsageError, match="is in the way"):
        stats(out="mine.svg")
    with pytest.raises(UsageError, match=r"End --out with \.png or \.svg"):
        stats(out="figure.pdf")


def test_a_card_shows_the_statistics_and_a_models_name_as_text(space):
    name = "![x](y.png) `a` *b* <script> | _c_ &amp;"
    write_set("odd", model=name)
    export("out", "odd", format="coco")
    page = MarkdownIt().enable("table").render(Path("out/README.md").read_text("utf-8").split("---\n", 2)[2])
    shown = ElementTree.fromstring(f"<body>{page}</body>")
    assert [each.get("src") for each in shown.iter("img")] == ["stats.svg"]
    assert name in [each.text for each in shown.iter("code")]
    assert ["all", "2", "3", "5"] in [[cell.text for cell in row][:4] for row in shown.iter("tr")]
    assert ElementTree.parse("out/stats.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("boxes", "name"),
    [
        ([(0, 0, 100, 40), (50, 45, 100, 90), (0, 45, 45, 90)], "1-2"),
        ([(0, 0, 100, 55), (0, 45, 100, 100)], "1-1"),  # A slanted gutter.
        ([(50, 0, 100, 90), (0, 0, 45, 40), (0, 45, 45, 90), (0, 95, 100, 120)], "3-1"),
    ],
)
def test_a_layout_is_named_by_its_tiers(boxes, name):
    assert tally.layout(boxes) == name


@given(st.lists(st.integers(0, 30) | st.integers(0, 20_000), min_size=1))
def test_any_distribution_is_summed_up_and_drawn_within_the_figure(values):
    counted = Counter(values)
    assert tally.quantile(counted, 0.5) == statistics.median_low(values)
    assert (tally.quantile(counted, 0), tally.quantile(counted, 1)) == (min(values), max(values))
    counts = tally.Tally()
    counts.measures[tally.WORDS] = counted
    for each in ElementTree.fromstring(figure.svg(counts)).iterfind("{*}rect"):
        x, y, width, height = (float(each.get(name)) for name in ("x", "y", "width", "height"))
        assert 0 <= x < x + width <= figure.WIDTH and 0 <= y <= y + height <= figure.HEIGHT


def test_tied_layouts_are_listed_alike_whatever_the_order_of_the_books():
    names = ["-".join("1" * tiers) for tiers in range(1, 12)]
    forwards, backwards = (tally.Tally(layouts=Counter(each)) for each in (names, reversed(names)))
    assert tally.tables(forwards) == tally.tables(backwards)


def test_the_figure_draws_an_inset_over_its_host(here):
    panels = [Panel(id="inset", box=(30, 0, 60, 20)), Panel(id="host", box=(0, 0, 60, 80))]
    made_up.built(here / "manga109story-data", [made_up.page("A-0").model_copy(update={"panels": panels})])
    drawn = ElementTree.parse(stats(out="figure.svg").out).iterfind(f"{{*}}rect[@fill='{figure.PALE}']")
    host, inset = (float(each.get("height")) for each in drawn)
    assert host > inset
