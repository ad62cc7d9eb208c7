"""The tutorial's own commands and the notebook, run as a reader would run them."""

import re

import nbformat
from nbclient import NotebookClient

from testbed.tutorial import PAGE, STEP, output


def opening(text):
    """The words of the first line. Figures and a model's captions differ between processors."""
    return re.findall(r"[A-Za-z]+", text.partition("\n")[0])


def test_the_tutorial_goes_from_a_zip_to_a_table(here):
    for step in STEP.finditer(PAGE.read_text("utf-8")):
        printed = output(step["command"], here)
        assert not step["shown"] or opening(printed) == opening(step["shown"]), "Run python -m scripts.write_tutorial"
    assert re.search(r"^\| script match ↑( \| \d[^|]*){3} \|$", printed, re.MULTILINE)
    assert {"row.png", "page.png", "table.png"} <= {path.name for path in here.iterdir()}


def test_the_notebook_runs_and_draws(here):
    notebook = nbformat.read(PAGE.with_name("explore.ipynb"), as_version=4)

    def pictures():
        return sum("image/jpeg" in each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", []))

    stored = pictures()
    NotebookClient(notebook).execute()
    assert pictures() == stored > 0
    assert not list(here.iterdir())
