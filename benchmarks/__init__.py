"""The asv suite, its gate, and scripts that measure the speed targets: `docs/benchmarks.md`."""
