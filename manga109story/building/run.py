"""The `build` command."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from functools import cache, partial, reduce
from pathlib import Path

import tyro

from manga109story.annotate.detector import Detector
from manga109story.building import earlier_books, notes, pools, splits
from manga109story.building.account import Account, BuildReport
from manga109story.building.builder import Builder, Built
from manga109story.building.choosing import Asked, Plan
from manga109story.building.cluster import connected
from manga109story.building.following import has_new_work
from manga109story.casting.dictionary import name_characters
from manga109story.cli.progress import progress
from manga109story.cli.runner import seldom_collecting
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing import loader
from manga109story.schema import SPLITS, Split
from manga109story.sources.scan import Found
from manga109story.sources.tree import open_archives
from manga109story.storage.files import slug
from manga109story.workspace import choices
from manga109story.workspace.choices import BookChoices, Choices
from manga109story.workspace.folder import MARKER, Book, Workspace, WorkspaceOption


@seldom_collecting()
def build(
    *sources: tyro.conf.Positional[Path | str],
    add: Sequence[Path | str] = (),
    dialog: Path | str | None = None,
    test_books: Sequence[str] | None = None,
    validation_books: Sequence[str] | None = None,
    left_to_right: bool | None = None,
    detector: str | None = None,
    ocr: bool | None = None,
    detect_again: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    workspace: WorkspaceOption = None,
) -> BuildReport:
    """Build the dataset, and make it load in the current folder.

    Each book keeps its split and its options until you change them.

    Args:
        sources: Manga109's zip, folder or hf:// path; a folder of images or of books; CBZ, CBR, CB7, PDF or EPUB files.
            The dataset is exactly these. Without any, it is built from the last build's.
        add: Sources to build besides the last build's.
        dialog: Manga109Dialog's folder, if the release does not hold it. `none` takes it back.
        test_books: The whole test split. At first it is MagicStarGakuin, or else the last of several books by title.
        validation_books: The whole validation split. At first there is none.
        left_to_right: Read the named sources as Western comics, or not, whatever their ComicInfo.xml or EPUB says.
            Manga109 is always read right to left.
        detector: A transformers object-detection checkpoint for the named sources. `none` takes it back.
        ocr: Read the texts of pages that have no other source for them. It is on at first.
        detect_again: Detect panels also on pages that are captioned or corrected, which otherwise keep theirs.
        workers: How many images to work on at once. Otherwise one for each core.
        cluster: The address of a Dask scheduler, whose workers share this machine's disk and then do the work.
    """
    if workers is not None and workers < 1:
        raise UsageError("--workers must be at least 1.")
    if workers is not None and cluster is not None:
        raise UsageError("--cluster uses all of its workers. Leave out --workers.")
    loader.check_linkable(Path.cwd())
    asked = Asked(sources, [add] if isinstance(add, str | Path) else add, dialog, left_to_right, detector, ocr)
    detectors = cache(Detector)
    with ExitStack() as until_published:
        root = Workspace.locate(workspace, create=bool(sources))
        if (root / MARKER).exists():
            until_published.enter_context(Workspace.open(root).locked())
        last_build = Workspace(root).books() if Workspace(root).manifest.exists() else []
        plan = Plan(root, asked, earlier_books.remembered(Workspace(root), last_build))
        with open_archives(), nullcontext() if cluster is None else connected(cluster) as remote:
            found = plan.discover()
            titles = [book.title for book in found.books]
            named = splits.named(titles, test=test_books, validation=validation_books)
            if plan.detector:
                detectors(plan.detector)  # A wrong name is refused before a workspace is made.
            space = Workspace.open(root, create=True)
            until_published.enter_context(space.locked())
            pool = (lambda *_: remote.pool(space)) if remote else partial(pools.local, workers)
            with progress("Building", sum(book.images for book in found.books)) as advance:
                earlier = earlier_books.EarlierBooks(space, plan.remembered, last_build, titles)
                builder = Builder(space, plan, last_build, earlier, detect_again, detectors, pool)
                built = builder.build(found.books, advance)
        found.books.clear()  # Their listings take a kilobyte a file, which the tables can use next.
        account = _total_account(built, found)
        built = [each for each in built if each.book.pages]
        notes.check_speakers(space, plan, built, last_build)
        held = ((each.book.title, earlier_books.pixels_of(space, each.book.records)) for each in built)
        copies = splits.copies({each.book.title: each.sample for each in built}, held)
        books = _split_and_remember(builder, built, copies, named, found)
        if builder.changed or len(books) != len(last_build) or has_new_work(space):
            builder.follower.follow(books, copies)
            found.notes += notes.on_changes(builder, built)
        found.notes += name_characters(space, books, builder.changed)
        published = loader.publish(space, books)
        loader.add_link(space, Path.cwd(), published)
    departed = notes.departed(built, last_build)
    return BuildReport(books, account, departed, list(dict.fromkeys(found.notes)), found.failures, str(published))


def _total_account(built: list[Built], found: Found) -> Account:
    """Also adds each book's notes and failures to `found`, and refuses a build without a row."""
    for each in built:
        found.notes += each.marker.notes
        found.failures += each.marker.failures
        if not each.book.pages and not each.marker.failures:
            found.notes.append(f"{each.book.title} has no page with a panel, so it gave no row.")
    account = reduce(Account.plus, (each.marker.account for each in built))
    if not any(each.book.pages for each in built):
        lines = ["No page could be built, so nothing was changed.", str(account), *found.failures]
        raise Manga109StoryError("\n".join(lines))
    return account


def _split_and_remember(
    builder: Builder, built: list[Built], groups: list[list[str]], named: dict[Split, list[str]], found: Found
) -> list[Book]:
    space, plan, remembered = builder.workspace, builder.plan, builder.plan.remembered
    before: dict[str, Split] = {}
    books = [each.book for each in built]
    for each in built:
        book, origins = each.book, {each.earlier_title} if each.earlier_title else set()
        if book.title in builder.changed:
            origins |= builder.earlier.lost_pages_to(book, each.earlier_title, books)
        if origins:  # Pages that were held out stay so, whichever book they have joined.
            before[book.title] = max((remembered.books[name].split for name in origins), key=SPLITS.index)
        if len({remembered.books[name].split for name in origins}) > 1:
            found.notes.append(f"{book.title} has pages from several splits, among them {before[book.title]}.")
    wants_tests = bool(named["test"]) if "test" in named else remembered.wants_tests
    chosen = splits.assigned(groups, before, named, wants_tests)
    found.notes += notes.on_splits(groups, before, chosen)
    now = {
        slug(book.title): BookChoices(
            split=chosen[book.title], options=options, source=plan.source_of[slug(book.title)], sample=sample
        )
        for book, _, options, sample, _ in built
    }
    renamed = {each.earlier_title for each in built}
    absent = {name: book for name, book in remembered.books.items() if name not in now and name not in renamed}
    choices.save(
        space, Choices(sources=list(plan.sources), dialog=plan.dialog, wants_tests=wants_tests, books=absent | now)
    )
    return [book.model_copy(update={"split": chosen[book.title]}) for book in books]
