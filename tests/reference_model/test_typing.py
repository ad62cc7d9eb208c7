import os
import subprocess
import sys
from importlib.resources import files

PROGRAM = """\
import reference_model
from reference_model import MangaDiffusion

pipeline = MangaDiffusion.from_pretrained("runs/tiny")
reveal_type(pipeline.training_books)
reveal_type(pipeline.draw(["Ruby waves."]).scripts)
reveal_type(reference_model.train("tiny", shards="shards", run="run", steps=3))
pipeline.draw(["Ruby waves."], seed="one")
reference_model.train("tyni", shards="shards", run="run")
reference_model.encode("paper", shards="shards")
reference_model.generate("run", out="page.png", stroy="Ruby waves.")
reference_model.redraw("run", "page.png", panel="2", out="new.png")
reference_model.evaluate(run="run")
reference_model.prompts(shards=1, out="prompts.jsonl")
reference_model.trian
"""


def test_a_users_type_checker_sees_the_public_names(tmp_path):
    assert (files("reference_model") / "py.typed").is_file()
    # Without the installed libraries' types, which take a minute to read.
    options = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent", "--config-file="]
    environment = os.environ | {"MYPYPATH": str(files("reference_model").parent)}
    command = [sys.executable, "-m", "mypy", *options, "-c", PROGRAM]

    lines = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout.splitlines()

    revealed = [line.split('"')[1].replace("builtins.", "") for line in lines if "Revealed type" in line]
    assert revealed == ["list[str] | None", "list[str]", "reference_model.commands.train.Trained | None"]
    assert {int(line.split(":")[1]) for line in lines if ": error:" in line} == set(range(8, 16))
