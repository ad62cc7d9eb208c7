"""Naming and describing each book's characters. See docs/cast.md."""
