"""Files, journals, locks, images and the Hub: how bytes are read and kept."""
