"""What the live tests and the benchmark share. docs/testing.md is the guide."""
