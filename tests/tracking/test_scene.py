import math
from itertools import combinations

import numpy as np
import pytest

from permbench.errors import PermbenchError
from permbench.tracking.scene import build_scene, derive_radius, find_encounters
from permbench_tasks.ant_colonies import walk


def at_distances(distances):
    return np.array([[[0, 0], [distance, 0]] for distance in distances], float)


def test_an_encounter_begins_within_the_radius_and_ends_beyond_one_and_a_half():
    found = find_encounters(at_distances([3, 1.2, 1, 0.5, 1.5, 0.9, 1.6, 1.2, 0.9]), 1)
    assert found.tolist() == [[2, 0, 1], [8, 0, 1]]


def test_a_gap_neither_starts_nor_repeats_an_encounter():
    found = find_encounters(at_distances([np.nan, 0.5, np.nan, 0.5, 2, np.nan, 0.5]), 1)
    assert found[:, 0].tolist() == [1, 6]


def test_encounters_match_a_plain_loop_across_blocks():
    positions = walk(12, 700, "test", 0)
    positions[np.random.default_rng(0).random((700, 12)) < 0.2] = np.nan
    expected, meeting = [], set()
    for frame, points in enumerate(positions):
        for pair in combinations(range(12), 2):
            distance = math.dist(points[pair[0]], points[pair[1]])
            if distance <= 1 and pair not in meeting:
                meeting.add(pair)
                expected.append([frame, *pair])
            elif distance > 1.5:
                meeting.discard(pair)
    assert len(expected) > 50
    assert find_encounters(positions, 1).tolist() == expected


def test_the_derived_radius_is_half_the_median_distance_to_a_neighbour():
    assert derive_radius(at_distances([4, 10, np.nan, 12])) == 5


def test_frames_cuts_the_replay_but_not_the_derived_radius(make_task):
    scene = build_scene(make_task(at_distances([2, 10, 10]), radius=None, frames=1), "test")
    assert (len(scene.present), scene.radius) == (1, 5)


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        (np.zeros((5, 3, 3)), r"shape \(5, 3, 3\)"),
        (at_distances([1, np.inf]), "infinity"),
        (at_distances([np.nan, np.nan]), "never has two animals"),
        (np.zeros((1, 2001, 2)), "limit is 2,000"),
    ],
)
def test_unusable_positions_are_refused(make_task, positions, message):
    with pytest.raises(PermbenchError, match=message):
        build_scene(make_task(positions), "test")
