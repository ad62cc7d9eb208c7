from pathlib import Path

import pytest
from PIL import ExifTags, Image

from manga109story.errors import UsageError
from manga109story.stories.cast import Member, read_cast
from manga109story.workspace import cast_file

pytestmark = pytest.mark.usefixtures("here")

EXPECTED = [Member(name="Ruby", look="a red cat"), Member(name="No")]


def cast(text, encoding="utf-8"):
    Path("cast.yaml").write_bytes(text.encode(encoding))
    return read_cast("cast.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "- name: Ruby\n  look: a red cat\n- name: No\n",
        "\ufeff# Me\r\ncharacters:\r\n  - Name: Ruby \r\n    Description: >\r\n      a red\r\n      cat\r\n  - No\r\n",
        "Ruby: a red cat\nNo:\n",
        "Ruby:\n  look: a red cat\n  picture:\nNo: ~\n",
        "```yaml\n- Ruby: a red cat\n- No\n```\n",
        "- Ruby:\n  look: a red cat\n- No:\n",
        '[{"name": "Ruby", "look": "a red cat"}, {"name": "No", "look": null}]',
    ],
)
def test_a_cast_is_read_however_it_is_typed(text):
    assert cast(text) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp932"])
def test_japanese_names_and_aliases_are_read(encoding):
    members = cast("- name: 浦島景太郎\n  aliases: けーたろ、管理人\n  look: 眼鏡をかけた青年\n", encoding)
    assert members == [Member(name="浦島景太郎", aliases=("けーたろ", "管理人"), look="眼鏡をかけた青年")]


def test_a_workspaces_cast_gives_both_names_and_keeps_namesakes_apart():
    written = [cast_file.Member("メル", "a", "Meru", "a girl", "model 1 2"), cast_file.Member("メル", "b", "Meru 2")]
    cast_file.write(Path("book.yaml"), written)
    assert [(m.names, m.look) for m in read_cast("book.yaml")] == [
        (("Meru", "メル"), "a girl"),
        (("Meru 2", "メル"), None),
    ]


def test_a_picture_is_found_from_the_casts_folder_and_kept_upright_on_white_without_margins_or_tags(here):
    (here / "story" / "my pictures").mkdir(parents=True)
    cut_out = Image.new("RGBA", (2000, 2000), (0, 0, 0, 0))
    cut_out.paste("red", (100, 100, 1100, 600))
    cut_out.paste((0, 0, 0, 0), (100, 100, 600, 300))
    cut_out.save("story/my pictures/ruby.png")
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation], tags[ExifTags.Base.Artist] = 6, "Private Person"
    Image.new("RGB", (80, 40), "blue").save("story/bolt.JPG", exif=tags)
    Path("story/cast.yaml").write_text("Ruby: my pictures\\ruby.png\nBolt: {image: bolt.JPG}\n")
    ruby, bolt = read_cast("story/cast.yaml")
    assert ruby.image().size == (512, 256) and ruby.image().getpixel((20, 20)) == (255, 255, 255)
    assert bolt.image().size == (40, 80) and b"Private" not in bolt.picture


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no characters"),
        ("Ruby is a cat", "lists no characters"),
        ("- name: Ruby\n\tlook: red", "line 2: this is not YAML"),
        ("- name: Ruby\n  colour: red", "line 2: 'colour' is none of"),
        ("name: Ruby\nname: Bolt", "line 2: this entry has `name` twice"),
        ("- look: red", "needs a name"),
        ("- ルビー：赤い猫", "no colon"),
        ("Ruby: red\nRUBY: blue", "line 2: RUBY is listed twice"),
        ("Ruby: gone.png", r"line 1: gone\.png cannot be used"),
        ("Ruby: {picture: cast.yaml}", "not an image"),
        ("Ruby: {picture: [a.png, b.png]}", "one text belongs here"),
        ("&a [*a]", "one text belongs here"),
        ("[" * 600, "not YAML"),
        ("Ruby: " + "red " * 300, "at most 1000"),
        ("".join(f"- N{number}\n" for number in range(301)), "over 300"),
    ],
    ids=lambda value: ascii(value[:16]),
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(UsageError, match=message):
        cast(text)
