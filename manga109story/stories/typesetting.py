"""Setting one speech as a block of type: centred lines for English, columns from the right for Japanese."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import budoux
from fontTools.ttLib import TTFont, TTLibError
from PIL import Image, ImageDraw, ImageFont
from pylopdf_fonts_jp import sans_path

from manga109story.errors import Manga109StoryError
from manga109story.storage import files

NOTO = Path(sans_path())
LEADING = 1.2  # From line to line, in ems.
LINE_LIMITS = range(4, 31)  # In ems. Shorter lines and longer ones are hard to read.
LONGEST_PHRASE = 7  # A longer Japanese phrase is broken up, or it would force a tall bubble.

JAPANESE = re.compile("[ぁ-ヿ一-鿿ｦ-ﾟ！？。]")
WORD = re.compile(r"[ァ-ー]{1,5}[ぁ-ゖ]?|[一-鿿々]{0,4}[ぁ-ゖ]{1,4}|[一-鿿々]{1,4}|[A-Za-z0-9]{1,8}|.")  # Roughly.
SMALL_KANA = "ぁぃぅぇぉっゃゅょゎゕゖァィゥェォッャュョヮヵヶ"
OPENING, CLOSING = "「『（【〈《〔［([", "」』）】〉》〕］)]"
NEVER_FIRST = SMALL_KANA + CLOSING + "、。，．,.！？!?・：；ー〜～…‥々ゝゞン♪♡"
# Vertical forms are made from the horizontal glyphs, as Pillow has OpenType's `vert` only where libraqm is present.
TURNED = OPENING + CLOSING + "ー〜～~…‥—―–-－＝=：；"
NUDGES = dict.fromkeys("、。，．", 0.6) | dict.fromkeys(SMALL_KANA, 0.1)  # To the upper right, in ems.
CELL = re.compile(r"[!?！？]{2}|(?<![0-9])[0-9]{2}(?![0-9])|.")  # Such pairs stand side by side in one cell.


class Block(NamedTuple):
    lines: tuple[str, ...]
    vertical: bool
    font: ImageFont.FreeTypeFont

    @property
    def size(self) -> tuple[int, int]:
        along = math.ceil(max(length(line, self.vertical, self.font) for line in self.lines))
        across = math.ceil(len(self.lines) * LEADING * self.font.size)
        return (across, along) if self.vertical else (along, across)


def checked_font(name: Path | str | None, speeches: Iterable[str]) -> Path:
    """The named font or Noto Sans JP, unless it would draw an empty box for any character."""
    font = files.named(name or NOTO).absolute()
    try:
        with font.open("rb") as file:
            glyphs = TTFont(file, fontNumber=0, lazy=True).getBestCmap() or {}
    except (OSError, UnicodeError, TTLibError, AssertionError) as error:  # fontTools asserts on a cut-off file.
        raise Manga109StoryError(f"{font} cannot be read as a font ({error}). Name a TTF or OTF file.") from None
    missing = sorted({letter for speech in speeches for letter in printed(speech) if ord(letter) not in glyphs})
    if missing:
        names = ", ".join(f"{letter} (U+{ord(letter):04X})" for letter in missing[:10])
        raise Manga109StoryError(f"{font.name} has no glyph for {names}. Name a font that has with --font.")
    return font


def printed(speech: str) -> str:
    """The speech with its accents composed, its kana at full width, and without the characters that have no shape."""
    speech = re.sub("[｡-ﾟ]+", lambda half_width: unicodedata.normalize("NFKC", half_width[0]), speech)
    visible = (letter for letter in unicodedata.normalize("NFC", speech) if unicodedata.category(letter) != "Cf")
    return " ".join(re.sub("[\ufe00-\ufe0f]", "", "".join(visible)).split())


def blocks(speech: str, font: ImageFont.FreeTypeFont) -> list[Block]:
    """Each way to break a speech into lines."""
    speech = printed(speech)
    vertical = 2 * len(JAPANESE.findall(speech)) > len(re.findall("[A-Za-z]", speech))
    units = phrases(speech) if vertical else re.findall(r".+?(?:[-—](?=\w)| |$)", speech)
    wrappings = []
    for ems in LINE_LIMITS:
        lines = [""]
        for unit in units:
            if lines[-1] and length((lines[-1] + unit).strip(), vertical, font) > ems * font.size:
                lines.append("")
            lines[-1] += unit
        wrappings.append(tuple(line.strip() for line in lines))
    return [Block(lines, vertical, font) for lines in dict.fromkeys(wrappings)]


@cache
def phrases(speech: str) -> list[str]:
    """The pieces between which a column may break, under kinsoku shori. No character is left alone."""
    units: list[str] = []
    for phrase in budoux.load_default_japanese_parser().parse(speech):
        for unit in [phrase] if len(phrase) <= LONGEST_PHRASE else WORD.findall(phrase):
            if units and (unit.lstrip()[:1] in NEVER_FIRST or units[-1][-1] in OPENING or len(units[-1]) == 1):
                units[-1] += unit
            else:
                units.append(unit)
    return units


def length(line: str, vertical: bool, font: ImageFont.FreeTypeFont) -> float:
    return len(CELL.findall(line)) * font.size if vertical else font.getlength(line)


def render(block: Block) -> Image.Image:
    """The block's ink, with a margin of one em for glyphs that overhang."""
    em, (width, height) = round(block.font.size), block.size
    ink = Image.new("L", (width + 2 * em, height + 2 * em))
    for number, line in enumerate(block.lines):
        across = round((number + 0.5) * LEADING * em)
        if not block.vertical:
            write(ink, em + width / 2, em + across, line, block.font)
            continue
        for row, cell in enumerate(CELL.findall(line)):
            tile, nudge = Image.new("L", (2 * em, 2 * em)), NUDGES.get(cell, 0) * em
            write(tile, em + nudge, em - nudge, unicodedata.normalize("NFKC", cell) if cell[1:] else cell, block.font)
            tile = tile.rotate(-90) if cell in TURNED else tile
            ink.paste(255, (width - across, round((row + 0.5) * em)), tile)
    return ink


def write(ink: Image.Image, x: float, y: float, text: str, font: ImageFont.FreeTypeFont) -> None:
    """Centre the text's em box on a point. In Japanese fonts that box's middle is 0.38 em above the baseline."""
    ImageDraw.Draw(ink).text((x, y + 0.38 * font.size), text, fill=255, font=font, anchor="ms")
