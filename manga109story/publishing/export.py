"""The `export` command: one caption set as a dataset folder that needs nothing else."""

import glob
import html
import re
from collections import Counter
from pathlib import Path

import yaml

from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from manga109story.publishing.loader import EXPORTED, config, publish
from manga109story.publishing.tables import write_table
from manga109story.schema import SPLITS, Split
from manga109story.storage import files
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.folder import Workspace, WorkspaceOption

TABLE = re.compile(r"(train|test)-\d{5}-[0-9a-f]{32}\.parquet")
LICENCES = {
    "manga109": "Pages and annotations from a source in Manga109's layout keep that source's terms. Those of "
    "[Manga109](http://www.manga109.org/en/) (Matsui et al. 2017; Aizawa et al. 2020) forbid redistribution and "
    "passing it to third parties, which covers captions that quote its dialogue. Speakers from Manga109Dialog "
    "(Li, Aizawa and Matsui 2024) are CC BY 4.0.",
    "own": "Pages that were built from plain images keep the terms of their authors.",
}


def export(folder: Path | str, /, captions: str | None = None, workspace: WorkspaceOption = None) -> str:
    """Write a self-contained dataset folder, images embedded, that load_dataset opens on any machine.

    Args:
        folder: A new folder, or that of an earlier export.
        captions: The caption set, if not the default.
    """
    space, folder = Workspace.open(workspace), files.named(folder)
    if captions:
        caption_sets.check_exists(space, captions)
    if folder.exists() and not (folder / EXPORTED).exists() and any(folder.iterdir()):
        raise Manga109StoryError(f"{folder} holds other files. Name a new or empty folder.")
    with space.locked():
        published = publish(space)
        name = captions or published.default
        if not published.coverage[name]:
            raise Manga109StoryError(f"{name!r} covers no page of this build, so there is nothing to export.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / EXPORTED).touch()
        files.write(folder / ".gitignore", "*\n")
        paths: dict[Split, list[str]] = {split: [] for split in SPLITS}
        counts: Counter[str] = Counter()
        captioners: set[str] = set()
        licences: set[str] = set()
        with progress("Exporting", published.coverage[name]) as advance:
            for book in space.books():
                if not (pages := rows.rows(space, book, name)):
                    continue
                key = files.digest(files.code_digest(), *(page.model_dump_json() for page in pages))
                path = f"data/{book.split}-{len(paths[book.split]):05}-{key}.parquet"
                if not (folder / path).exists():
                    write_table(folder / path, pages, space.root, embedded=True)
                paths[book.split].append(path)
                counts[book.split] += len(pages)
                captioners |= {page.captioner for page in pages if page.captioner}
                licences.add(book.licence)
                advance(len(pages))
        files.write(folder / "README.md", _card(name, paths, counts, captioners, licences))
    kept = {Path(path).name for listed in paths.values() for path in listed}
    for old in [*folder.iterdir(), *(folder / "data").iterdir()]:
        if (TABLE.fullmatch(old.name) and old.name not in kept) or old.suffix == files.PARTIAL:
            old.unlink()
    done, place = f'Exported {counts.total():,} rows of "{name}".', folder.resolve().as_posix()
    if glob.escape(place) != place:
        return f"{done} datasets reads [, * and ? in {place} as a pattern, so move the folder before loading it."
    return f"{done} Open them with load_dataset({str(folder)!r})."


def _card(
    name: str, paths: dict[Split, list[str]], counts: Counter[str], captioners: set[str], licences: set[str]
) -> str:
    header = {"license": "other", "pretty_name": "Manga109Story", "configs": [config(name, paths, default=True)]}
    writers = ", ".join(f"<code>{html.escape(' '.join(each.split()))}</code>" for each in sorted(captioners))
    how = "derived from the annotations by rule" if name == caption_sets.ANNOTATIONS else "written by a model"
    lines = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        "# Manga109Story",
        "",
        "Manga pages with their panels in reading order, a caption for each panel, a story and a bubble mask.",
        "",
        f"Caption set: `{name}`, {how}. Captioner: {writers}.",
        "",
        "| split | books | pages |",
        "|---|---|---|",
        *(f"| {split} | {len(paths[split])} | {counts[split]} |" for split in SPLITS if paths[split]),
        "",
        "## Licence",
        *(f"\n{LICENCES[each]}" for each in sorted(licences)),
    ]
    return "\n".join(lines) + "\n"
