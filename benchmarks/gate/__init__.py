"""The parts of `benchmarks.compare`. None imports permbench, as each side must load its own."""


class GateError(Exception):
    """No comparison is possible. The message names the cause and the cure."""
