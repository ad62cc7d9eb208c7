"""The commands. Each imports torch, which takes seconds, only once its arguments have been checked."""
