import numpy as np
import pytest

from manga109story.scoring.intervals import interval, pooled_mean


def test_every_script_counts_once_and_pages_without_a_value_do_not():
    assert pooled_mean([[True, True, True], [False], None, []]) == 0.75
    assert pooled_mean([None, []]) is interval([[True, False], None]) is None


def test_the_interval_of_a_plain_mean_is_the_textbooks():
    values = np.random.default_rng(1).normal(5, 2, 400)
    half = 1.96 * values.std() / 20
    assert interval(list(values)) == pytest.approx((values.mean() - half, values.mean() + half), abs=0.02)


def test_panels_that_fail_together_do_not_narrow_the_interval():
    pages = [number % 3 == 0 for number in range(30)]
    assert interval([[each] * 8 for each in pages]) == interval(pages)
