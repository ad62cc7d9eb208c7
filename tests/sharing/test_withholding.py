import pytest

from manga109story.sharing.withholding import without_unknown_speech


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
    ],
)
def test_what_may_be_speech_is_left_out(caption, packed):
    assert without_unknown_speech(caption, []) == packed
