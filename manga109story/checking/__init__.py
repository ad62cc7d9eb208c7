"""Scoring captions against their pictures with an image-text model. See docs/checking.md."""
