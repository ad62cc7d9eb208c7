"""The commands that `faults` breaks, the small project that they start from, and how a user reads each result."""

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from PIL import Image

import manga109story
import manga109story.cli
import reference_model.cli
from manga109story.shard_format import reader
from manga109story.storage import files
from manga109story.workspace import cast, corrections, rows
from manga109story.workspace.folder import DEFAULT_NAME, EXPORTED, Workspace
from testbed import containers
from testbed.loopback import Loopback

PROGRAMS = {"manga109story": manga109story.cli.main, "mangadiffusion": reference_model.cli.main}
COMMANDS = {"manga109story": manga109story.cli.COMMANDS, "mangadiffusion": reference_model.cli.COMMANDS}
OUT = "out"
TYPED = "# A person typed this."
Parts = dict[str, str]


class Case(NamedTuple):
    command: str
    read: Callable[[], Parts]
    """A digest of each part of the result, as a user's program gets it. It raises if the result does not open."""
    before: tuple[str, ...] = ()
    in_parts: bool = False
    """Whether each part stands alone, so that some may be new while others are old."""
    may_close: bool = False
    """Whether the earlier result may stop opening while it is replaced."""

    def is_whole(self, found: Parts, old: Parts, new: Parts) -> bool:
        if self.in_parts:
            return all(found.get(part) in (old.get(part), new.get(part)) for part in found | old)
        return found in (old, new)


def dataset(path: str = "manga109story", name: str | None = None) -> Parts:
    from datasets import load_dataset

    def plain(value: object) -> str:
        return files.digest(value.tobytes()) if isinstance(value, Image.Image) else str(value)

    splits = load_dataset(path, name, streaming=True)
    return {row["id"]: files.digest(split, json.dumps(row, default=plain)) for split in splits for row in splits[split]}


def stored_rows(name: str) -> Parts:
    """The rows as `review` and every export see them. The published ones must open too."""
    dataset()
    space = Workspace.open()
    return {row.id: row.model_dump_json() for book in space.books() for row in rows.rows(space, book, name)}


def casts() -> Parts:
    dataset()
    space = Workspace.open()
    return {f"{book.title} {each.id}": repr(each) for book in space.books() for each in cast.of(space, book)}


def shards() -> Parts:
    pages = (page for split in ("train", "test") for page, _ in reader.pages(OUT, split))
    return {page.id: page.model_dump_json() for page in pages}


def listed_pictures(pattern: str) -> Parts:
    """Each list of this name, with the pictures that it names."""
    parts = {}
    for path in Path(OUT).glob(pattern):
        listed = json.loads(path.read_bytes())
        if isinstance(listed, dict):
            folder = Path(OUT, path.stem.removeprefix("instances_"))
            pictures = [folder / each["file_name"] for each in listed["images"]]
        else:
            pictures = [path.parent / each["image_path"] for each in listed]
        parts[str(path)] = files.digest(listed, [files.sha256(each) for each in pictures])
    return parts


def contents(pattern: str) -> Parts:
    return {str(path): files.sha256(path) for path in Path(OUT).glob(pattern)}


def evaluation() -> Parts:
    return {"figures": Path(OUT, "results.json").read_text("utf-8"), **contents("pages/*.png")}


def _export(format: str, read: Callable[[], Parts], earlier: str, **more: bool) -> dict[str, Case]:
    """Into a new folder, and over an earlier export with other options."""
    start = f"manga109story export {OUT} --format"
    return {
        f"export-{format}": Case(f"{start} {format}", read, **more),
        f"export-{format}-again": Case(f"{start} {format}", read, (f"{start} {earlier}",), **more),
    }


_BUILT, _EXPORTED = partial(dataset, name="annotations"), partial(dataset, OUT)
_SHARDS = f"manga109story shards {OUT}"
_GENERATE = "mangadiffusion generate inputs/run --scripts inputs/scripts.txt --out"
_EVALUATE = (
    "mangadiffusion evaluate --shards inputs/shards --run inputs/run --inception none --clip . --dino . --siglip ."
)
_PAGES = partial(contents, "**/[!.]*.*")
CASES = {
    "build-add": Case("manga109story build --add inputs/shelf --no-ocr", _BUILT),
    "build-fewer": Case("manga109story build inputs/shelf/zipped.cbz --no-ocr", _BUILT),
    "cast": Case("manga109story cast --model seer --base-url {server} --concurrency 1", casts, in_parts=True),
    "import-captions": Case(
        "manga109story import-captions theirs inputs/theirs.jsonl", partial(stored_rows, "theirs"), in_parts=True
    ),
    "check": Case("manga109story check paid --model inputs/siglip", partial(stored_rows, "paid"), in_parts=True),
    "stats": Case(f"manga109story stats --out {OUT}/stats.png", partial(contents, "*.png")),
    **_export("parquet", _EXPORTED, "parquet --captions annotations"),
    **_export("imagefolder", _EXPORTED, "imagefolder --captions annotations --blank-bubbles", may_close=True),
    **_export("chat", _EXPORTED, "chat --captions annotations", may_close=True),
    **_export("coco", partial(listed_pictures, "annotations/*.json"), "mangazero", in_parts=True),
    **_export(
        "mangazero", partial(listed_pictures, "*/annotations.json"), "mangazero --captions annotations", in_parts=True
    ),
    "shards": Case(_SHARDS, shards),
    "shards-again": Case(f"{_SHARDS} --remove-earlier", shards, (f"{_SHARDS} --captions annotations",)),
    "pack": Case(f"manga109story pack paid {OUT}/paid.pack", partial(contents, "*.pack")),
    "unpack": Case("manga109story unpack inputs/paid.pack --name copy", partial(stored_rows, "copy"), in_parts=True),
    "generate": Case(f"{_GENERATE} {OUT}/story.cbz", _PAGES, in_parts=True),
    "generate-again": Case(f"{_GENERATE} {OUT}/a.png", _PAGES, (f"{_GENERATE} {OUT}/a.png --seed 1",), in_parts=True),
    "redraw": Case(
        f"mangadiffusion redraw inputs/run {OUT}/a.png --panel 2 --seed 7 --out {OUT}/a.png",
        _PAGES,
        (f"{_GENERATE} {OUT}/a.png",),
        in_parts=True,
    ),
    "evaluate": Case(f"{_EVALUATE} --out {OUT}", evaluation),
    "evaluate-again": Case(
        f"{_EVALUATE} --out {OUT}", evaluation, (f"{_EVALUATE} --out {OUT} --seed 1",), may_close=True
    ),
    "table": Case(
        f"mangadiffusion table scored --out {OUT}/a.csv", _PAGES, (f"{_EVALUATE} --out scored",), in_parts=True
    ),
}


