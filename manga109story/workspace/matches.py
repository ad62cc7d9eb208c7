"""How well each caption fits its picture, as `check` stored it."""

from collections.abc import Callable
from pathlib import Path

from manga109story.schema import Page
from manga109story.workspace.corrections import History
from manga109story.workspace.folder import Book, Workspace


def inputs(workspace: Workspace, book: Book, name: str) -> list[Path]:
    return []


def overlay(workspace: Workspace, book: Book, name: str) -> Callable[[Page, History], Page]:
    return lambda row, past: row
