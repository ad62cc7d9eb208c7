"""Check the token estimate of `compare` against T5's real tokenizer, on the captions and stories of a caption set."""

import statistics

import tyro
from transformers import AutoTokenizer

from manga109story.comparing.t5_length import t5_tokens
from manga109story.workspace import rows
from manga109story.workspace.folder import Workspace, WorkspaceOption


def calibrate(name: str, /, workspace: WorkspaceOption = None) -> None:
    space = Workspace.open(workspace)
    tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")  # T5-XXL has the same vocabulary.
    captioned = [row for book in space.books() for row in rows.rows(space, book, name)]
    captions = [panel.caption for row in captioned for panel in row.panels if panel.caption]
    for kind, texts in ("captions", captions), ("stories", [row.story for row in captioned if row.story]):
        errors = [t5_tokens(text) / len(tokenizer(text).input_ids) - 1 for text in texts]
        sizes = [abs(error) for error in errors]
        print(
            f"{len(texts)} {kind}: mean error {statistics.mean(sizes):.1%}, "
            f"bias {statistics.mean(errors):+.1%}, worst {max(sizes):.0%}"
        )


if __name__ == "__main__":
    tyro.cli(calibrate)
