import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manga109story.language.romanising import english_name, romanised
from manga109story.language.t5 import KNOWN, readable


@pytest.fixture(scope="module")
def t5():
    from huggingface_hub import hf_hub_download

    tokenizers = pytest.importorskip("tokenizers")
    return tokenizers.Tokenizer.from_file(hf_hub_download("google-t5/t5-small", "tokenizer.json"))


def test_the_real_tokenizer_reads_all_that_is_called_readable(t5):
    unknown = t5.token_to_id("<unk>")
    accepted = [chr(code) for code in range(0x20000) if readable(chr(code))]
    texts = [form for each in accepted for form in (f"a{each}a", each, each.lower())]
    assert [text for text, tokens in zip(texts, t5.encode_batch(texts), strict=True) if unknown in tokens.ids] == []
    assert {token for token in t5.get_vocab() if len(token) == 1} - KNOWN == {"▁", "\xad"}
    assert all(unknown in t5.encode(text).ids and not readable(text) for text in ("エリー", "Keitarō", "a~", "{a}"))


@pytest.mark.parametrize(
    ("name", "english"),
    [
        ("浦島景太郎", "Urashima Keitarou"),
        ("紺野みつね", "Konno Mitsune"),
        ("店長", "Tenchou"),
        ("田中先生", "Tanaka Sensei"),
        ("山田さん", "Yamada-san"),
        ("ひろみのお母さん", "Hiromi no Okaasan"),
        ("Aの母", "A no Haha"),
        ("女子生徒Ａ", "Joshi Seito A"),
        ("ジョン・スミス", "Jon Sumisu"),
        ("ｴﾘｰ", "Erii"),
        ("マッチョ", "Matcho"),
        ("ティファ", "Tifa"),
        ("のび太", "Nobita"),
        ("髙橋（少年）", "Takahashi (Shounen)"),
        ("Keitarō", "Keitaro"),
        ("Иван", "Ivan"),
        ("C++ (bot)", "C++ (bot)"),
    ],
)
def test_a_name_is_romanised(name, english):
    assert english_name(name) == english


def test_t5_tells_romanised_names_apart(t5):
    names = [
        "エリー",
        "ケイト",
        "大佐",
        "陽子",
        "洋子",
        "ヨウコ",
        "김철수",
        "이영희",
        "Иван",
        "ゆき",
        "ユキ",
        "Ζωή",
        "محمد",
        "🐱",
        "🐶",
    ]
    assert len({tuple(t5.encode(romanised(f"{name} runs.").lower()).ids) for name in names}) == len(names)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(st.characters() | st.sampled_from("のお母さんッーャ々ゞ ・"), max_size=20))
def test_any_text_becomes_readable_and_then_stays_as_it_is(text):
    once, name = romanised(text), english_name(text)
    assert readable(once) and romanised(once) == once
    assert readable(name) and name.isascii() and english_name(name) == name


def test_a_text_longer_than_the_dictionary_takes_is_romanised():
    assert romanised("猫" * 17_000).isascii()


def test_only_japanese_loads_the_dictionary():
    code = "import sys, manga109story.language.romanising as r; r.romanised('Zoë'); print('sudachipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
