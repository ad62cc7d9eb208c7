"""Giving each character an English name with no model."""

from collections.abc import Collection

from manga109story.workspace.folder import Book, Workspace


def name_characters(workspace: Workspace, books: list[Book], changed: Collection[str]) -> list[str]:
    """`changed` are the titles whose records are new. Returns notes for the build's report."""
    return []
