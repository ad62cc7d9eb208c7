"""Writing a caption set with a multimodal model. See docs/captioning.md."""
