import sys

import pytest

from manga109story.captioning.memory import Memory, Prices, remember
from manga109story.cli import main
from manga109story.comparing.comparison import compare
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.workspace import corrections
from tests import made_up

PAGES = [
    made_up.page("A-1", ["待って\nくれよ"], ["太郎", "花子", "Others"]),
    made_up.page("A-2", [], ["次郎"]),
    made_up.page("B-1", [], ["三郎"]),
]


@pytest.fixture(autouse=True)
def _without_the_model(monkeypatch):
    """The ranking by the pictures is tested in tests/checking."""
    monkeypatch.delitem(sys.modules, "manga109story.checking.network", raising=False)
    monkeypatch.setitem(sys.modules, "transformers", None)


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    space = made_up.built("manga109story-data", PAGES)
    made_up.caption(space, "good", PAGES[0], "太郎 tells 花子 「待ってくれ」.", input_tokens=1000, output_tokens=100)
    made_up.caption(space, "good", PAGES[1], "Nobody says 「嘘」.", input_tokens=1000, output_tokens=100)
    rambling = "太郎 meets 次郎 and 三郎, and says 「さらば」. " + " ".join(f"word {n}" for n in range(200))
    made_up.caption(space, "poor", PAGES[0], rambling, rambling.replace("次郎", "次郎,"))
    return space


def test_sets_are_scored_on_the_pages_that_they_share(space):
    result = compare("good", "poor")
    counts = {
        name: (s.pages, s.characters_named, s.characters, s.strangers, s.misquotes, s.quotes, s.repeats, s.too_long)
        for name, s in result.scores.items()
    }
    assert result.shared_pages == 1
    assert counts == {"good": (2, 2, 2, 0, 0, 1, 0, 0), "poor": (1, 1, 2, 2, 2, 2, 1, 2)}


def test_a_model_gets_no_credit_for_what_a_person_corrected(space):
    before = compare("good", "poor").scores
    corrections.add(space, PAGES[0], corrections.Edit(captions="poor", panel="p0", text="太郎 and 花子."))
    assert compare("good", "poor").scores == before


def test_the_table_has_a_column_for_each_set_and_shows_the_cost(space, capsys):
    remember(space, "good", Memory(prices=Prices(input=2, output=10)))
    assert main(["compare", "good", "poor", "annotations"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:2] == [
        "Shared pages: 1 good poor annotations",
        "characters present and named 2/2 (100%) 1/2 (50%) 2/2 (100%)",
    ]
    assert lines[-2:] == ["cost so far $0.0060 - -", "cost of 1,000 pages $3.00 - -"]


@pytest.mark.parametrize("names", [(), ("good", "good"), ("good", "unknown")])
def test_it_needs_different_sets_that_exist(space, names):
    with pytest.raises(UsageError):
        compare(*names)


def test_sets_without_a_common_page_are_refused(space):
    made_up.caption(space, "apart", PAGES[2])
    with pytest.raises(Manga109StoryError, match="share no page"):
        compare("good", "apart")


def test_one_set_is_scored_and_without_the_model_the_user_is_told_what_is_missing(space, capsys):
    made_up.caption(space, "alone", PAGES[0], "A boy waves at a girl.")
    result = compare("alone")
    assert (result.shared_pages, result.scores["alone"].match) == (1, None)
    assert "match" not in str(result)
    assert 'pip install ".[local]"' in capsys.readouterr().err
    assert compare("alone", pictures=False) == result
    assert "pip" not in capsys.readouterr().err
