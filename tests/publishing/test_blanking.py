import cv2
import numpy as np
import pytest

from manga109story.geometry import shift
from manga109story.publishing.blanking import blank_bubbles

Y, X = np.mgrid[:240, :320]
CENTRE, RADII, BUBBLE, TEXT = (160, 120), (130, 90), (29, 29, 292, 212), (75, 85, 250, 160)


def dots(spacing, darkness):
    """A screentone at 45 degrees, a little blurred as in a scan."""
    waves = np.cos(2 * np.pi * (X + Y) / spacing) + np.cos(2 * np.pi * (X - Y) / spacing)
    return cv2.GaussianBlur(np.where(waves > np.quantile(waves, 1 - darkness), 0, 255).astype(np.uint8), (0, 0), 0.6)


GROUNDS = {
    "paper": (np.full((240, 320, 3), 250), 0),
    "colour": (np.full((240, 320, 3), (40, 170, 220)), 0),
    "black": (np.zeros((240, 320, 3)), 255),
    "gradient": (np.dstack([X * 0 + 60, 150 + Y // 3, 250 - X // 8]), 0),
    "light tone": (np.dstack([dots(8.3, 0.1)] * 3), 0),
    "fine tone": (np.dstack([dots(5.7, 0.3)] * 3), 0),
    "faint tone": (np.dstack([200 + dots(6.3, 0.3) // 5] * 3), 0),
}


def drawn(ground, ink, words=("Who goes", "there?!")):
    """A page with one bubble, and its mask."""
    mask = cv2.ellipse(np.zeros((240, 320), np.uint8), CENTRE, (RADII[0] + 1, RADII[1] + 1), 0, 0, 360, 255, cv2.FILLED)
    page = np.where(mask[..., None] > 0, ground, 128).astype(np.uint8)
    cv2.ellipse(page, CENTRE, RADII, 0, 0, 360, (ink,) * 3, 2)
    for line, text in enumerate(words):
        cv2.putText(page, text, (80, 112 + 38 * line), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (ink,) * 3, 2, cv2.LINE_AA)
    return page, mask


def seen(page):
    """As from reading distance, where a screentone is a grey."""
    return cv2.GaussianBlur(page, (0, 0), 3).astype(int)


@pytest.mark.parametrize("texts", [[TEXT], []], ids=["texts known", "texts unknown"])
@pytest.mark.parametrize("name", GROUNDS)
def test_a_blanked_bubble_looks_as_it_did_before_it_was_lettered(name, texts):
    (page, mask), (empty, _) = drawn(*GROUNDS[name]), drawn(*GROUNDS[name], words=())
    blanked = blank_bubbles(page, mask, [BUBBLE], texts)
    assert np.abs(seen(page) - seen(empty)).max() > 60
    assert np.abs(seen(blanked) - seen(empty)).max() < 20
    assert blanked[90:155, 80:245].std() == pytest.approx(empty[90:155, 80:245].std(), rel=0.15, abs=1)
    assert np.array_equal(blanked[mask == 0], page[mask == 0])


def test_letters_that_touch_the_line_go_and_art_that_reaches_in_stays():
    page, mask = drawn(*GROUNDS["paper"], words=())
    cv2.rectangle(page, (150, 0), (170, 70), (0, 0, 0), cv2.FILLED)  # A lock of hair.
    cv2.rectangle(page, (30, 118), (70, 122), (0, 0, 0), cv2.FILLED)  # A dash.
    blanked = blank_bubbles(page, mask, [BUBBLE], [(32, 110, 80, 130)])
    assert (blanked[60, 160, 0], blanked[120, 50, 0], blanked[120, 30, 0]) == (0, 250, 0)


def test_a_face_that_is_drawn_beside_the_text_stays():
    face, mask = drawn(*GROUNDS["paper"], words=())
    for centre, radius in ((200, 120), 55), ((180, 110), 4), ((220, 110), 4):
        cv2.circle(face, centre, radius, (0, 0, 0), 2)
    page = cv2.putText(face.copy(), "Hi", (70, 130), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
    assert np.array_equal(blank_bubbles(page, mask, [BUBBLE], [(65, 100, 110, 135)]), face)


def test_bubbles_that_touch_each_keep_their_own_colour():
    (white, mask), (orange, _) = drawn(*GROUNDS["paper"]), drawn(*GROUNDS["colour"])
    page, mask = np.vstack([white[:205], orange[35:]]), np.vstack([mask[:205], mask[35:]])
    blanked = blank_bubbles(page, mask, [BUBBLE, shift(BUBBLE, 0, 170)], [TEXT, shift(TEXT, 0, 170)])
    assert (blanked[85:160, 75:250] == 250).all()
    assert (blanked[255:330, 75:250] == (40, 170, 220)).all()


@pytest.mark.parametrize("seed", range(12))
def test_any_mask_on_any_picture_changes_nothing_outside_it(seed):
    chance = np.random.default_rng(seed)
    height, width = chance.integers(1, 90, 2)
    page = chance.integers(0, 256, (height, width, 3), np.uint8) // chance.choice([1, 40]).astype(np.uint8)
    mask = (cv2.blur(chance.random((height, width)), (15, 15)) > chance.choice([0, 0.5])).astype(np.uint8) * 255
    boxes = [tuple(chance.integers(-20, 100, 4).tolist()) for _ in range(seed % 4)]
    blanked = blank_bubbles(page, mask, [(0, 0, width, height), *boxes], boxes)
    assert np.array_equal(blanked[mask == 0], page[mask == 0])
