"""Write tests/stored/format-N.zip: one example spread, and one of everything that this release stores from it.

    python -m scripts.write_stored

Run it when a format gets a new version. Once that is released its file must never change, so none is replaced.
"""

import sys
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import manga109story
import reference_model
from manga109story.workspace import cast, changes, contents, corrections, rows
from manga109story.workspace.folder import FORMAT, Workspace
from manga109story.workspace.history import History
from testbed.loopback import Loopback

ROOT = Path(__file__).parents[1]
KEPT = ("books", "workspace", "model.pack", "shards", "run", "page")
DERIVED = ("tables", "results", "markers", "embeddings", "logs")
EDIT = "A person wrote this: 「やあ」"
BOX = (60, 60, 160, 140)
SMALL = {"depth": 1, "width": 8, "heads": 1, "batch": 2, "sample_steps": 2}


def correct(space: Workspace) -> None:
    """One correction of each kind."""
    (book,), untouched = space.books(), History([], [])
    right, left = space.records(book)
    places = [changes.Place(id=panel.id, box=panel.box) for panel in reversed(left.panels)]
    texts = contents.texts_of(left, untouched).texts | {"new": changes.Line(box=BOX, text="Typed", speakers=["新人"])}
    newcomer = changes.Figure(id="x", name="新人", box=BOX)
    corrections.add(
        space,
        left,
        changes.Layout(panels=places, ordered=True),
        changes.Texts(texts=texts),
        changes.Characters(characters=contents.characters_of(left, untouched).characters | {"new": newcomer}),
        changes.Bubbles(bubbles={"new": changes.Shape(box=BOX, form="rectangle")}),
        changes.Flags(flags=["violence"]),
    )
    cast.correct(space, book, ("x", "新人"), english="Rookie", look="a red scarf")
    corrections.add(
        space,
        right,
        changes.Edit(captions="model", panel=right.panels[0].id, text=EDIT),
        changes.Exclusion(excluded=True),
        changes.Undo(),
        changes.Flags(flags=["sexual"]),
        changes.Reset(part="flags"),
    )
    corrections.add(space, rows.pages(space, book, [left])[0], changes.Approval(shown=[]))


def write_everything() -> None:
    here = {"workspace": "workspace"}
    manga109story.example("books", books=1, spreads=1)
    manga109story.build("books", **here)
    with Loopback() as server:
        manga109story.caption("model", model="loopback", base_url=server.url, **here)
    correct(Workspace.open("workspace"))
    manga109story.check("model", **here)
    manga109story.pack("model", "model.pack", **here)
    manga109story.shards("shards", keep_flagged=True, keep_doubtful=True, **here)
    reference_model.train("tiny-layout", shards="shards", run="run", steps=2, **SMALL)
    Path("scripts.txt").write_text("Ruby smiles.\nPip jumps.\n")
    characters = ROOT / "reference_model" / "example" / "cast.yaml"
    reference_model.generate("run", scripts="scripts.txt", cast=characters, out="page/page.png")


def main() -> None:
    target = ROOT / "tests" / "stored" / f"format-{FORMAT}.zip"
    if target.exists():
        sys.exit(f"{target} is there already. Delete it only if its format was never released.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_everything()
        paths = [path for path in sorted(Path().rglob("*")) if path.is_file() and path.parts[0] in KEPT]
        paths = [path for path in paths if set(path.parts).isdisjoint(DERIVED) and not path.name.endswith(".lock")]
        if leaking := [
            path for path in paths if any(str(each).encode() in path.read_bytes() for each in (folder, ROOT))
        ]:
            sys.exit(f"These hold a path of this machine: {', '.join(map(str, leaking))}")
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                archive.write(path)
    print(f"Wrote {target}, of {target.stat().st_size / 1000:,.0f} kB.")


if __name__ == "__main__":
    main()
