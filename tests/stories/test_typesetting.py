import numpy as np
import pytest
from PIL import ImageFont

from manga109story.errors import Manga109StoryError
from manga109story.stories.typesetting import Block, blocks, checked_font, render

FONT = ImageFont.truetype(checked_font(None, []), 40)


def ink(*lines):
    """The x and y of a vertical block's ink, from the block's middle."""
    picture = render(Block(lines, True, FONT))
    y, x = np.nonzero(np.asarray(picture) > 128)
    return x - picture.width / 2, y - picture.height / 2


def test_english_is_horizontal_and_breaks_between_words():
    speech = "I never said that I would give the 傘 back."
    shapes = blocks(speech, FONT)
    assert len(shapes) > 3
    assert all(not block.vertical and " ".join(block.lines) == speech for block in shapes)


def test_japanese_columns_keep_the_line_start_rules():
    speech = "ちょっと、スーパーコンピューター（チョコ）を「ぜったい」買ってきてーっ！？"
    for block in blocks(speech, FONT):
        assert block.vertical and "".join(block.lines) == speech
        assert not any(line[0] in "、ょっューッン）」！？" or line[-1] in "（「" for line in block.lines)


@pytest.mark.parametrize("mark", "ー…〜―")
def test_long_marks_run_down_the_column(mark):
    x, y = ink(mark)
    assert np.ptp(y) > 2 * np.ptp(x)


@pytest.mark.parametrize("mark", "、。")
def test_stops_sit_in_the_upper_right_of_their_cell(mark):
    x, y = ink(mark)
    assert x.min() > 0 > y.max()


def test_the_first_column_is_on_the_right():
    x, y = ink("一", "■■■")
    assert x[y > 0].max() < 0 < x[y < 0].max()


def test_a_missing_glyph_is_named():
    assert checked_font(None, ["Cafe\u0301 漢字\u200b ♥\ufe0f"]).is_file()
    with pytest.raises(Manga109StoryError, match=r"no glyph for 🙂 \(U\+1F642\)"):
        checked_font(None, ["Hi 🙂"])


@pytest.mark.parametrize("content", [b"", b"not a font at all", checked_font(None, []).read_bytes()[:2000]], ids=len)
def test_a_file_that_is_no_font_is_named(tmp_path, content):
    (tmp_path / "bad.ttf").write_bytes(content)
    with pytest.raises(Manga109StoryError, match=r"bad\.ttf cannot be read as a font"):
        checked_font(tmp_path / "bad.ttf", ["Hi"])
