import pytest

from manga109story.sharing.withholding import without_unknown_speech, without_unknown_value


@pytest.mark.parametrize(
    ("caption", "packed"),
    [
        ('At 5:30 she says, "Give me that" and leaves.', 'At 5:30 she says, "…" and leaves.'),
        ("She says: Give me that. Now.", "She says: …"),
        ("She shouts, give me that!", "She shouts, …"),
        ("RUBY: Give me that", "RUBY: …"),
        ("Boy: うちの近所", "Boy: …"),
        ("Ruby, »Give me that«", "Ruby, …"),
        ('Ruby goes “Give me that" twice.', "Ruby goes …"),
        ('Ruby goes "he said "give me that" to me".', "Ruby goes …"),
        ('A 6" nail, and "Give me that"', "A 6…"),
        ("She says 'the boys' room is mine'.", "She says …"),
        ("She says 'one' and he says 'two'.", "She says '…' and he says '…'."),
        ("The bubble reads *Give me that*.", "The bubble reads …"),
        ("She calls out to him, Give me that!", "She calls out to him, …"),
        ("She turns. Give me that, says the boy.", "She turns. …, says the boy."),
        ("少女が座る。少年がうちの近所だと言う。", "少女が座る。…と言う。"),
        ("少年が「うちの近所」と言う。", "少年が「…」と言う。"),
    ],
)
def test_what_may_be_speech_is_left_out(caption, packed):
    assert without_unknown_speech(caption, []) == packed


def test_narration_stays():
    caption = "A girl with short hair, Ruby, asks for bread. A boy, smiling, says that he reads a book, Ruby's."
    assert without_unknown_speech(caption, []) == caption


def test_a_field_may_be_a_bare_line_of_dialogue():
    assert [without_unknown_value(each, []) for each in ("うちの近所", "joy")] == ["…", "joy"]
