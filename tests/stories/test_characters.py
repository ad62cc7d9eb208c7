import json
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFont

from manga109story.annotate.order import order_panels
from manga109story.errors import UsageError
from manga109story.geometry import area, centre, clip, grow, share_inside
from manga109story.stories import commands, layouts
from manga109story.stories.bubbles import Bubble, face, outline, outline_size
from manga109story.stories.cast import Member
from manga109story.stories.casting import cast_story
from manga109story.stories.generator import Drawing, Figure, Generator
from manga109story.stories.lettering import Bodies, letter
from manga109story.stories.panel_prompt import without_speech
from manga109story.stories.splitting import split_story
from manga109story.stories.staging import stage
from manga109story.stories.typesetting import NOTO, Block

pytestmark = pytest.mark.usefixtures("here")

LOOKS = {"Ruby": "a red cat", "Bolt": "a blue robot", "Pip": "a yellow chick", "Moss": "a green frog"}
OWN = [Figure(name, (0, 0, 1, 1), look, Image.new("RGB", (32, 32), look.split()[1])) for name, look in LOOKS.items()]


class Paster(Generator):
    """A generator that pastes each figure's picture into its box."""

    preset, size, cast, draws_figures, takes_pictures = "paster", (288, 384), OWN, True, True

    def draw(self, scripts, layout, seed, figures=None):
        page = Image.new("RGB", self.size, "white")
        for figure in (figure for panel in figures for figure in panel):
            left, top, right, bottom = layouts.to_box(figure.box, self.size)
            page.paste(figure.picture.resize((right - left, bottom - top)), (left, top))
        return Drawing(page, [], [layouts.to_box(box, self.size) for box in layout], list(scripts), figures)


def load(name, **options):
    return Paster()


def generate(story, **options):
    return commands.generate(load, "paster", story=story, out="page.png", **options)


def redraw(page="page.png", **options):
    return commands.redraw(load, "paster", page, out=page, **options).pages[Path(page)]


def colours(panel, page="page.png"):
    """Of each figure's feet, by name."""
    picture, known = Image.open(page), {look.split()[1] for look in LOOKS.values()} | {"purple"}
    known = {name: np.array(Image.new("RGB", (1, 1), name).getpixel((0, 0))) for name in known}
    seen = {f.name: picture.getpixel((round(centre(f.box)[0]), f.box[3] - 10)) for f in panel.figures}
    return {who: next(name for name, rgb in known.items() if abs(rgb - seen[who]).max() < 9) for who in seen}


