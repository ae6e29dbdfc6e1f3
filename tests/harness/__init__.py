"""Code that the tests and the benchmark share. docs/development/testing.md is the guide."""
