"""The manual: its reference is current, its commands exist, and it reads on a git host and as a site."""

import re
import shutil
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import lxml.html
import pytest
from markdown_it import MarkdownIt

from manga109story.cli.runner import function, run
from testbed.reference import PROGRAMS, options, outdated

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
COMMANDS = [(program, name) for program, package in PROGRAMS.items() for name in package.COMMANDS]
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


@cache
def flags(program, name):
    return {flag for each in options(function(PROGRAMS[program].COMMANDS, name)) for flag in FLAG.findall(each.usage)}


def rendered(page):
    return lxml.html.fromstring(MarkdownIt().enable("table").render(page.read_text("utf-8")))


@cache
def anchors(page):
    """As git hosts name them."""
    headings = (each.text_content() for each in rendered(page).iter("h1", "h2", "h3", "h4"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_current():
    assert not list(outdated(ROOT)), "Run python -m scripts.write_reference"


@pytest.mark.parametrize(("program", "name"), COMMANDS)
def test_the_reference_explains_the_flags_that_help_shows(program, name, capsys):
    with pytest.raises(SystemExit):
        run(program, PROGRAMS[program].COMMANDS, [name, "--help"])
    helped = re.findall(r"^[│ ]{0,4}(--[a-z][a-z-]*)", capsys.readouterr().out, re.MULTILINE)
    shown = {flag.replace("--no-", "--") for flag in helped}
    assert {flag.replace("--no-", "--") for flag in flags(program, name)} == shown
    assert all(each.meaning for each in options(function(PROGRAMS[program].COMMANDS, name)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_in_the_docs_exist_with_their_flags(page):
    code = "\n".join(each.text_content() for each in rendered(page).iter("code")).replace("\\\n", " ")
    for program, name, rest in re.findall(r"^(?:\$ )?(manga109story|mangadiffusion) ([a-z][a-z-]*)(.*)", code, re.M):
        assert (program, name) in COMMANDS
        assert set(FLAG.findall(rest.partition(" #")[0])) <= flags(program, name) | {"--help"}, f"{name}{rest}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_work_on_a_git_host(page):
    for *_, link, _ in rendered(page).iterlinks():
        address = urlsplit(link)
        if not address.scheme:
            target = (page.parent / unquote(address.path)).resolve() if address.path else page
            assert target.exists(), link
            assert target.is_relative_to(page.parent), f"{link} would be broken on the site"
            assert not address.fragment or address.fragment in anchors(target), link


def test_the_site_lists_every_page():
    sections = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"]
    listed = [name for section in sections for names in section.values() for name in names]
    assert sorted(listed) == sorted(page.name for page in DOCS.glob("*.md"))


def test_the_site_loads_nothing_from_elsewhere(tmp_path):
    shutil.copytree(DOCS, tmp_path / "docs")
    shutil.copy(ROOT / "zensical.toml", tmp_path)
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=tmp_path, check=True)
    pages = [lxml.html.parse(page).getroot() for page in (tmp_path / "site").glob("*.html")]
    loaded = {link for page in pages for element, _, link, _ in page.iterlinks() if element.tag != "a"}
    assert "images/row.jpg" in {link.removeprefix("./") for link in loaded}
    assert not [link for link in loaded if urlsplit(link).netloc]
