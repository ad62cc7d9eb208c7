"""Reading the texts of a page that has no other source for them. See docs/ocr.md."""
