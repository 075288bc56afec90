import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def full_data():
    """The data folder, for tests that need the full data sets."""
    from permbench.datasets.download import data_folder

    wanted = ("MNIST/raw", "cifar-10-batches-bin", "ants")
    if not all((data_folder() / name).is_dir() for name in wanted):
        pytest.skip("needs the full data sets: run `permbench data fetch`")
    return data_folder()


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working folder, as a user would have."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(workdir, capfd):
    """Runs a command line in this process, and returns (exit status, stdout, stderr)."""
    from permbench.cli import main

    def invoke(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([os.fspath(argument) for argument in arguments])
        return (stop.value.code or 0, *capfd.readouterr())

    return invoke
