"""From a story to scripts, and from drawings to lettered pages on disk. See docs/generating.md."""
