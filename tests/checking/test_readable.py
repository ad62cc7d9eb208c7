import pytest
from hypothesis import given
from hypothesis import strategies as st

from manga109story.checking.readable import parts, readable
from manga109story.workspace.describe import describe
from tests import made_up


def row(*captions):
    page = made_up.page("A-1", panels=len(captions))
    panels = [panel.model_copy(update={"caption": each}) for panel, each in zip(page.panels, captions, strict=True)]
    return page.model_copy(update={"panels": panels})


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A tall boy, Keitarō, waves.", "a tall boy waves."),
        ("A girl shouts 「待ってくれ」 and runs.", "a girl shouts and runs."),
        ("A GIRL RUNS HOME", "a girl runs home"),
        ("A Girl Runs To The Station", "a girl runs to the station"),
        ("少女が駅へ走っていく。", ""),
        ("Mel と Jin が駅へ向かって走っていく。", ""),
        ("Девушка бежит домой.", ""),
        ("...", ""),
        (None, ""),
    ],
)
def test_the_model_reads_english_without_names(caption, expected):
    assert readable(row(caption)) == [expected]


def test_a_name_is_also_removed_where_it_starts_another_caption():
    assert readable(row("Mizuki sits down.", "A boy looks at Mizuki.")) == ["sits down.", "a boy looks at."]


def test_a_derived_caption_beside_an_edited_one_is_not_judged():
    derived = describe(made_up.page("A-1")).panels["p0"]
    assert readable(row(derived, "A boy waves.")) == ["", "a boy waves."]


@given(st.lists(st.sampled_from(["boy", "runs", "home."]), min_size=1, max_size=20))
def test_the_parts_of_a_long_caption_fit_the_model_and_lose_no_word(words):
    found = parts(" ".join(words), lambda text: len(text.split()), 10)
    assert " ".join(found).split() == words
    assert max(len(part.split()) for part in found) < 10
