import cv2
import numpy as np
import pytest

from manga109story.annotate.bubbles import bubble_of, find_bubbles
from manga109story.annotate.lettering import Lettering
from manga109story.annotate.outline import bounds
from manga109story.examples.art import draw_spread
from manga109story.geometry import iou
from testbed.labelled_bubbles import read_pages, score

SHAPE = (1170, 827)
PANEL = (60, 80, 770, 640)
PANELS = [PANEL, (60, 670, 770, 1100)]
SEEDS = range(6)
WORDS = ["WHERE", "have", "YOU", "been", "today", "NEVER", "mind", "THAT"]
KINDS = [
    *("oval", "tailed", "narration", "cloud", "spiky", "joined", "broken", "dashed"),
    *("open to the gutter", "across the gutter", "grey", "screentone", "black"),
]


def draw_art(rng):
    """Two panels of white paper, tones and pen strokes."""
    page = np.full(SHAPE, 255, np.uint8)
    for x0, y0, x1, y1 in PANELS:
        panel = page[y0:y1, x0:x1]
        for _ in range(4):
            cv2.circle(panel, rng.integers(0, 600, 2).tolist(), int(rng.integers(50, 140)), int(rng.integers(220)), -1)
        for _ in range(8):
            cv2.line(panel, *rng.integers(-100, 800, (2, 2)).tolist(), 0, 2, cv2.LINE_AA)
        cv2.rectangle(page, (x0, y0), (x1 - 1, y1 - 1), 0, 3)
    return page


def write(page, rng, x, y, grey=0, vertical=False):
    """Letter three lines or columns around (x, y), and return their tight box."""
    ink = np.zeros(SHAPE, np.uint8)
    for line, word in enumerate(rng.choice(WORDS, 3)):
        pieces = [(word, x - 32, y - 16 + 22 * line)]
        if vertical:
            pieces = [(letter, x - 28 + 21 * line, y - 26 + 18 * row) for row, letter in enumerate(word.upper())]
        for text, *origin in pieces:
            cv2.putText(ink, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.65, 255, 2, cv2.LINE_AA)
    page[:] = page + (grey - page.astype(float)) * (ink / 255)
    return bounds(ink)


def draw_shape(kind, rng, x, y):
    """The inside of a bubble, and the middles of its texts."""
    shape, middles = np.zeros(SHAPE, np.uint8), [(x, y)]
    width, height = rng.integers(75, 105, 2).tolist()
    angles = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    radii = {"spiky": 0.9 + 0.06 * np.abs(np.arange(240) % 20 - 10), "cloud": 1 + 0.15 * np.abs(np.sin(5 * angles))}
    rim = np.stack([width * np.cos(angles), height * np.sin(angles)], axis=1) * np.c_[radii.get(kind, np.ones(240))]
    if kind == "narration":
        rim = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width - 20, height - 20)
    if kind == "joined":
        middles.append((x + width, y + height + 10))
    for middle in middles:
        cv2.fillPoly(shape, [(rim + middle).astype(np.int32)], 255)
    if kind == "tailed":
        cv2.fillPoly(shape, [np.array([[x - 25, y], [x + 30, y], [x + 45, y + height + 50]])], 255)
    return shape, middles


def draw_page(kind, seed):
    """A page with one bubble: the page, its text boxes and the true mask."""
    rng = np.random.default_rng(seed)
    page = draw_art(rng)
    x, y = rng.integers(250, 400, 2).tolist()
    y = {"open to the gutter": PANEL[1] + 55, "across the gutter": PANEL[3] - 20}.get(kind, y)
    shape, middles = draw_shape(kind, rng, x, y)
    rows, columns = np.indices(SHAPE)
    dots = np.where((rows % 4 < 2) & (columns % 4 < 2), 60, 255)
    page = np.where(shape, {"grey": 170, "black": 0, "screentone": dots}.get(kind, 255), page).astype(np.uint8)
    rim = cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0]
    strokes = {"broken": [rim[12:]], "dashed": [rim[start : start + 12] for start in range(0, len(rim), 22)]}
    cv2.polylines(page, strokes.get(kind, [rim]), False, 255 if kind == "black" else 0, 2, cv2.LINE_AA)
    if kind == "open to the gutter":
        page[: PANEL[1] - 2], shape[: PANEL[1]] = 255, 0
    texts = [write(page, rng, *middle, 255 if kind == "black" else 0, vertical=seed % 2) for middle in middles]
    return page, texts, shape


def overlap(mask, truth):
    return np.count_nonzero(mask & truth) / np.count_nonzero(mask | truth)


def assert_found(result, truth):
    boxes, mask = result
    assert len(boxes) == 1
    assert iou(boxes[0], bounds(truth)) >= 0.8
    assert overlap(mask, truth) >= 0.9


