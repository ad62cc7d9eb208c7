"""Finding the dialogue in a text: what stands in quotation marks, or after a speaker's name and a colon."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# An apostrophe, or the mark of inches, has a letter or digit before it; an opening quotation mark has none.
QUOTATION = re.compile(
    r"[「｢]((?:[^「」｢｣]|[「｢][^「」｢｣]*[」｣])*)[」｣]"
    r"|『([^『』]*)』(?!(?<![。！？!?…]』)(?:[のがをはにもで]|という))"  # Before such a particle it is a title.
    r"|«([^«»]*)»|»([^«»]*)«|〝([^〝〟〞]*)[〟〞]|＂([^＂]*)＂"
    r"""|(?:“|„|(?<![A-Za-z0-9])")([^"“”„]*)(?:”|["“](?![A-Za-z]))"""  # People mix straight and curly marks.
    r"|(?<!\w)['‘](?=[A-Z])((?:[^'‘’]|(?<=\w)['’](?=\w))*)['’](?!\w)"
)
# Words that head a description, where a name would head a speech.
HEADING = (
    r"(?i:panel|page|scene|act|part|chapter|episode|title|story|setting|place|location|time|date|note|description"
    r"|action|visual|image|art|background|foreground|characters?|cast|style|mood|camera|shot|view|angle|close-?up"
    r"|int|ext|cut|fade|flashback|meanwhile|later|then|next|finally|suddenly|morning|noon|afternoon|evening|night|day)\b"
    r"|場所|場面|時間|背景|舞台|題名|タイトル|シーン|ページ|登場人物"
)
NAME_WORD = rf"(?!{HEADING})(?:(?i:mrs?|ms|dr)\.|[A-ZÀ-Þ][\w'’-]{{0,20}})"
NAME = rf"{NAME_WORD}(?: (?:(?:& |and )?{NAME_WORD}|#?\d)){{0,2}}|(?!{HEADING})[ぁ-ヿ一-鿿々ｦ-ﾟ]{{1,8}}[A-ZＡ-Ｚ]?"
# RUBY: or Ruby (whispering): at the start of a line or a sentence.
SPEAKER = re.compile(
    rf"(?:^|(?<=[.!?…\"”] )|(?<=[。！？」]))({NAME}) ?(?:[(（][^()（）\n]{{0,60}}[)）])?[:：](?!\d|//) ?", re.M
)
SPEECH_START = re.compile(f"{SPEAKER.pattern}|{QUOTATION.pattern}", re.M)
DIRECTION = re.compile(r"\A[(（][^()（）]*[)）] ?(?=\S)")  # RUBY: (whispering) Wait!


class Speech(NamedTuple):
    start: int
    stop: int
    """Its span in the text, with its quotation marks or its speaker's name."""
    words: str
    ends_sentence: bool


def speeches(text: str) -> Iterator[Speech]:
    """The speeches of a text, in order. One without quotation marks ends with its line, or at the next speaker."""
    position = 0
    while found := SPEECH_START.search(text, position):
        position = found.end()
        if not found[1]:
            is_final = found[0][-1] in "」｣』" or found[0][-2] in ".!?…。！？"
            yield Speech(*found.span(), _words(found), is_final)
            continue
        following = SPEAKER.search(text, position + 1)
        stop = following.start() if following else len(text)
        line = text[position:stop].partition("\n")[0].rstrip()
        words = DIRECTION.sub("", line)
        is_narration = words[:1].islower() and not found[1].isupper()  # Monday: the park is empty.
        if words and not is_narration and not QUOTATION.match(words):
            position += len(line)
            yield Speech(found.start(), position, " ".join(words.split()), True)


def dialogue(text: str) -> list[str]:
    return [speech.words for speech in speeches(text) if speech.words]


def quoted(text: str) -> list[str]:
    """Only the speeches that stand in quotation marks."""
    return [words for words in map(_words, QUOTATION.finditer(text)) if words]


def _words(quotation: re.Match[str]) -> str:
    return " ".join(quotation[quotation.lastindex or 0].split()).rstrip(",")
