"""Write docs/commands.md and docs/api.md from the signatures and docstrings: python -m scripts.write_reference"""

from pathlib import Path

from testbed.reference import outdated

if __name__ == "__main__":
    for path, text in outdated(Path(__file__).parents[1]).items():
        path.write_text(text, "utf-8", newline="\n")
        print(f"Wrote {path}")
