"""Grouping lines into texts, each in reading order and without ruby. Distances are in thicknesses of a line."""

from manga109story.annotate.ocr.reader import KANJI, Reading
from manga109story.geometry import Box, centre

RUBY = 0.72  # Ruby is half the size of its base, but the finder's margins are not in proportion.
SIZES = 1.8  # How much the lines of one text differ in thickness, with a word in bold.
ALIGNED = 0.5  # Columns of one text start level. Rows start level, or are centred.
GAP = 0.6  # Between aligned lines.
# Between other lines. Staggered columns are the texts of two joined bubbles, unless their margins overlap.
LOOSE_COLUMNS, LOOSE_ROWS = -0.2, 0.2
SPACE = 0.5  # Between the pieces of one line.


def without_ruby(lines: list[Reading]) -> list[Reading]:
    bases = [line for line in lines if KANJI.search(line.text)]
    return [line for line in lines if not any(_is_ruby(line, base) for base in bases)]


def grouped(lines: list[Reading]) -> list[list[Reading]]:
    groups: list[list[Reading]] = []
    for line in lines:
        met = [group for group in groups if any(_belong_together(line, other) for other in group)]
        groups = [group for group in groups if group not in met]
        groups.append([line, *(other for group in met for other in group)])
    return groups


def words_of(lines: list[Reading]) -> str:
    """Columns from the right, or rows from the top, with a line break between them."""
    in_columns = max(lines, key=lambda each: len(each.text)).line.is_column
    rows: list[list[tuple[Box, str]]] = []
    pieces = [(_as_row(each, in_columns), each.text) for each in lines]
    for box, text in sorted(pieces, key=lambda piece: centre(piece[0])[1]):
        if rows and _are_level(box, rows[-1][0][0]):
            rows[-1].append((box, text))
        else:
            rows.append([(box, text)])
    return "\n".join(("" if in_columns else " ").join(text for _, text in sorted(row)) for row in rows)


def _as_row(reading: Reading, is_column: bool) -> Box:
    """A line's box without its tilt. Columns are turned, so that they are read as rows are."""
    left, top, right, bottom = reading.line._replace(tilt=0).box
    return (top, -right, bottom, -left) if is_column else (left, top, right, bottom)


def _are_level(a: Box, b: Box) -> bool:
    return abs(centre(a)[1] - centre(b)[1]) < 0.35 * max(a[3] - a[1], b[3] - b[1])


def _is_ruby(line: Reading, base: Reading) -> bool:
    """Ruby is small, and stands close to the right of its column or above its row."""
    ruby, under = (_as_row(each, base.line.is_column) for each in (line, base))
    (along, across), thickness = centre(ruby), base.line.thickness
    is_beside = under[0] < along < under[2] and -0.4 < (across - under[1]) / thickness < 0.3
    is_small = ruby[3] - ruby[1] < RUBY * thickness or (len(line.text) > 1 and _pitch(line) < 0.65 * _pitch(base))
    return is_beside and is_small


def _pitch(reading: Reading) -> float:
    """The length that one letter takes."""
    return (reading.line.length - 0.3 * reading.line.thickness) / len(reading.text)


def _belong_together(one: Reading, other: Reading) -> bool:
    thin, thick = sorted((one.line.thickness, other.line.thickness))
    if abs(one.line.x - other.line.x) + abs(one.line.y - other.line.y) > one.line.length + other.line.length + 2 * thin:
        return False
    directions = {each.line.is_column for each in (one, other) if len(each.text) > 2}  # A short line has none.
    if len(directions) > 1:
        return False
    in_columns = directions.pop() if directions else one.line.is_column or other.line.is_column
    a, b = _as_row(one, in_columns), _as_row(other, in_columns)
    along, across = max(a[0], b[0]) - min(a[2], b[2]), max(a[1], b[1]) - min(a[3], b[3])
    if _are_level(a, b):
        return along < SPACE * thin
    stagger = abs(a[0] - b[0]) if in_columns else min(abs(a[0] - b[0]), abs(centre(a)[0] - centre(b)[0]))
    gap = GAP if stagger < ALIGNED * thin else LOOSE_COLUMNS if in_columns else LOOSE_ROWS
    return thick < SIZES * thin and across < gap * thin and -along > 0.5 * min(a[2] - a[0], b[2] - b[0])
