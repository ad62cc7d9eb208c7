import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from manga109story.checking.fit import Typical, fit

AXES = np.eye(32)
MANGA = AXES[-1]
TYPICAL = Typical(caption=0.5 * MANGA, panel=MANGA)


def panels(count):
    return AXES[:count] + MANGA


def captions(subjects):
    return (AXES[list(subjects)] + 0.5 * MANGA)[:, None]


@given(st.integers(1, 12).flatmap(lambda count: st.permutations(range(count))))
def test_every_caption_out_of_place_is_doubted_and_a_page_in_order_is_not(order):
    doubted = fit(captions(order), panels(len(order)), TYPICAL).doubted
    misplaced = np.array(order) != np.arange(len(order))
    assert doubted[misplaced].all()
    assert doubted.any() == misplaced.any()


def test_a_swap_blames_only_the_two():
    assert fit(captions([0, 3, 2, 1]), panels(4), TYPICAL).doubted.tolist() == [False, True, False, True]


@given(st.integers(1, 8))
def test_captions_that_fit_no_panel_are_doubted(count):
    assert fit(captions(range(10, 10 + count)), panels(count), TYPICAL).doubted.all()


def test_saying_manga_earns_nothing_and_another_subject_costs():
    result = fit(np.stack([captions([0])[0, 0], 2 * MANGA, AXES[20]])[:, None], panels(3), TYPICAL)
    assert result.matches.tolist() == [1, 0, -0.5]
    assert result.doubted.tolist() == [False, False, True]


@given(st.permutations([0, 20, 21]))
def test_a_long_caption_is_judged_by_the_part_that_describes_a_panel_wherever_that_stands(subjects):
    short = np.pad(captions([1]), [(0, 0), (0, 2), (0, 0)])
    result = fit(np.concatenate([captions(subjects).swapaxes(0, 1), short]), panels(2), TYPICAL)
    assert result.matches.round(3).tolist() == [1, 1]


def test_two_equal_panels_with_one_caption_are_no_swap():
    assert not fit(captions([0, 0, 1]), panels(2)[[0, 0, 1]], TYPICAL).doubted.any()
