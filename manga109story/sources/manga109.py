"""A release of Manga109 or Manga109-s: which books it has, and each book's scans."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from manga109story.errors import Damaged
from manga109story.schema import Origins, Text
from manga109story.sources import dialog
from manga109story.sources.annotations import Annotations, Spread, appearances, read_annotations
from manga109story.sources.licence import licence_of
from manga109story.sources.scan import Contents, Count, Found, Marks, Scan, Skipped, SourceBook
from manga109story.sources.tree import File, Tree, folders, split_suffix
from manga109story.storage.files import MEGABYTE, decode, digest, slug
from manga109story.storage.images import is_image

DIALOG_FOLDER = "annotations_Manga109Dialog"
BEFORE_RENUMBERING = re.compile(r"annotations\.v(201\d|202[0-5])\.\d\d\.\d\d")
RENUMBERED = re.compile(r"(released_|annotations\.v)20(2[6-9]|[3-9]\d)")
NO_DIALOG = f"Speakers are not annotated. Get Manga109Dialog from {dialog.HOME} and pass its folder with --dialog."

Named = tuple[str, File]  # a file and its name in messages


def is_release(tree: Tree) -> bool:
    tops = {name.partition("/")[0] for name in tree}
    return "images" in tops and ("annotations" in tops or "books.txt" in tops)


def dialog_files(tree: Tree) -> dict[str, Named]:
    """The Dialog files in what the user named: the folder itself, or a download that holds it among others."""
    return _by_book({name: file for name, file in tree.items() if "Manga109Dialog" in name} or tree)


def add_release(found: Found, where: str, tree: Tree, dialogs: dict[str, Named] | None) -> None:
    """`where` is the release's path from the source on, such as the zip's name and its top folder."""
    parts = folders(tree)
    annotated = _by_book(parts.get("annotations", {}))
    if not annotated:
        raise Damaged("it is laid out like Manga109 but has no annotations/<Title>.xml")
    pictured = {slug(title): (title, images) for title, images in folders(parts.get("images", {})).items()}
    older = [_by_book(parts[name]) for name in sorted(parts, reverse=True) if BEFORE_RENUMBERING.fullmatch(name)]
    # A release's own Dialog files may follow its new ids. Those from elsewhere have the old ones.
    needs_older = dialogs is not None and any(map(RENUMBERED.search, (where, *parts)))
    dialogs = _by_book(parts.get(DIALOG_FOLDER, {})) if dialogs is None else dialogs
    present = {key: title for key, (title, _) in pictured.items()}
    present |= {key: split_suffix(name)[0] for key, (name, _) in annotated.items()}
    titles = _listed(tree["books.txt"]) if "books.txt" in tree else present
    licence = licence_of(where, present.keys() | titles.keys())
    for key, title in titles.items():
        if key not in annotated or key not in pictured:
            missing = f"images/{title}/" if key in annotated else f"annotations/{title}.xml"
            found.failures.append(f"{where}: {missing} is missing. The book was skipped.")
            continue
        images = {name: file for name, file in pictured[key][1].items() if is_image(name)}
        versions = [each[key][1] for each in older if key in each]
        book = _Book(annotated[key], images, dialogs.get(key), versions, needs_older)
        found.books.append(SourceBook(present[key], licence, book.stamp(), len(images), book.read))
    if unlisted := sorted(present[key] for key in present.keys() - titles.keys()):
        found.notes.append(f"Not in books.txt, so not read: {', '.join(unlisted)}.")
    if not dialogs:
        found.notes.append(NO_DIALOG)
    elif silent := sorted(title for key, title in titles.items() if key not in dialogs):
        found.notes.append(f"No Manga109Dialog file, so speakers are not annotated: {', '.join(silent)}.")


def _by_book(tree: Tree) -> dict[str, Named]:
    """Of two files for one book, the one nearer the top counts, and then the one in the later folder."""
    paths = sorted(tree, key=lambda path: (-path.count("/"), path))
    named = ((path.rpartition("/")[2], tree[path]) for path in paths if split_suffix(path)[1] == ".xml")
    return {slug(split_suffix(name)[0]): (name, file) for name, file in named}


def _by_index(images: Tree) -> dict[int, str]:
    """Of two images with one number, the one that is named as in the release counts."""
    numbered = {int(stem): name for name in sorted(images) if (stem := split_suffix(name)[0]).isdecimal()}
    return numbered | {index: name for index in numbered if (name := f"{index:03}.jpg") in images}


def _listed(file: File) -> dict[str, str]:
    try:
        lines = decode(file.read(MEGABYTE)).splitlines()
    except Damaged as cause:
        raise Damaged(f"its books.txt cannot be used, since {cause}") from None
    if not any(map(str.strip, lines)):
        raise Damaged("its books.txt lists no title")
    return {slug(line.strip()): line.strip() for line in lines if line.strip()}


@dataclass(frozen=True)
class _Book:
    xml: Named
    images: Tree
    dialog: Named | None
    older: list[File]
    needs_older: bool

    def stamp(self) -> str:
        images = {name: file.stamp for name, file in self.images.items()}
        speakers = self.dialog and self.dialog[1].stamp, [file.stamp for file in self.older], self.needs_older
        return digest(self.xml[1].stamp, images, speakers)

    def read(self) -> Contents:
        name, contents = self.xml[0], Contents()
        try:
            annotations = read_annotations(self.xml[1])
        except Damaged as cause:
            contents.skipped.append(Skipped("damaged", Count(2 * len(self.images))))
            contents.failures.append(f"{name}: {cause}. The book was skipped.")
            return contents
        if annotations.fault:
            contents.failures.append(f"{name} is not well-formed ({annotations.fault}). Only whole pages were read.")
        by_index = _by_index(self.images)
        unused = set(self.images)
        for broken in annotations.broken:
            image = None if broken.index is None else by_index.get(broken.index)
            contents.skipped.append(Skipped("damaged", Count(2 * (image in unused), broken.frames, broken.texts)))
            page = "a page" if broken.index is None else f"page {broken.index}"
            contents.failures.append(f"{name}, {page}: {broken.cause}. The page was skipped.")
            unused -= {image}
        spoken = self._speakers(annotations, contents)
        for index, spread in annotations.spreads.items():
            if image := by_index.get(index):
                characters = appearances(spread) if annotations.has_cast else None
                marks = Marks(spread.frames, spoken.get(index, spread.texts), characters)
                origins = Origins(
                    characters="annotated" if annotations.has_cast else None,
                    speakers="annotated" if index in spoken else None,
                )
                contents.scans.append(Scan(image, self.images[image], marks, origins))
                unused.discard(image)
            else:
                contents.skipped.append(Skipped("image missing", Count(2, len(spread.frames), len(spread.texts))))
                contents.failures.append(f"{name}, page {index}: {index:03}.jpg is missing. The page was skipped.")
        contents.skipped += [Skipped("not in the annotations", Count(2)) for _ in unused]
        return contents

    def _speakers(self, annotations: Annotations, contents: Contents) -> dict[int, list[Text]]:
        if self.dialog is None:
            return {}
        name = f"Manga109Dialog's {self.dialog[0]}"
        try:
            joined = dialog.join(dialog.read_dialog(self.dialog[1]), annotations.spreads, self._older_versions())
        except Damaged as cause:
            contents.failures.append(f"{name}: {cause}. The book's speakers are left as not annotated.")
            return {}
        contents.failures += [f"{name}, {fault}. Speakers there are left as not annotated." for fault in joined.faults]
        texts = [text for page in joined.texts.values() for text in page]
        if unknown := sum(text.speakers is None for text in texts):
            contents.notes.append(
                f"{self.xml[0]}: {unknown:,} of {len(texts):,} texts have no speaker, "
                "since they or their speakers are newer than Manga109Dialog."
            )
        return joined.texts

    def _older_versions(self) -> Iterator[dict[int, Spread]]:
        if self.needs_older and not self.older:
            raise Damaged(f"releases from 2026 on have other text ids. {dialog.KEEP_OLDER}")
        for file in self.older:
            try:
                yield read_annotations(file).spreads
            except Damaged as cause:
                raise Damaged(f"it cannot be checked against the older annotations, since {cause}") from None
