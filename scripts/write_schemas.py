"""Write schemas/*.json and docs/fields.md from the pydantic classes: python -m scripts.write_schemas"""

from pathlib import Path

from testbed.schemas import outdated

if __name__ == "__main__":
    for path, text in outdated(Path(__file__).parents[1]).items():
        path.write_text(text, "utf-8", newline="\n")
        print(f"Wrote {path}")
