import json

import numpy as np
import pytest

from manga109story.errors import UsageError
from manga109story.stories.inputs import read_layout, read_scripts
from manga109story.stories.splitting import Scene
from manga109story.stories.typesetting import printed

LAYOUT = np.array([[0.55, 0.05, 0.95, 0.45], [0.05, 0.05, 0.5, 0.45], [0.05, 0.5, 0.95, 0.95]])
DRAWN = (384, 512)


def layout_from(folder, text):
    (folder / "layout.json").write_text(text)
    return np.array(read_layout(folder / "layout.json", None).fractions(DRAWN))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_scripts_are_read_without_their_markers_in_any_encoding(tmp_path, encoding):
    text = "Page 1\r\n1. Ruby runs. Fast.\r\nPanel 2\r\nRUBY: Wait!\r\n- ベンは『待って！』と叫んだ。\r\n"
    (tmp_path / "scripts.txt").write_bytes(text.encode(encoding))
    assert read_scripts(tmp_path / "scripts.txt") == [
        Scene("Ruby runs. Fast.", []),
        Scene("RUBY: Wait!", ["Wait!"]),
        Scene("ベンは『待って！』と叫んだ。", ["待って！"]),
    ]


def test_half_width_kana_are_lettered_at_full_width():
    assert printed("ﾀﾞﾒ｡") == "ダメ。"


def test_a_layout_may_have_comments_trailing_commas_and_a_fence(tmp_path):
    text = "[ // top\n [.55, .05, .95, .45,], [0.05, 0.05, 0.5, 0.45],\n [0.05, 0.5, 0.95, 0.95], /* wide */ ]"
    assert layout_from(tmp_path, text) == pytest.approx(LAYOUT)
    assert layout_from(tmp_path, f"```json\n{text}\n```\n") == pytest.approx(LAYOUT)


@pytest.mark.parametrize("size", [DRAWN, (827, 1170), (1152, 1536), (100, 100)])
def test_a_layout_in_pixels_or_percent_equals_the_one_in_fractions(tmp_path, size):
    assert layout_from(tmp_path, json.dumps((LAYOUT * (size * 2)).tolist())) == pytest.approx(LAYOUT)


def test_pixels_are_those_of_the_stated_page_or_else_of_the_models(tmp_path):
    assert layout_from(tmp_path, "[[0, 0, 384, 256]]").tolist() == [[0, 0, 1, 0.5]]
    assert layout_from(tmp_path, "{size: [768, 1024], boxes: [[0, 0, 384, 256]]}").tolist() == [[0, 0, 0.5, 0.25]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[0.05, 0.05, 95, 0.5]]", "not four fractions"),
        ("[[0, 0, 1, 0.5], [0, 256, 384, 512]]", "box 2"),
        ("[[200, 20, 160, 200], [20, 240, 340, 200]]", "inside out"),
        ('{"size": [100, 100], "boxes": [[0, 0, 384, 512]]}', "100×100 page"),
        ("[[0, 0, NaN, 1]]", "finite"),
        ("[[0, 0, 1, 1]\n[0, 0, 1, 1]]", "line 2"),
        ("[" * 5000, "not a layout"),
        (" " * 20_001, "over 20,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_layout_that_cannot_be_meant_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        layout_from(tmp_path, text)