@pytest.mark.parametrize("annotated", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_the_mask_has_the_drawn_shape(kind, annotated):
    for seed in SEEDS:
        page, texts, truth = draw_page(kind, seed)
        assert_found(find_bubbles(page, texts if annotated else None, PANELS), truth)


@pytest.mark.parametrize("kind", ["oval", "spiky", "joined", "narration", "open to the gutter"])
def test_a_bubble_that_the_annotators_missed_is_found(kind):
    for seed in SEEDS:
        page, _, truth = draw_page(kind, seed)
        assert_found(find_bubbles(page, [], PANELS), truth)


@pytest.mark.parametrize("annotated", [True, False])
@pytest.mark.parametrize("zoom", [0.7, 1.85, 3.42])
def test_the_size_of_the_scan_does_not_matter(zoom, annotated):
    page, texts, truth = draw_page("tailed", 0)
    page, truth = (cv2.resize(image, None, fx=zoom, fy=zoom) for image in (page, truth))
    texts, panels = ([tuple(round(edge * zoom) for edge in box) for box in boxes] for boxes in (texts, PANELS))
    assert_found(find_bubbles(page, texts if annotated else None, panels), truth)


@pytest.mark.parametrize("annotated", [True, False])
def test_a_grey_grainy_scan_gives_the_same_bubble(annotated):
    for seed in SEEDS:
        page, texts, truth = draw_page("cloud", seed)
        faded = 50 + 0.6 * page + np.random.default_rng(seed).normal(0, 8, SHAPE)
        scan = cv2.imdecode(cv2.imencode(".jpg", faded.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 0)
        assert_found(find_bubbles(scan, texts if annotated else None, PANELS), truth)


@pytest.mark.parametrize("ground", [255, 150, 0])
def test_text_on_the_art_has_no_bubble(ground):
    page = np.full(SHAPE, ground, np.uint8)
    small_panel = (300, 300, 520, 520)
    cv2.rectangle(page, small_panel[:2], small_panel[2:], 255 - ground, 3)
    texts = [write(page, np.random.default_rng(0), 410, y, 0 if ground else 255) for y in (410, 800)]
    for given in (texts, None):
        boxes, mask = find_bubbles(page, given, [small_panel])
        assert boxes == []
        assert not mask.any()


def test_a_page_of_prose_is_not_one_bubble():
    page = np.full(SHAPE, 255, np.uint8)
    for y in range(80, 1100, 22):
        cv2.putText(page, " ".join(WORDS * 2), (50, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0, 2)
    for texts in ([bounds(255 - page)], None):
        assert find_bubbles(page, texts, [])[0] == []


def test_the_white_halo_of_letters_is_not_a_bubble():
    letters = np.full(SHAPE, 255, np.uint8)
    text = write(letters, np.random.default_rng(0), 400, 400)
    page = np.where(cv2.erode(letters, np.ones((9, 9), np.uint8)) < 255, letters, 90).astype(np.uint8)
    assert find_bubbles(page, [text], PANELS)[0] == []


def test_a_face_is_not_a_bubble():
    page = draw_art(np.random.default_rng(0))
    for grey, thickness in ((255, -1), (0, 2)):
        cv2.circle(page, (400, 300), 70, grey, thickness)
    for eye in (375, 425):
        cv2.ellipse(page, (eye, 285), (6, 10), 0, 0, 360, 0, -1)
    cv2.ellipse(page, (400, 320), (22, 14), 0, 0, 180, 0, 2)
    assert find_bubbles(page, None, PANELS)[0] == []


def test_a_text_box_larger_than_its_bubble_still_finds_it():
    page, _, truth = draw_page("oval", 0)
    x0, y0, x1, y1 = bounds(truth)
    assert_found(find_bubbles(page, [(x0 - 10, y0 - 10, x1 + 20, y1 + 50)], PANELS), truth)


def test_a_view_of_a_spread_and_the_order_of_boxes_change_nothing():
    page, texts, _ = draw_page("joined", 1)
    boxes, mask = find_bubbles(page, texts, PANELS)
    view = np.hstack([page, page])[:, SHAPE[1] :]
    view.flags.writeable = False
    other_boxes, other_mask = find_bubbles(view, texts[::-1], PANELS[::-1])
    assert other_boxes == boxes
    assert np.array_equal(other_mask, mask)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (3000, 1), (3000, 600), (40, 30), (1170, 1654)])
def test_any_image_with_any_boxes_gives_a_well_formed_result(shape):
    rng = np.random.default_rng(0)
    blobs = cv2.resize(rng.integers(0, 2, (40, 40), np.uint8) * 255, shape[::-1])
    corners = rng.integers(-50, min(shape) + 50, (6, 2, 2))
    strays = [tuple(box) for box in np.sort(corners, axis=1).reshape(-1, 4).tolist()] + [(0, 0, 0, 0), (9, 9, 0, 0)]
    for page in (np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8), blobs):
        for texts in (None, strays):
            boxes, mask = find_bubbles(page, texts, strays)
            assert (mask.shape, mask.dtype) == (shape, np.uint8)
            assert set(np.unique(mask)) <= {0, 255}
            for x0, y0, x1, y1 in boxes:
                assert all(type(edge) is int for edge in (x0, y0, x1, y1))
                assert 0 <= x0 < x1 <= shape[1] and 0 <= y0 < y1 <= shape[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_example_books_bubbles_are_found_and_their_eyes_are_not(seed):
    spread = draw_spread(seed)
    texts = [text.box for panel in spread.panels for text in panel.texts]
    boxes, mask = find_bubbles(np.asarray(spread.image.convert("L")), texts, [panel.box for panel in spread.panels])
    assert len(boxes) == len(texts)
    assert overlap(mask, spread.bubble_mask) >= 0.9


@pytest.mark.parametrize("annotated", [True, False])
def test_real_pages_match_their_labels(shared, annotated):
    pages = [page for page in read_pages(shared / "open_manga") if page.bubbles is not None]
    found = [find_bubbles(page.grey, page.texts if annotated else None, page.panels)[0] for page in pages]
    f1, area_iou = score(pages, found)
    assert f1 >= 0.95
    assert area_iou >= 0.9


def test_a_text_names_the_bubble_whose_shape_covers_it():
    mask = cv2.circle(np.zeros(SHAPE, np.uint8), (300, 300), 200, 255, -1)
    boxes = [(100, 100, 500, 500), (100, 100, 140, 140), (600, 600, 640, 660)]
    for x0, y0, x1, y1 in boxes[1:]:
        mask[y0:y1, x0:x1] = 255
    texts = {"large": (250, 250, 350, 350), "small": (110, 110, 130, 130), "loose": (560, 560, 700, 700)}
    assert [bubble_of(text, boxes, mask) for text in texts.values()] == [0, 1, 2]
    assert bubble_of((460, 460, 500, 500), boxes, mask) is None  # In the box, but not in the shape.
    assert bubble_of(texts["large"], [], mask) is None


def draw_box(fill, ground, corners, line=True):
    """A colour page with a lettered box: the page, the text's box and the true mask."""
    page, letters = np.full((*SHAPE, 3), ground, np.uint8), np.full(SHAPE, 255, np.uint8)
    truth = cv2.fillPoly(np.zeros(SHAPE, np.uint8), [np.array(corners)], 255)
    page[truth > 0] = np.broadcast_to(fill, page.shape)[truth > 0]
    if line:
        cv2.polylines(page, [np.array(corners)], True, (0, 0, 0), 2)
    text = write(letters, np.random.default_rng(0), 340, 338)
    return (page * (letters[..., None] / 255)).astype(np.uint8), text, truth


@pytest.mark.parametrize(
    ("fill", "ground", "line"),
    [
        ((30, 160, 220), (90, 110, 60), True),
        ((30, 160, 220), (220, 190, 90), False),  # Both are the same grey.
        ((255, 255, 255), (40, 30, 30), False),
        (np.clip(2 * np.arange(SHAPE[0]) - 500, 0, 255)[:, None, None], (255, 255, 255), True),
    ],
    ids=["coloured", "told by colour alone", "no line on dark art", "gradient"],
)
def test_a_narration_box_is_found_whatever_fills_it(fill, ground, line):
    page, text, truth = draw_box(fill, ground, ((294, 294), (390, 294), (390, 380), (294, 380)), line)
    for texts, read in (([text], []), (None, [Lettering(text, sure=True)])):
        boxes, mask = find_bubbles(page, texts, PANELS, read)
        assert len(boxes) == 1
        assert overlap(mask, truth) >= 0.85


def test_a_board_in_perspective_is_a_sign():
    page, text, _ = draw_box((255, 255, 255), (90, 110, 60), ((270, 260), (420, 290), (410, 410), (265, 390)))
    assert find_bubbles(page, [text], PANELS)[0] == []


def test_a_screen_with_a_drawing_beside_its_words_is_no_bubble():
    page, text, _ = draw_box((255, 255, 255), (90, 110, 60), ((280, 270), (480, 270), (480, 400), (280, 400)))
    assert len(find_bubbles(page, [text], PANELS)[0]) == 1
    cv2.circle(page, (430, 335), 32, (0, 0, 0), 2)
    assert find_bubbles(page, [text], PANELS)[0] == []


def test_a_framed_page_of_prose_is_not_one_bubble():
    page = np.full(SHAPE, 255, np.uint8)
    for y in range(180, 1000, 22):
        cv2.putText(page, " ".join(WORDS + WORDS[:3]), (110, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0, 2)
    text = bounds(255 - page)
    cv2.rectangle(page, (text[0] - 30, text[1] - 30), (text[2] + 30, text[3] + 30), 0, 2)
    assert find_bubbles(page, [text], [])[0] == []


def test_a_bubble_with_three_small_dots_is_found_without_its_text():
    page = draw_art(np.random.default_rng(0))
    truth = cv2.ellipse(np.zeros(SHAPE, np.uint8), (400, 300), (30, 50), 0, 0, 360, 255, -1)
    page[truth > 0] = 255
    cv2.ellipse(page, (400, 300), (30, 50), 0, 0, 360, 0, 2)
    for y in (290, 298, 306):
        page[y : y + 3, 399:402] = 0
    assert_found(find_bubbles(page, None, PANELS), truth)
