from dataclasses import replace

import pytest

from permbench.errors import PermbenchError
from permbench.families.ordering import ORDERING
from permbench.families.tracking import TRACKING
from permbench.profiles import load_profile


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_users_file_changes_only_what_it_names(workdir, encoding):
    text = 'extends = "quick"\r\nseeds = 2\r\n\r\n[ordering]\r\nsteps = 1e3\r\nfit = "Pad"\r\n'
    (workdir / "long.toml").write_text(text, encoding)
    profile, quick = load_profile("long.toml"), load_profile("quick")
    assert (profile.name, profile.seeds, profile.settings(TRACKING)) == (
        "long",
        2,
        quick.settings(TRACKING),
    )
    assert profile.settings(ORDERING) == replace(quick.settings(ORDERING), steps=1000, fit="pad")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "quick"\n[ordering]\nseeds = 5', "belongs at the top"),
        ('extends = "other.toml"', "must extend a built-in"),
        ("seeds = 2", 'extends = "quick"'),
        ('extends = "quik"', "Did you mean quick"),
        ('extends = "quick"\nsteps = 5', r"under a line that says \[ordering\]"),
        ('extends = "quick"\n[ordering]\nstep = 5', "Did you mean steps"),
        ('extends = "quick"\n[orderin]\nsteps = 5', "Did you mean ordering"),
        ('extends = "quick"\n[ordering]\nsteps = 0', "steps must be from 1"),
        ('extends = "quick"\n[ordering]\nsteps = 2.5', "a whole number"),
        ('extends = "quick"\n[ordering]\nencoder = "big"', "one of compact, paper"),
        ('extends = "quick"\nordering = 3', "must be a table"),
        ("extends = quick", "line 1"),
    ],
)
def test_a_bad_profile_names_the_cause_and_the_cure(workdir, text, message):
    (workdir / "bad.toml").write_text(text)
    with pytest.raises(PermbenchError, match=message):
        load_profile("bad.toml").require_tables_among([])


def test_the_diffsort_profile_is_the_published_protocol():
    settings = load_profile("diffsort").settings(ORDERING)
    assert (settings.encoder, settings.steps, settings.batch, settings.pool) == (
        "paper",
        100_000,
        100,
        0,
    )
    assert settings.lr == pytest.approx(10**-3.5) and settings.select_every == 1000
    assert settings.schedule == "constant"
