"""Stand-ins that the tests and the benchmarks share: servers on loopback, and small random models."""
