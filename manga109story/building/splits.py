"""Which split each book is in. A book keeps its split, and two copies of one book share theirs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from manga109story.errors import UsageError
from manga109story.schema import SPLITS, Split
from manga109story.storage.files import slug

# The paper does not name its test title. This is the first of the two that have its 163 pages.
PAPER_TEST_BOOK = "MagicStarGakuin"


def named(titles: Sequence[str], **asked: Sequence[str] | None) -> dict[Split, list[str]]:
    """The titles that the command puts into each split that it names, as the sources spell them."""
    by_slug = {slug(title): title for title in titles}
    found: dict[Split, list[str]] = {}
    for split in SPLITS:
        if (some := asked.get(split)) is not None:
            some = [some] if isinstance(some, str) else some
            if unknown := [title for title in some if slug(title) not in by_slug]:
                raise UsageError(
                    f"--{split}-books names {unknown[0]!r}, which the sources lack. They hold: {', '.join(titles)}."
                )
            found[split] = [by_slug[slug(title)] for title in some]
    if both := set(found.get("test", [])) & set(found.get("validation", [])):
        raise UsageError(f"{min(both)!r} cannot be both a test book and a validation book. Name it once.")
    return found


def copies(samples: Mapping[str, Sequence[str]], signs: Iterable[tuple[str, set[str]]]) -> list[list[str]]:
    """The books in groups. A book is grouped with any other that holds most of its sample of pictures."""
    sampled = defaultdict(list)
    for title, sample in samples.items():
        for sign in sample:
            sampled[sign].append(title)
    groups = {title: [title] for title in samples}
    for title, held in signs:
        for other, shared in Counter(other for sign in held & sampled.keys() for other in sampled[sign]).items():
            if 2 * shared > len(samples[other]) and groups[other] is not groups[title]:
                joined = sorted(groups[other] + groups[title])
                groups |= dict.fromkeys(joined, joined)
    return [group for title, group in groups.items() if title == group[0]]


def assigned(
    groups: list[list[str]], before: Mapping[str, Split], asked: Mapping[Split, list[str]], wants_tests: bool
) -> dict[str, Split]:
    """Each book's split. `before` has those of the books that were built before."""
    splits: dict[str, Split] = {}
    for group in groups:
        chosen = [split for split, titles in asked.items() if set(titles) & set(group)]
        kept = [before[title] for title in group if title in before and before[title] not in asked]
        splits |= dict.fromkeys(group, max(chosen or kept, key=SPLITS.index, default="train"))
    if wants_tests and "test" not in asked and "test" not in splits.values():
        # Only a new book is held out unasked, since a model may have been trained on any other.
        new = [group for group in groups if splits[group[0]] == "train" and before.keys().isdisjoint(group)]
        papers = [group for group in new if PAPER_TEST_BOOK in group]
        has_several = sum(splits[group[0]] == "train" for group in groups) > 1
        for group in papers or (new[-1:] if has_several else []):
            splits |= dict.fromkeys(group, "test")
    return splits
