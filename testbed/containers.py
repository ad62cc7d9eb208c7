"""Small files of each kind that holds pages."""

import io
import random
import zipfile
import zlib
from pathlib import Path

from PIL import Image, ImageDraw

SIZE = 414, 585


def picture(seed, size=SIZE):
    """A page of three framed panels."""
    chance, image = random.Random(seed), Image.new("RGB", SIZE, "white")
    pen, row = ImageDraw.Draw(image), chance.randrange(220, 340)
    for box in ((20, 20, 200, row), (214, 20, 394, row), (20, row + 14, 394, 565)):
        pen.rectangle(box, outline="black", width=3)
        x, y = box[0] + chance.randrange(20, 80), box[1] + chance.randrange(20, 80)
        pen.ellipse((x, y, x + 70, y + 90), "grey", "black", 2)
    return image.resize(size)


def jpeg(seed):
    picture(seed).save(content := io.BytesIO(), "JPEG", comment=b"x" * seed)  # No two have one size by chance.
    return content.getvalue()


def write_files(folder, members):
    for name, content in members.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_rar(path, members, version="rar50", **options):
    import rars

    archive = rars.RarBuilder(version, compression=1, **options)
    for name, content in members.items():
        archive.add_bytes(content, name)
    archive.write(path)


def write_7z(path, members):
    import libarchive

    with libarchive.file_writer(str(path), "7zip", options="compression-level=1") as archive:
        for name, content in members.items():
            archive.add_file_from_memory(name, len(content), content)


def write_pdf(path, pages, *, draw="414 0 0 585 0 0 cm /I Do", page="", image="", size=SIZE, times=1):
    """A JPEG on each page, whose content is `draw`, `times` over. `page` and `image` add to their dictionaries."""

    def stream(entries, content):
        return f"<< {entries} /Length {len(content)} >>\nstream\n".encode() + content + b"\nendstream"

    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    objects.append(stream("/Filter /FlateDecode", zlib.compress(draw.encode() * times, 1)))
    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    kind = f"/Subtype /Image /Width {size[0]} /Height {size[1]} /BitsPerComponent 8 /ColorSpace /DeviceRGB"
    for content in pages:
        resources = f"/Resources << {font} /XObject << /I {len(objects) + 2} 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 414 585] /Contents 3 0 R {resources} {page} >>")
        objects.append(stream(f"{kind} /Filter /DCTDecode {image}", content))
    file, table = bytearray(b"%PDF-1.4\n"), f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n".encode() + (body.encode() if isinstance(body, str) else body) + b"\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(file)}\n%%EOF"
    Path(path).write_bytes(file + (table + end).encode())


def write_epub(path, pages, spine="", more=None):
    """The images' names run against the spine, and its pages show them in each of the usual ways."""
    members, items = {"mimetype": "application/epub+zip", "book/art/unused.jpg": jpeg(99)}, []
    for index, content in enumerate(pages):
        members[f"book/art/絵 {len(pages) - index}.jpg"] = content
        link = f"art/%E7%B5%B5%20{len(pages) - index}.jpg"
        svg = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink">'
        shown = [f'&nbsp;<img src="../{link}"/>', f'{svg}<image xlink:href="../{link}"/></svg>', None][index % 3]
        if shown:
            members[f"book/text/{index}.xhtml"] = f'<html xmlns="http://www.w3.org/1999/xhtml">{shown}</html>'
        items.append(f'<item id="p{index}" href="{f"text/{index}.xhtml" if shown else link}"/>')
    order = "".join(f'<itemref idref="p{index}"/>' for index in range(len(pages)))
    members["book/a.opf"] = (
        f'<package xmlns="http://www.idpf.org/2007/opf"><manifest>{"".join(reversed(items))}</manifest>'
        f"<spine {spine}>{order}</spine></package>"
    )
    members["META-INF/container.xml"] = (
        '<container><rootfiles><rootfile full-path="book/a.opf"/></rootfiles></container>'
    )
    write_zip(path, members | (more or {}))
