"""Checking captions against the annotations, with no model. See docs/comparing.md."""
