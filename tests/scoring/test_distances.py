import numpy as np
import pytest

from manga109story.scoring.distances import frechet_distance, kernel_distance, paired_similarities


def rows(count, width, seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, width)) @ random.normal(size=(width, width)) + seed


@pytest.mark.parametrize(("count", "width"), [(200, 6), (10, 40)])
def test_the_frechet_distance_equals_the_textbook_formula(count, width):
    a, b = rows(count, width, 1), rows(count + 3, width, 2)
    first, second = np.cov(a.T), np.cov(b.T)
    root = np.sqrt(np.linalg.eigvals(first @ second).astype(complex)).real.sum()
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + first.trace() + second.trace() - 2 * root
    assert frechet_distance(a, b) == pytest.approx(expected, rel=1e-6)
    assert frechet_distance(a, a) == pytest.approx(0, abs=1e-8)


def test_kid_equals_the_sum_over_pairs():
    def mean(xs, ys):
        pairs = [(x, y) for i, x in enumerate(xs) for j, y in enumerate(ys) if xs is not ys or i != j]
        return np.mean([(x @ y / 4 + 1) ** 3 for x, y in pairs])

    a, b = rows(5, 4, 1), rows(7, 4, 2)
    assert kernel_distance(a, b) == pytest.approx(mean(a, a) + mean(b, b) - 2 * mean(a, b))


def test_clip_i_pairs_each_page_with_its_own():
    assert paired_similarities(np.eye(2), 3 * np.eye(2)) == pytest.approx([100, 100])
    assert paired_similarities(np.eye(2), np.eye(2)[::-1]) == [0, 0]
