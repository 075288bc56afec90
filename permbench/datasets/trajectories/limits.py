"""How large a recording may be."""

from permbench.errors import PermbenchError

MAX_ANIMALS = 2_000
MAX_FRAMES = 10_000_000
#: Frames times animals.
MAX_POSITIONS = 50_000_000
#: Body parts of one animal.
MAX_PARTS = 1_000


def require_within_limits(name: str, frames: int, animals: int) -> None:
    for count, limit, what in (
        (animals, MAX_ANIMALS, "animals"),
        (frames, MAX_FRAMES, "frames"),
        (frames * animals, MAX_POSITIONS, "positions (frames × animals)"),
    ):
        if count > limit:
            raise PermbenchError(
                f"{name} has {count:,} {what}, and the limit is {limit:,}. Use a part of it."
            )
