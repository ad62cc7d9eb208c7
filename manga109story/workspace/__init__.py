"""The folder that holds a build, and what is laid over its records: captions and corrections."""
