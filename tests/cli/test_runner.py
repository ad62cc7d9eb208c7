import gc
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import manga109story
import reference_model
from manga109story.cli import main
from manga109story.errors import Manga109StoryError

HELP = """
import contextlib, sys
from {0} import COMMANDS, cli
for name in COMMANDS:
    with contextlib.suppress(SystemExit):
        cli.main([name, "--help"])
print(sorted({{"torch", "datasets"}} & set(sys.modules)))
"""


@pytest.mark.parametrize("package", [manga109story, reference_model])
def test_every_command_gives_its_help_without_the_slow_libraries(package):
    script = HELP.format(package.__name__)
    out = subprocess.run([sys.executable, "-X", "utf8", "-c", script], capture_output=True, encoding="utf-8").stdout
    assert out.count("usage: ") == len(package.COMMANDS)
    assert out.splitlines()[-1] == "[]"


def test_the_version_is_the_installed_one(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"manga109story {version('manga109story')}\n"


def test_a_function_leaves_the_collector_as_it_found_it(workspace):
    before = gc.get_threshold()
    with pytest.raises(Manga109StoryError, match="There is no file"):
        manga109story.unpack("absent.pack")
    assert gc.get_threshold() == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["status", "--workspace", "a", "--workspace", "b"],
        ["status", "--workspace=a", "--workspace", "b"],
        ["build", "m", "--test-books", "A", "--test_books", "B"],
    ],
)
def test_an_option_given_twice_is_refused(arguments, capsys):
    assert main(arguments) == 2
    assert "is given twice" in capsys.readouterr().err


def test_a_type_checker_sees_every_function_and_its_parameters(tmp_path):
    api = pytest.importorskip("mypy.api")
    assert set(manga109story.__all__) == {name.replace("-", "_") for name in (*manga109story.COMMANDS, "load")}
    lines = [f"reveal_type(manga109story.{name})" for name in manga109story.__all__]
    lines += ["manga109story.build(workers='two')", "manga109story.biuld"]
    (tmp_path / "user.py").write_text("\n".join(["import manga109story", *lines]))
    # Other packages are left out, since reading them takes a minute.
    settings = (
        f"mypy_path = {Path(manga109story.__file__).parents[1]}\nno_site_packages = True\nfollow_imports = silent"
    )
    (tmp_path / "mypy.ini").write_text(f"[mypy]\n{settings}\ncache_dir = {os.devnull}")
    out = api.run(["--config-file", str(tmp_path / "mypy.ini"), str(tmp_path / "user.py")])[0]
    assert out.count('Revealed type is "def (') == len(manga109story.__all__), out
    assert 'Argument "workers" to "build" has incompatible type' in out
    assert 'no attribute "biuld"' in out
