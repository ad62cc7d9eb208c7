"""What T5 can read, and writing other scripts so that it can."""
