import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manga109story.casting.mending import mended
from manga109story.language.t5 import readable
from manga109story.workspace.cast_file import Member

NAMES = {
    "相川仁": "Jin",
    "メル": "Mel",
    "母": "Mother",
    "Aの母": "A's Mother",
    "Keitarō": "Keitaro",
    "桜野すずめ": "Suzume",
}
CAST = [Member(name=name, english=english) for name, english in (NAMES | {"桜野ツバメ": "Tsubame"}).items()]


@pytest.mark.parametrize(
    ("reply", "caption"),
    [
        ("Mel  waves… at a café.", "Mel  waves… at a café."),
        ("メル waves at 相川さん and ｽｽﾞﾒ.", "Mel waves at Jin and Suzume."),
        ("メル points at 古本屋.", "Mel points at something."),
        ("A boy <相川 仁> meets Aの母, 母 and Keitarō.", "A boy (Jin) meets A's Mother, Mother and Keitaro."),
        ("Mel (メル) sees すずめとツバメ ♥.", "Mel sees Suzume and Tsubame."),
        ("メル says どうした!?腹痛いのか? and leaves.", "Mel says something and leaves."),
        ("桜野 hits メル.", "Someone hits Mel."),
        ('メル says "こんにちは、メル！" and waves.', "Mel says something and waves."),
        ("メル shouts, 「やめて！」 Then she runs.", "Mel shouts something. Then she runs."),
        ('A girl called "メル" shouts "相川仁".', 'A girl called "Mel" shouts something.'),
        ('She says "Hi, メル~!"', 'She says "Hi, Mel!"'),
        ("A door slams (バタン) with a ドン sound.", "A door slams with a sound."),
        ('He says "Привет" to Zoë.', "He says something to Zoe."),
        ("メルは走る。仁が見る。", ""),
    ],
)
def test_names_become_english_and_dialogue_is_left_out(reply, caption):
    assert mended(reply, CAST) == caption


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.sampled_from([*NAMES, "こんにちは", " says ", *' "「」()\\\x00', "🙂"]) | st.text(max_size=2), max_size=12
    )
)
def test_any_reply_becomes_readable_with_no_romanised_dialogue(pieces):
    caption = mended("".join(pieces), CAST)
    assert readable(caption) and "nnichi" not in caption
