"""The asv suite and its gate: `docs/architecture.md`."""

#: The gate imports these once, and forks the processes of both sides from there.
SLOW_IMPORTS = ["torch", "torch._dynamo", "numba", "scipy.optimize", "scipy.linalg"]
