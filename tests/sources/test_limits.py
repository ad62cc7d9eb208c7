"""Files past each limit, and the costliest below it, built by one process under a memory cap."""

import io
import os
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from PIL import Image

import manga109story
from manga109story.errors import Manga109StoryError
from manga109story.storage.files import MEGABYTE
from manga109story.workspace.folder import Workspace
from testbed.containers import jpeg, write_epub, write_pdf

CAP = 1024 * MEGABYTE
CAPPED = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
from manga109story.cli import main
sys.exit(main(sys.argv[1:]))
"""


def black_png(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header, rows = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0), zlib.compress(bytes(1 + width // 8) * height)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def zeros(archive, name, megabytes, claimed):
    with archive.open(name, "w") as member:
        for _ in range(megabytes):
            member.write(bytes(MEGABYTE))
    archive.getinfo(name).file_size = claimed


def write_7z_of_zeros(path, megabytes):
    import libarchive

    with libarchive.file_writer(str(path), "7zip", options="compression=deflate,compression-level=4") as archive:
        archive.add_file_from_memory("a.jpg", megabytes * MEGABYTE, (bytes(MEGABYTE) for _ in range(megabytes)))


@pytest.fixture(scope="module")
def page(books):
    return next(books.glob("images/*/000.jpg")).read_bytes()


@pytest.fixture(scope="module")
def report(books, page, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap")
    shelf = tmp_path_factory.mktemp("limits") / "shelf"
    own = {
        "pixels/a.png": black_png(12_000, 12_000),
        "largest/a.png": black_png(8_000, 9_900),
        "ocr/ocr.mokuro": b" " * (17 * MEGABYTE),
        "faults/faults.mokuro": b'{"pages": [' + b"{}," * 2_000_000 + b"{}]}",
    }
    for name, content in own.items():
        (shelf / name).parent.mkdir(parents=True)
        (shelf / name).write_bytes(content)
        (shelf / name).with_name("sound.jpg").write_bytes(page)

    def archive(name, method=zipfile.ZIP_DEFLATED):
        made = zipfile.ZipFile(shelf / f"{name}.cbz", "w", method)
        made.writestr("sound.jpg", page)
        return made

    with archive("member") as made:
        zeros(made, "a.jpg", 1, claimed=300 * MEGABYTE)
    with archive("members") as made:
        for number in range(8):
            zeros(made, f"{number}.jpg", 1, claimed=250 * MEGABYTE)
    with archive("understated", zipfile.ZIP_BZIP2) as made:
        zeros(made, "a.jpg", 520, claimed=5000)
    with archive("deep") as made:
        made.writestr("a/" * 20_000 + "b.jpg", page)

    write_pdf(shelf / "long.pdf", [b""] * 10_001)
    write_pdf(shelf / "sharp.pdf", [jpeg(0)], size=(12_000, 12_000))
    write_pdf(shelf / "poster.pdf", [jpeg(0)], draw="9 9 99 99 re f /I Do", page="/MediaBox [0 0 9000000 9000000]")
    write_pdf(shelf / "strokes.pdf", [jpeg(0)], draw="0 0 1 1 re f ", times=8_000_000)
    write_epub(shelf / "listing.epub", [jpeg(0)], spine=" " * (5 * MEGABYTE))
    write_7z_of_zeros(shelf / "zeros.cb7", 1100)
    dot, frames = Image.new("1", (8, 8)), [Image.new("1", (9_000, 9_000))]
    (shelf / "tiff").mkdir()
    dot.save(shelf / "tiff" / "a.tif", save_all=True, append_images=frames, compression="group4")

    title = next(books.glob("images/*")).name
    xml = (books / "annotations" / f"{title}.xml").read_text(encoding="utf-8")
    (shelf / "release" / "annotations").mkdir(parents=True)
    for name, added in {
        "Bytes": " " * (33 * MEGABYTE),
        "Tags": "<a/>" * 1_000_000,
        "Attributes": ("<a " + " ".join(f'a{number}=""' for number in range(100)) + "/>") * 40_000,
        "Nesting": "<a>" * 100_000 + "</a>" * 100_000,
        "Frames": "".join(f'<frame id="f{number}" xmin="1" ymin="1" xmax="9" ymax="9"/>' for number in range(201)),
    }.items():
        shutil.copytree(books / "images" / title, shelf / "release" / "images" / name)
        content = xml.replace("</page>", f"{added}</page>", 1)
        (shelf / "release" / "annotations" / f"{name}.xml").write_text(content, encoding="utf-8")

    command = [sys.executable, "-c", CAPPED, "build", shelf, "--workers", "1"]
    alone = os.environ | {"OMP_NUM_THREADS": "1"}  # Each thread's buffers count against the cap.
    done = subprocess.run(command, cwd=shelf.parent, env=alone, capture_output=True, encoding="utf-8")
    assert done.returncode == 3, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "refusal",
    [
        "pixels/a.png: it is past the limit of 80,000,000 pixels",
        "ocr.mokuro: it is larger than the limit of 16 MB",
        "faults.mokuro: it is not a mokuro file",
        "member/a.jpg: it is larger than the limit of 256 MB",
        "members.cbz: it expands past the limit of 200 times its size",
        "understated/a.jpg: it cannot be read",
        "deep.cbz: its folders are nested past the limit of 32",
        "long.pdf was not read: it is past the limit of 10,000 pages",
        "sharp/0001.jpg: it is past the limit of 80,000,000 pixels",
        "strokes/0001.jpg: it is damaged, or takes past the limit of 2,048 MB or 60 s",
        "listing.epub was not read: its book/a.opf cannot be used, since it is larger than the limit of 4 MB",
        "zeros.cb7 was not read: it expands past the limit of 200 times its size",
        "tiff/a.tif#2: it is past the limit of 80,000,000 pixels",
        "Bytes.xml: it is larger than the limit of 32 MB",
        "Tags.xml: it is past the limit of 10,000 pages or 1,000,000 tags and attributes",
        "Attributes.xml: it is past the limit of 10,000 pages or 1,000,000 tags and attributes",
        "Nesting.xml, page 0: it is not well-formed XML",
        "Frames.xml, page 0: it is past the limit of 200 frames",
    ],
)
def test_a_file_past_a_limit_is_named_and_skipped(report, refusal):
    assert refusal in report


def test_a_scan_just_below_the_limit_is_read(report):
    assert "largest/" not in report
    assert "poster/" not in report


def test_folders_nested_past_the_limit_are_refused(page, here):
    (deep := here.joinpath("book", *"a" * 33)).mkdir(parents=True)
    (deep / "1.jpg").write_bytes(page)
    with pytest.raises(Manga109StoryError, match="book: its folders are nested past the limit of 32"):
        manga109story.build("book")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_page_is_read_whole_under_each_of_zips_methods(page, here, method):
    Image.open(io.BytesIO(page)).crop((0, 0, 827, 1170)).save(single := io.BytesIO(), "JPEG")
    with zipfile.ZipFile("book.cbz", "w", method) as archive:
        archive.writestr("1.jpg", single.getvalue())
    (book,), workspace = manga109story.build("book.cbz").books, Workspace.open()
    assert (workspace.root / workspace.records(book)[0].image).read_bytes() == single.getvalue()
