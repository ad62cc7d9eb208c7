import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manga109story.errors import UsageError
from manga109story.storage import files


def test_only_a_home_folder_is_read_from_a_tilde(here, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(here))
    assert files.named("~/a.png") == here / "a.png"
    assert files.named("~draft.png").name == "~draft.png"


def test_an_output_cannot_be_a_folder_a_link_or_a_device(here):
    (here / "link").symlink_to("elsewhere")
    for path in here, here / "link", os.devnull:
        with pytest.raises(UsageError, match="Name a plain file"):
            files.output(path)


JAPANESE = ["風船の夢", "ルビーは走る。\n「待って！」", "ありがとうございます", "①ルビー～走る", "Ruby: 「待って」"]
WESTERN = ["Zoë runs.", "I’m home.", "Renée says “Wait!” – and runs…", "It costs £5.", "Não há ação", "Über die Straße"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, encoding) for text in JAPANESE + WESTERN for encoding in ("utf-8", "utf-8-sig", "utf-16")]
    + [(text, "cp932") for text in JAPANESE]
    + [(text, encoding) for text in WESTERN for encoding in ("cp1252", "utf-16-le")],
)
def test_a_typed_file_reads_the_same_however_it_was_saved(here, text, encoding):
    (here / "story.txt").write_text(text, encoding, newline="\r\n")
    assert files.read_typed("story.txt", len(text)) == text


@given(st.sampled_from(["", "BM", "GIF89a", "ID3", "# coding: latin-1\n", '<?xml encoding="Shift_JIS"?>']), st.text())
def test_utf_8_is_never_taken_for_something_else(start, rest):
    text = start + "".join(filter(str.isprintable, rest))
    assert files.decode(text.encode()) == text


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\x89PNG\r\n\x1a\n\0\0", "not text"), (b"a" * 11, "over 10"), ("あ".encode() * 99, "over 10")],
)
def test_a_picture_or_a_long_text_is_refused(here, content, message):
    (here / "story.txt").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        files.read_typed("story.txt", 10)
