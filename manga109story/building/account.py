"""The account of a build: every page, frame and text that was read is in a row or counted under a reason."""

from dataclasses import dataclass

from manga109story.schema import Record
from manga109story.sources.scan import Count
from manga109story.workspace.folder import Book


class Account(Record):
    """A spread counts as two pages, also where it stays one row."""

    read: Count = Count()
    in_rows: Count = Count()
    left_out: dict[str, Count] = {}

    def plus(self, other: "Account") -> "Account":
        left_out = dict(self.left_out)
        for reason, count in other.left_out.items():
            left_out[reason] = left_out.get(reason, Count()).plus(count)
        return Account(read=self.read.plus(other.read), in_rows=self.in_rows.plus(other.in_rows), left_out=left_out)

    def __str__(self) -> str:
        lines = {"read": self.read, "in rows": self.in_rows}
        lines |= {f"left out: {reason}": count for reason, count in sorted(self.left_out.items())}
        table = [f"{'':<34}" + "".join(f"{unit:>11}" for unit in Count._fields)]
        return "\n".join(
            table + [f"{name:<34}" + "".join(f" {n:>10,}" for n in count) for name, count in lines.items()]
        )


@dataclass(frozen=True)
class BuildReport:
    books: list[Book]
    account: Account
    departed: list[str]
    """Books of the build before that this one lacks."""
    notes: list[str]
    failures: list[str]
    default: str
    """The default caption set, in a sentence."""

    def __str__(self) -> str:
        rows = sum(book.pages for book in self.books)
        tests = [book for book in self.books if book.split == "test"]
        lines = [f"Built {rows:,} rows from {len(self.books)} book(s).", str(self.account)]
        if tests:
            lines.append(f"Test split: {', '.join(b.title for b in tests)} ({sum(b.pages for b in tests):,} rows).")
        else:
            lines.append("There is no test split. Name its books with --test-books.")
        if self.departed:
            lines.append(f"Left the dataset (their captions and corrections are kept): {', '.join(self.departed)}.")
        lines += [*self.notes, self.default]
        if self.failures:
            lines += [f"{len(self.failures)} failure(s):", *(f"  {failure}" for failure in self.failures)]
        return "\n".join(lines)
