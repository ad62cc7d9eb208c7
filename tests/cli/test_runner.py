import gc
import subprocess
import sys
from importlib.metadata import version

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
