"""What a run of `caption` did."""

from dataclasses import dataclass, field

from manga109story.captioning.cast_requests import Outcome
from manga109story.captioning.cost import Spent


def pages(count: int) -> str:
    return "1 page" if count == 1 else f"{count:,} pages"


@dataclass
class Report:
    name: str
    captioned: int = 0
    """Pages that gained a caption in this run."""
    failures: dict[str, str] = field(default_factory=dict)
    """The reason for each page that failed in this run, by its id."""
    cast: Outcome = field(default_factory=Outcome)
    notes: list[str] = field(default_factory=list)
    waiting: int = 0
    """Pages in open batches."""
    spent: Spent | None = None
    """By the set, earlier runs included."""
    coverage: str = ""
    default: str | None = None
    """The set that `load_dataset` now gives."""
    published: str = ""

    def __str__(self) -> str:
        lines = [f"Captioned {pages(self.captioned)}. {self.coverage}".strip()]
        if self.failures:
            lines.append(f"{pages(len(self.failures))} failed, and the next run asks again:")
            lines += [f"  {page}: {reason}" for page, reason in sorted(self.failures.items())]
        if self.cast.wanted:
            lines.append(
                f"For the cast, the model described {self.cast.described:,} of {self.cast.wanted:,} characters."
            )
        if reason := next(iter(self.cast.failures.values()), None):
            lines.append(f"The others keep the dictionary's names, and `cast --model` asks again. One reason: {reason}")
        if self.waiting:
            lines.append(f"In open batches: {pages(self.waiting)}. To collect: manga109story caption {self.name}")
        if self.spent and self.spent.input_tokens:
            lines.append(f"The set has used {self.spent}.")
        return "\n".join(filter(None, [*lines, *self.notes, self.published]))
