"""The `annotations` caption set: plain sentences on who is there and who says what. No model is involved.

T5 can read all of it. Dialogue in another script is not quoted, so its page's panels are told apart by their layout.
"""

import re
from collections import Counter
from collections.abc import Mapping

from manga109story.geometry import centre
from manga109story.language.quotes import fold
from manga109story.language.romanising import english_name, in_known_letters, is_foreign
from manga109story.schema import Character, Page, Panel, Text, is_named
from manga109story.workspace.caption_sets import ANNOTATIONS, Caption
from manga109story.workspace.cast import Cast, english_names

# Japanese is lettered without spaces, so its line breaks are layout and not word breaks.
BREAK_IN_JAPANESE = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef])\s*\n\s*|\s*\n\s*(?=[\u3000-\u9fff\uff00-\uffef])")
SENTENCE_ENDS = tuple(".!?…！？")
NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
LONG_SIDE = 1.4  # Times the other side, from which a panel is wide or tall.
SMALL, LARGE = 0.08, 0.3  # Shares of the page.
BRIEF, LENGTHY = 8, 30  # Letters of Japanese.
CLOSE, FAR = 0.45, 0.15  # A face's share of its panel's height.


def one_line(text: str) -> str:
    return " ".join(BREAK_IN_JAPANESE.sub("", text).split())


def describe(page: Page, cast: Cast | None = None) -> Caption:
    """`cast` names the speakers who are not drawn on the page. Without it, the dictionary does."""
    figures = page.contents()[1] or []
    names = english_names(cast or []) | {each.name: each.english for each in figures if each.english}
    foreign = any(map(is_foreign, {*"".join([*(each.text for each in page.texts), *(each.name for each in figures)])}))
    captions = {panel.id: _panel(panel, names, page if foreign else None) for panel in page.panels}
    count = "one panel" if len(captions) == 1 else f"{len(captions)} panels"
    return Caption(
        page=page.id,
        fingerprint=page.fingerprint,
        view="",  # It is derived anew for each row, and so never stale.
        captioner=ANNOTATIONS,
        panels=captions,
        story=" ".join([f"A page of {count}.", *captions.values()]),
    )


def _panel(panel: Panel, names: Mapping[str, str], laid_out_on: Page | None) -> str:
    figures = panel.characters or []
    names = {**names, **{each.name: each.english for each in figures if each.english}}
    people = _people([_called(each.name, names, each.english) for each in figures])
    sentences = [f"{_listed(people)} {'is' if len(people) == 1 else 'are'} in the panel."] if people else []
    if laid_out_on:
        sentences += [_frame(panel, laid_out_on), *_figures(panel, names)]
    sentences += _speech(panel, names)
    return " ".join(sentences) or ("A panel." if panel.texts is None else "A panel with no dialogue.")


def _speech(panel: Panel, names: Mapping[str, str]) -> list[str]:
    """A sentence for each line that can be quoted, and then one for all the other lines of each speaker."""
    sentences, unquoted = [], dict[str, list[Text]]()
    for text in panel.texts or []:
        speakers = _people([_called(name, names) for name in text.speakers or []])
        words = one_line(text.text)
        if quoted := "" if any(map(is_foreign, words)) else in_known_letters(words).strip():
            who = f"{_listed(speakers)} {'says' if len(speakers) == 1 else 'say'}" if speakers else "The text reads"
            sentences.append(f'{who} "{quoted}"' + ("" if quoted.endswith(SENTENCE_ENDS) else "."))
        elif words:
            who = f"{_listed(speakers)} {'speaks' if len(speakers) == 1 else 'speak'}" if speakers else "There is text"
            unquoted.setdefault(who, []).append(text)
    for who, texts in unquoted.items():
        places = Counter(_side(centre(text.box)[0], panel) for text in texts)
        where = [side if count == 1 else f"{_times(count)} {side}" for side, count in places.items()]
        letters = sum(len(fold(text.text)) for text in texts)
        length = ", briefly" if letters < BRIEF else ", at length" if letters > LENGTHY else ""
        sentences.append(f"{who} {_listed(where)}{length}.")
    return sentences


def _frame(panel: Panel, page: Page) -> str:
    width, height = panel.box[2] - panel.box[0], panel.box[3] - panel.box[1]
    share, (x, y) = width * height / (page.width * page.height), centre(panel.box)
    size = "small and " if share < SMALL else "large and " if share > LARGE else ""
    shape = "wide" if width > LONG_SIDE * height else "tall" if height > LONG_SIDE * width else "square"
    row, column = _third(y / page.height, "top", "middle", "bottom"), _third(x / page.width, " left", "", " right")
    number = 1 + [each.id for each in page.panels].index(panel.id)
    return f"Frame {number} of {len(page.panels)} is {size}{shape}, at the {row}{column} of the page."


def _figures(panel: Panel, names: Mapping[str, str]) -> list[str]:
    def placed(figure: Character) -> str:
        face = (figure.face[3] - figure.face[1]) / max(panel.box[3] - panel.box[1], 1) if figure.face else None
        shot = "" if face is None else "in close-up " if face > CLOSE else "far off " if face < FAR else ""
        side = _side(centre(figure.face or figure.bounds)[0], panel)
        return f"{_called(figure.name, names, figure.english)} is {shot}{side}."

    return list(dict.fromkeys(placed(each) for each in panel.characters or [] if is_named(each.name)))


def _side(x: float, panel: Panel) -> str:
    share = (x - panel.box[0]) / max(panel.box[2] - panel.box[0], 1)
    return _third(share, "on the left", "in the centre", "on the right")


def _third(share: float, first: str, second: str, third: str) -> str:
    return first if share < 1 / 3 else third if share > 2 / 3 else second


def _times(count: int) -> str:
    return "twice" if count == 2 else f"{NUMBERS[count] if count < len(NUMBERS) else count} times"


def _called(name: str, names: Mapping[str, str], english: str | None = None) -> str | None:
    """None for a catch-all."""
    return (english or names.get(name) or english_name(name) or None) if is_named(name) else None


def _people(names: list[str | None]) -> list[str]:
    named = list(dict.fromkeys(filter(None, names)))
    return named if all(names) else [*named, "someone else" if named else "Someone"]


def _listed(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