def import_ahead(names: list[str]) -> None:
    """What each fork would import for itself."""
    import_module("datasets.packaged_modules.parquet.parquet")
    for name in names:
        program, command = CASES[name].command.split()[:2]
        import_module(COMMANDS[program][command].module)
    if _needs_run(names):
        for module in "commands.run_generator", "commands.train":
            import_module(f"reference_model.{module}")
        import_module("transformers.models.t5.modeling_t5")
    if "check" in names:
        import_module("manga109story.checking.network")
        import_module("transformers.models.siglip.modeling_siglip")


def prepare(inputs: Path, names: list[str]) -> None:
    """Make the current folder a project with captions, a correction and an edited cast. Its inputs lie elsewhere."""
    inputs.mkdir()
    Path("inputs").symlink_to(inputs)
    manga109story.example(
        inputs / "books", books=2, spreads=2 if _needs_run(names) else 1
    )  # The first is one wide page.
    manga109story.build(inputs / "books")
    space = Workspace.open()
    with Loopback() as server:
        server.cast_answer = server.answer  # Which is no look, so that `cast` has all left to do.
        manga109story.caption("paid", model="seer", base_url=server.url)
    pages = [page for book in space.books() for page in space.records(book)]
    corrections.add(space, pages[0], corrections.Edit(captions="paid", panel=None, text=TYPED))
    with cast.path(space, space.books()[0]).open("a", encoding="utf-8") as file:
        file.write(f"\n{TYPED}\n")
    manga109story.link()
    manga109story.pack("paid", inputs / "paid.pack")
    with (inputs / "theirs.jsonl").open("w") as file:
        for page in pages:
            panels = [{"number": n, "caption": f"Someone waves {n} times."} for n, _ in enumerate(page.panels, 1)]
            print(json.dumps({"id": page.id, "panels": panels, "story": "They all wave."}), file=file)
    _write_shelf(inputs / "shelf")
    if "check" in names:
        from testbed.stand_ins import save_siglip

        save_siglip(inputs / "siglip")
    if _needs_run(names):
        manga109story.shards(inputs / "shards")
        small = {"depth": 1, "width": 32, "batch": 2, "sample_steps": 2, "warmup": 0, "learning_rate": 0.02}
        reference_model.train("tiny-layout", shards=inputs / "shards", run=inputs / "run", steps=2, **small)
        (inputs / "scripts.txt").write_text('Moss waves.\nRuby says "Hello."\n')


def _needs_run(names: list[str]) -> bool:
    return any(CASES[name].command.startswith("mangadiffusion") for name in names)


def _write_shelf(shelf: Path) -> None:
    shelf.mkdir()
    containers.write_zip(shelf / "zipped.cbz", {"1.jpg": containers.jpeg(1)})
    containers.write_rar(shelf / "packed.cbr", {"1.jpg": containers.jpeg(2)})
    containers.write_7z(shelf / "solid.cb7", {"1.jpg": containers.jpeg(3)})
    containers.write_pdf(shelf / "printed.pdf", [containers.jpeg(4)])
    containers.write_epub(shelf / "bought.epub", [containers.jpeg(5)])


def precious() -> set[str]:
    """The lines that were paid for or typed."""
    root = Path(DEFAULT_NAME)
    journals = [*root.glob("captions/*/**/*.jsonl"), *root.glob("corrections/*.jsonl")]
    lines = {line for path in journals for line in path.read_text("utf-8", "replace").splitlines()}
    return lines | {TYPED for path in root.glob("cast/*.yaml") if TYPED in path.read_text("utf-8")}


def may_differ(path: Path) -> bool:
    """Journals tell of each run, and beside a single file nothing can know whose scratch file it is."""
    return path.name in (EXPORTED, ".bound") or (path.suffix == files.PARTIAL and not any(Path(OUT).glob("*.lock")))
