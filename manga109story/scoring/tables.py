"""Several results as one table, in Markdown, CSV or LaTeX."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from manga109story.scoring import TableFormat
from manga109story.scoring.markup import latex, markdown, spreadsheet
from manga109story.scoring.report import Evaluation, Score, shown

REAL = "real pages"
UNRECORDED = "These results are from release 0.1.0, which did not record whether a system was given the layout."


class Column(NamedTuple):
    label: str
    scores: dict[str, Score]
    """Only those that were computed."""


class Table:
    def __init__(self, results: Mapping[str, Evaluation]) -> None:
        first = next(iter(results.values()))
        self.heading = f"Scores on {first.conditions()}." + ("" if first.inputs else f" {UNRECORDED}")
        self.columns = [
            Column(label, {name: score for name, score in result.metrics.items() if score.value is not None})
            for label, result in results.items()
        ] + _real_columns(results)
        names = dict.fromkeys(name for result in results.values() for name in result.metrics)
        self.metrics = [name for name in names if any(name in column.scores for column in self.columns)]
        self.titles = {name: title for result in results.values() for name, title in result.titles.items()}
        notes = dict.fromkeys(score.note for column in self.columns for score in column.scores.values() if score.note)
        self.marks = {note: chr(ord("a") + number) for number, note in enumerate(notes)}
        """The letter of each note."""

    def rows(self, escaped: Callable[[str], str], marked: str) -> list[list[str]]:
        """The header, and a row for each metric. `marked` is a template for a note's letter."""

        def cell(score: Score) -> str:
            return shown(score.value, score.interval) + (marked.format(self.marks[score.note]) if score.note else "")

        rows = [["metric", *(escaped(column.label) for column in self.columns)]]
        for name in self.metrics:
            title = escaped(self.titles.get(name, name))
            rows.append([title, *(cell(column.scores.get(name, Score())) for column in self.columns)])
        return rows


def _real_columns(results: Mapping[str, Evaluation]) -> list[Column]:
    """One, unless the real pages scored otherwise beside some systems, as when their panels were read smaller."""
    columns: list[dict[str, Score]] = []
    beside = defaultdict(list)
    for label, result in results.items():
        real = {name: each for name, each in result.metrics.items() if each.real is not None}
        scores = {name: Score(value=each.real, interval=each.real_interval) for name, each in real.items()}
        place = next((place for place, column in enumerate(columns) if _agree(column, scores)), len(columns))
        if place == len(columns):
            columns.append({})
        columns[place] |= scores
        beside[place].append(label)
    if len(columns) == 1:
        return [Column(REAL, columns[0])]
    return [Column(f"{REAL}, read as for {', '.join(beside[place])}", each) for place, each in enumerate(columns)]


def _agree(one: dict[str, Score], other: dict[str, Score]) -> bool:
    return all(shown(one[name].value, None) == shown(other[name].value, None) for name in one.keys() & other.keys())


def as_markdown(table: Table) -> str:
    header, *rows = (f"| {' | '.join(row)} |" for row in table.rows(markdown, " ({})"))
    notes = [f"\n({mark}) {markdown(note)}" for note, mark in table.marks.items()]
    return "\n".join([markdown(table.heading), "", header, "|---" * (len(table.columns) + 1) + "|", *rows, *notes])


def as_latex(table: Table) -> str:
    """A `tabular` that needs no package."""
    header, *rows = (" & ".join(row) + r" \\" for row in table.rows(latex, "$^{{{}}}$"))
    across = rf"\multicolumn{{{len(table.columns) + 1}}}{{l}}"
    notes = [rf"{across}{{\footnotesize $^{{{mark}}}$ {latex(note)}}} \\" for note, mark in table.marks.items()]
    begin, line = rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}", r"\hline"
    return "\n".join([f"% {latex(table.heading)}", begin, line, header, line, *rows, line, *notes, r"\end{tabular}"])


def as_csv(table: Table) -> str:
    """A row for each system, with every digit."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [spreadsheet(name) + end for name in table.metrics for end in ("", "_low", "_high")]
    writer.writerow(["system", "scored_on", *names, "notes"])
    for label, scores in table.columns:
        found = [scores.get(name, Score()) for name in table.metrics]
        numbers = [number for each in found for number in (each.value, *(each.interval or (None, None)))]
        noted = {note: [name for name, each in scores.items() if each.note == note] for note in table.marks}
        notes = " ".join(f"{', '.join(names)}: {note}." for note, names in noted.items() if names)
        writer.writerow([spreadsheet(label), spreadsheet(table.heading), *numbers, spreadsheet(notes)])
    return text.getvalue().removesuffix("\n")


class Format(NamedTuple):
    suffix: str
    render: Callable[[Table], str]
    start: str
    """How its text begins, by which an earlier table is recognised."""
    encoding: str = "utf-8"


FORMATS: dict[TableFormat, Format] = {
    "markdown": Format(".md", as_markdown, "Scores on "),
    "csv": Format(".csv", as_csv, "system,scored_on,", "utf-8-sig"),  # Excel needs the mark to read Japanese names.
    "latex": Format(".tex", as_latex, "% Scores on "),
}