def who(story, cast=()):
    """Each panel's characters, with a star for each speech of theirs."""
    panels = cast_story(split_story(story), cast).panels
    return " / ".join(", ".join(m.name + "*" * panel.speakers.count(m) for m in panel.members) for panel in panels)


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ('Aki runs. "Wait!" Ben shouts. They laugh.', "Aki / Ben* / Aki, Ben"),
        ('Aki waves to Ben and says "Hi." "Hello." Rain falls on Tokyo.', "Aki*, Ben / Ben* / "),
        ('Aki shows it to Ben. She smiles. "What is it?" he asks her. "No idea."', "Aki, Ben / Aki / Ben*, Aki / Aki*"),
        ('Aki runs and Ben says "Stop!" "No," says Aki.', "Ben*, Aki / Aki*"),
        ("Aki's hat flies off. Suddenly Emily Stone catches it. Emily grins.", "Aki / Emily Stone / Emily Stone"),
        ('AKI: Wait!\nBen stops.\nNARRATOR: Later.\nAki (softly): "Thanks."', "Aki* / Ben /  / Aki*"),
        ("Panel 1\nAKI: Wait!\nBen stops.", "Aki*, Ben"),
        ("Mr. Tanaka enters. Students chatter. He glares at Yuki.", "Mr. Tanaka /  / Mr. Tanaka, Yuki"),
        ("Aki checks her GPS. Surrounded as ever, Aki sighs. A tall boy says that he is lost.", "Aki / Aki / "),
        ("Ruby walks. A dog barks at her. The dog runs off.", "Ruby / the dog, Ruby / the dog"),
        ("Max is a dog. A frog named Aki buys a cat poster. The frog smiles.", "Max / Aki / "),
        ("Zoe read. Kai swam. Sato didn't. Leaves rustled. Birds sang. Lars runs.", "Zoe / Kai / Sato /  /  / Lars"),
        ('Ken meets Mai. "Late," Mai says. "Sorry," he says.', "Ken, Mai / Mai* / Ken*"),
        ('Max sees Luna. "Come!" barks Max. "Never!" Luna hisses.', "Max, Luna / Max* / Luna*"),
        ('Mia waves. "Hi, Leo!" "Hi." Leo sits.', "Mia / Mia* / Leo* / Leo"),
        ('Mia waves. "Tea?" "Sure."', "Mia / Mia* / the other speaker*"),
        ('Mia waves. "Tea?" "Sure." She pours.', "Mia / Mia* / the other speaker* / Mia"),
        ("さくら「おはよう！」\nケン「早いね」\nさくら「うん」", "さくら* / ケン* / さくら*"),
        ("太郎は走った。「遅い！」と花子が言った。「ごめん」", "太郎 / 花子* / 太郎*"),
        ("猫がロボットに会った。ロボットは笑った。", "猫, ロボット / ロボット"),
        ("おじいさんは山へ行った。おばあさんは笑った。", "おじいさん / おばあさん"),
        ("A girl meets a robot. It waves. She laughs.", "the girl, the robot / the robot / the girl"),
        ('I meet Ken. "Late," he tells me.', "the narrator, Ken / Ken*, the narrator"),
        (
            "ルビーは走った。ボルトが「待って！」と叫んだ。そして転んだ。二人は笑った。",
            "ルビー / ボルト* / ボルト / ルビー, ボルト",
        ),
        ("太郎は花子に会った。「やあ」「こんにちは」ドアが開いた。", "太郎, 花子 / 太郎* / 花子* / "),
        ("ﾙﾋﾞｰ：待って！\nルビーは走った。", "ルビー* / ルビー"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_the_story_shows_who_is_there_and_who_speaks(story, expected):
    assert who(story) == expected


def test_a_casts_names_are_found_in_any_of_their_forms_and_not_inside_other_words():
    cast = [Member(name="Moss"), Member(name="Urashima Keitarou", aliases=("浦島景太郎",)), Member(name="メル")]
    assert who('MOSS waves. The moss is wet. "Moss!" shouts Keitarou.', cast) == "Moss /  / Keitarou*"
    assert (
        who("浦島景太郎はメルヘンを読む。メルちゃんが来た。景太郎は笑った。", cast) == "浦島景太郎 / メル / 浦島景太郎"
    )


def test_the_llm_is_told_the_cast_and_its_speakers_are_used_if_they_match_the_lines():
    asked, panel = [], {"script": "Meru and Bolt talk.", "dialogue": ["A", "B"]}
    reply = json.dumps({"panels": [panel | {"speakers": ["Bolt", "メル"]}, panel | {"speakers": [None]}]})
    scenes = split_story("They talk.", None, lambda prompt: asked.append(prompt) or reply, [("Meru", "メル")])
    panels = cast_story(scenes, [Member(name="Meru", aliases=("メル",))]).panels
    assert '[["Meru", "メル"]]' in asked[0]
    assert [[speaker.name for speaker in each.speakers] for each in panels] == [["Bolt", "Meru"], ["Meru", "Bolt"]]


def test_a_role_is_the_given_character_whose_look_it_is():
    cast = [Member(name="Aki", look="a fat cat"), Member(name="Mai", look="a tall girl")]
    assert who("A cat runs. Aki stops.", cast) == "Aki / Aki"
    assert who("A girl runs. She meets a dog.", cast) == "Mai / Mai, the dog"


def test_a_role_is_not_the_character_whose_look_only_mentions_it():
    cast = [Member(name="Aki", look="a girl with cat ears")]
    assert who("Aki walks. A cat runs to her.", cast) == "Aki / the cat, Aki"


def test_a_looks_first_gendered_word_decides_whom_a_pronoun_means():
    cast = [Member(name="Aki", look="a girl in her father's coat"), Member(name="Ben", look="a boy")]
    assert who("Aki meets Ben. She waves. He bows.", cast) == "Aki, Ben / Aki / Ben"


def test_a_cast_that_the_story_never_names_is_reported():
    Path("cast.yaml").write_text("Aki: tall")
    assert "No script names anyone in the cast" in str(generate("アキは走った。", cast="cast.yaml"))
    assert "No script names" not in str(generate("Aki runs.", cast="cast.yaml"))


def test_a_speech_of_nobody_in_the_panel_has_no_tail():
    page, panel, body = Image.new("RGB", (900, 1200), "white"), (0, 0, 600, 400), (250, 200, 350, 400)
    for speaker in body, None:
        lettered, ((bubble,),) = letter(page, [panel], [["Later."]], NOTO, [Bodies([body], [speaker])])
        lettered.paste("white", grow(bubble, 4))
        assert (lettered != page) == bool(speaker)


def test_a_narrator_or_a_sound_is_not_in_a_prompt():
    assert without_speech("It opens.\nSFX: BANG\nRIKU: Hi!").split() == ["It", "opens.", "RIKU", "speaks."]


@given(st.lists(st.sampled_from([*'"「」:.,\n?は彼ｶﾞ…ⓠ', " ", "Aki", "BEN", "they", "she", "her", "says", "I", "İ"])))
def test_any_text_gives_a_speaker_for_each_speech_and_a_picture_for_each_figure(pieces):
    scenes = split_story("Go. " + "".join(pieces))
    for scene, panel in zip(scenes, cast_story(scenes, own=OWN).panels, strict=True):
        assert len(panel.speakers) == len(scene.dialogue) and all(member.picture for member in panel.members)


def test_others_borrow_one_picture_throughout_and_never_that_of_someone_beside_them():
    result = generate("Aki meets Ruby. " + "Aki waits. " * 8 + "Ben and Cho meet Aki. Dai meets Ruby. Rain falls.")
    seen = [colours(panel, page) for page, record in result.pages.items() for panel in record.panels]
    assert {each["Aki"] for each in seen if "Aki" in each} == {"blue"} and seen[0]["Ruby"] == "red" and seen[-1] == {}
    assert all(len(set(each.values())) == len(each) for each in seen)
    assert "Bolt plays Aki, Pip plays Ben, Moss plays Cho" in str(result)


def test_a_story_with_no_names_is_played_too():
    assert "Moss plays the frog" in str(generate("A frog sits. It jumps."))
    (record,) = generate('The sun rises. "Hi!" "Hello!"').pages.values()
    assert [list(colours(panel).values()) for panel in record.panels] == [["red"], ["red"], ["blue"]]


@pytest.mark.parametrize("layout", layouts.built_in())
def test_a_built_in_layout_reads_from_the_right_and_holds_its_figures_apart(layout):
    boxes = [layouts.to_box(box, (900, 1200)) for box in layout]
    assert order_panels(boxes, "rtl").indices == list(range(len(boxes))) and not layouts.fault(layout, most_covered=0)
    tall = Figure("Aki", (0, 0, 1, 1), None, Image.new("RGB", (30, 90)))
    for panel, figures in zip(
        boxes, stage(["Aki meets Ruby."] * len(boxes), layout, (900, 1200), [tall], OWN), strict=True
    ):
        aki, ruby = (layouts.to_box(figure.box, (900, 1200)) for figure in figures)
        assert share_inside(aki, panel) == share_inside(ruby, panel) == 1 and ruby[2] < aki[0]
        assert (aki[3] - aki[1]) / (aki[2] - aki[0]) == pytest.approx(3, rel=0.05) and panel[3] - aki[3] < 20


@pytest.mark.parametrize("seed", range(5))
def test_bubbles_keep_off_the_figures_who_stand_in_the_order_of_speaking(seed):
    random, lines = Random(seed), ["Hi!", "Where are you going?", "待って！", "Not that way."]
    story = "\n".join(
        "- " + "\n".join(f"{name}: {random.choice(lines)}" for name in random.sample(list(LOOKS), random.randint(1, 2)))
        for _ in range(random.randint(3, 6))
    )
    (record,) = generate(story, seed=seed).pages.values()
    for panel in record.panels:
        bodies = [figure.box for figure in panel.figures]
        assert [figure.name for figure in panel.figures] == panel.speakers and bodies == sorted(bodies, reverse=True)
        assert len(panel.bubbles) == len(panel.dialogue)
        assert not any(area(clip(a, b)) for a, b in combinations([*bodies, *panel.bubbles], 2))


@pytest.mark.parametrize("seed", range(4))
def test_a_crowd_gets_a_wide_panel(seed):
    (record,) = generate("Ruby and Bolt meet Pip and Moss. Ruby waits. Bolt waits.", seed=seed).pages.values()
    left, top, right, bottom = record.panels[0].box
    assert len(record.panels[0].figures) == 4 and right - left > 1.4 * (bottom - top)


def test_a_bubble_covers_a_body_before_a_face_and_a_face_before_it_is_left_out():
    page, panel = Image.new("RGB", (900, 1200), "white"), (0, 0, 300, 700)
    _, ((bubble,),) = letter(page, [panel], [["Where are you going?"]], NOTO, [Bodies([panel], [panel])])
    assert not area(clip(bubble, face(panel)))
    small = (0, 0, 300, 200)
    assert letter(page, [small], [["Where are you going?"]], NOTO, [Bodies([small], [small])])[1][0]


@pytest.mark.parametrize("corner", [(0, 200), (-300, 150), (400, -50), (100, -300)])
def test_a_tail_points_at_the_speakers_face_and_stops_before_it(corner):
    block = Block(("Over here!",), False, ImageFont.truetype(NOTO, 20))
    speaker = (*corner, corner[0] + 100, corner[1] + 200)
    _, (left, tip, right) = outline(Bubble((0, 0, *outline_size(block)), block, 0, speaker), np.zeros(2))
    way, wanted = tip - (left + right) / 2, centre(face(speaker)) - tip
    assert way @ wanted / np.linalg.norm(way) / np.linalg.norm(wanted) > 0.999


def test_a_layout_places_characters_and_redrawing_keeps_them_there():
    placed = {"box": [10, 10, 190, 150], "characters": {"ruby": [20, 50, 80, 150], "Aki": [120, 90, 180, 160]}}
    Path("layout.json").write_text(json.dumps({"size": [200, 300], "boxes": [placed, [10, 160, 190, 290]]}))
    (record,) = generate("Ruby waits. Bolt runs.", layout="layout.json").pages.values()
    assert [(f.name, f.box) for f in record.panels[0].figures] == [
        ("Ruby", (29, 64, 115, 192)),
        ("Aki", (173, 115, 259, 192)),
    ]
    assert redraw(panel=1, script="Aki waves to Ruby.").panels[0].figures == record.panels[0].figures[::-1]
    placed["characters"]["Aki"] = [120, 200, 180, 260]
    Path("layout.json").write_text(json.dumps([placed]))
    with pytest.raises(UsageError, match="puts Aki outside panel 1"):
        generate("Ruby waits.", layout="layout.json")


def test_redrawing_keeps_the_cast_without_its_files_and_takes_new_characters(here):
    Image.new("RGB", (40, 80), "purple").save("aki.png")
    Path("cast.yaml").write_text(
        "- {name: アキ, english: Aki, picture: aki.png}\n- {name: Unused, look: secret}", "utf-8"
    )
    generate('Aki says "Hi." Ben waits. ' + "Rain falls. " * 8, cast=here / "cast.yaml")
    assert not any(word in Path("page.json").read_text("utf-8") for word in (str(here), "aki.png", "secret"))
    Path("aki.png").rename("other.png")
    assert colours(redraw(panel=1).panels[0]) == {"Aki": "purple"}
    assert colours(redraw(panel=1, script='She says "Bye."').panels[0]) == {"Aki": "purple"}
    panel = redraw("page.2.png", panel=1, script='Cho asks Ben "Is アキ here?" アキが来た。').panels[0]
    assert colours(panel, "page.2.png") == {"Cho": "blue", "Ben": "red", "Aki": "purple"} and panel.speakers == ["Cho"]
    Path("cast.yaml").write_text("BEN: other.png")
    assert colours(redraw(panel=2, cast="cast.yaml").panels[1]) == {"Ben": "purple"}


def test_an_enlarged_page_gets_crisp_frames_also_when_it_is_redrawn():
    (record,) = generate('Ruby says "Hi." Bolt waits.').pages.values()
    redraw(panel=2)
    for left, top, right, _ in (panel.box for panel in record.panels):
        assert np.array(Image.open("page.png"))[top - 1 : top + 7, (left + right) // 2, 0].tolist() == [
            255,
            *[0] * 6,
            255,
        ]


def test_a_record_holds_no_picture_that_the_model_did_not_see(monkeypatch):
    monkeypatch.setattr(Paster, "takes_pictures", False)
    Image.new("RGB", (40, 80), "purple").save("aki.png")
    Path("cast.yaml").write_text("Aki: aki.png")
    generate("Aki runs.", cast="cast.yaml")
    for record in json.loads(Path("page.json").read_text()), redraw(panel=1, cast="cast.yaml").model_dump():
        assert [(each["name"], each["picture"]) for each in record["cast"]] == [("Aki", None)]


def test_a_run_that_knows_no_characters_says_so(run):
    from reference_model import generate

    Path("cast.yaml").write_text("Ruby: a red cat")
    assert "not trained on characters" in str(generate(run, story="Ruby runs.", cast="cast.yaml", out="page.png"))
