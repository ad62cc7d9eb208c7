"""A file that holds pages, as a tree. Its first bytes say what it is, since a CBR is often a zip."""

from pathlib import Path

from manga109story.errors import Damaged
from manga109story.sources import pdf, solid, tiff
from manga109story.sources.tree import Tree, on_disk
from manga109story.sources.zips import list_zip
from manga109story.storage.files import tidy


def list_container(path: Path | str) -> Tree:
    file, name = on_disk(path), Path(path).name
    start = file._replace(size=4).read(4)
    if start == b"Rar!":
        return solid.list_archive(path, solid.RAR)
    if start == b"7z\xbc\xaf":
        return solid.list_archive(path, solid.SEVEN_ZIP)
    if start == b"%PDF" or name.lower().endswith(".pdf"):
        return pdf.list_pages(path)
    if tiff.is_tiff(name):
        return {tidy(name): file}
    if not start.startswith(b"PK") and name.lower().endswith((".cbr", ".rar", ".cb7", ".7z")):
        raise Damaged("it is not a RAR, a 7z or a zip")
    return list_zip(path)
