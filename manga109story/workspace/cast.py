"""A book's cast: each character's English name and look."""

from collections.abc import Callable
from pathlib import Path

from manga109story.schema import Page
from manga109story.workspace.folder import Book, Workspace


def inputs(workspace: Workspace, book: Book) -> list[Path]:
    return []


def overlay(workspace: Workspace, book: Book) -> Callable[[Page], Page]:
    return lambda page: page
