import numpy as np
import pytest

from permbench.datasets.ants import FERDA, load_ferda
from permbench.datasets.trajectories import read_trajectories
from permbench.errors import PermbenchError


@pytest.mark.parametrize("name", FERDA)
def test_the_general_reader_agrees_on_the_recordings(full_data, name):
    (path,) = FERDA[name].files
    np.testing.assert_array_equal(load_ferda(name), read_trajectories(full_data / path).positions)


def test_a_damaged_recording_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("PERMBENCH_DATA", str(tmp_path))
    (path,) = FERDA["ferda-6"].files
    (tmp_path / path).parent.mkdir()
    (tmp_path / path).write_text("frame,id,x,y\n1,1,0,0\n")
    with pytest.raises(PermbenchError, match="damaged"):
        load_ferda("ferda-6")
