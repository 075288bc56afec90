import errno
import json
import lzma
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from permbench.errors import PermbenchError
from permbench.records import JobInfo, Measure, PluginInfo, Record, from_json
from permbench.records import store as store_module
from permbench.records.store import Store, read_folder

TASK = PluginInfo("puzzle", "puzzle:n=3", "1", {"n": 3}, "aaaa")
METHOD = PluginInfo("guess", "guess", "1", {}, "bbbb")
JOB = JobInfo("quick", "test", 0, "ordering", TASK, METHOD, 3, "n", {}, None, "permbench run")
EDITED = replace(JOB, method=replace(METHOD, fingerprint="cccc"))


def good(job=JOB, pc=0.5):
    return Record(job, "ok", "2026-01-01T00:00:00", metrics={"pc": pc}, timings={"train_s": 1.0})


def bad(job=JOB):
    return Record(job, "failed", "2026-01-02T00:00:00", reason="ValueError")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "out")


def superseded(store, kind="records"):
    return [path.read_bytes() for path in (store.folder / "superseded" / kind).iterdir()]


def fill_disk(monkeypatch, folder_name):
    write = store_module.write_atomically

    def failing(path, content):
        if path.parent.name == folder_name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, content)

    monkeypatch.setattr(store_module, "write_atomically", failing)


def test_a_record_is_fresh_only_for_its_own_revision(store):
    store.save(good())
    assert store.fresh(JOB) == good()
    assert store.fresh(EDITED) is None
    assert store.fresh(replace(JOB, conditions={"steps": 2})) is None


def test_weights_go_with_the_record_that_a_forced_rerun_displaces(store):
    store.save(good(), b"predictions", b"old weights")
    assert store.fresh(JOB, with_weights=True)
    store.save(good(pc=0.6), b"new predictions")
    assert store.fresh(JOB) and store.fresh(JOB, with_weights=True) is None
    assert [from_json(content) for content in superseded(store)] == [good()]
    assert superseded(store, "weights") == [b"old weights"]


@pytest.mark.parametrize("metrics", [{}, {"pc": "0.5"}, {"pc": None}, {"pc": 1e999}, [], {"x": 1}])
def test_a_record_with_damaged_metrics_is_not_fresh(store, metrics):
    store.save(replace(good(), measures=(Measure("pc", "PC"),)))
    assert store.fresh(JOB)
    content = json.loads(store.record_path(JOB).read_bytes())
    store.record_path(JOB).write_text(json.dumps(content | {"metrics": metrics}))
    assert store.fresh(JOB) is None


def beam(width, **changes):
    method = replace(METHOD, label=f"guess:beam={width}", params={"beam": width})
    return replace(JOB, **{"method": method, "predict_only": ["beam"]} | changes)


def test_jobs_share_a_training_only_if_they_differ_in_what_is_tested():
    longer = replace(TASK, label="puzzle:n=9", params={"n": 9})
    elsewhere = beam(1, task=longer, trained_on=TASK, conditions={"size": 9, "trained_on": {}})
    assert beam(1).training == beam(8).training == elsewhere.training
    assert len({beam(1).key, beam(8).key, elsewhere.key, beam(1, task=longer).key}) == 4
    others = [beam(1, seed=1), beam(1, predict_only=[]), beam(1, task=longer)]
    others += [beam(1, conditions={"steps": 2}), replace(EDITED, predict_only=["beam"])]
    assert len({job.training for job in (beam(1), *others)}) == 6


@pytest.mark.parametrize("resume", [True, False])
def test_kept_weights_spare_another_test_its_training_unless_forced(store, resume):
    store.save(good(beam(1)), weights=b"trained")
    store.prepare([beam(8), beam(8, seed=1)], resume=resume)
    saved = [path.read_bytes() for path in store.folder.glob("checkpoints/*")]
    assert saved == [b"trained"] * resume
    assert store.checkpoint_path(beam(8)).exists() == resume


def test_a_failure_stands_beside_a_good_record_until_the_job_succeeds(store):
    store.save(good(), b"predictions")
    store.save(bad(EDITED))
    assert sorted(record.status for record in read_folder(store.folder).records.values()) == [
        "failed",
        "ok",
    ]
    store.save(good(EDITED))
    assert list(read_folder(store.folder).records.values()) == [good(EDITED)]


def test_reuse_forgets_a_failure_and_refreshes_the_description(store):
    store.save(good())
    store.save(bad())
    job = replace(JOB, tuned=True, command="permbench run --all")
    assert store.reuse(store.fresh(job), job) == good(job)
    assert list(read_folder(store.folder).records.values()) == [good(job)]


def test_another_revision_moves_aside_with_its_predictions_and_weights(store):
    store.save(good(), b"old predictions", b"old weights")
    store.save(good(EDITED), b"new predictions")
    assert [from_json(content) for content in superseded(store)] == [good()]
    assert superseded(store, "predictions") == [b"old predictions"]
    assert superseded(store, "weights") == [b"old weights"]
    assert not store.weights_path(JOB).exists()


def test_a_rerun_of_the_same_revision_leaves_no_copy(store):
    store.save(good())
    store.save(good(pc=0.6))
    assert store.fresh(JOB).metrics == {"pc": 0.6}
    assert not (store.folder / "superseded").exists()


@pytest.mark.parametrize("path_of", [Store.record_path, Store.failure_path])
@pytest.mark.parametrize(
    "content", [b'{"format": 1, "jo', b"", json.dumps({"format": 99}).encode()]
)
def test_an_unreadable_file_is_named_and_then_kept(store, path_of, content):
    store.prepare([JOB], resume=True)
    path_of(store, JOB).write_bytes(content)
    assert store.fresh(JOB) is None
    assert [JOB.key in problem for problem in read_folder(store.folder).problems] == [True]
    store.save(good())
    assert superseded(store) == [content]
    assert read_folder(store.folder).problems == []


def test_scores_are_saved_even_if_the_predictions_do_not_fit(store, monkeypatch):
    fill_disk(monkeypatch, "predictions")
    with pytest.raises(PermbenchError, match="No space left"):
        store.save(good(), b"predictions")
    assert store.fresh(JOB) == good()


def test_a_record_that_does_not_fit_costs_neither_the_old_one_nor_the_checkpoint(
    store, monkeypatch
):
    store.prepare([JOB], resume=True)
    store.save(good())
    store.checkpoint_path(EDITED).write_bytes(b"nearly done")
    fill_disk(monkeypatch, "records")
    with pytest.raises(PermbenchError, match="No space left"):
        store.save(good(EDITED))
    assert store.fresh(JOB) == good()
    assert store.checkpoint_path(EDITED).exists()


def test_success_deletes_the_jobs_checkpoints_of_every_revision_and_no_others(store):
    other = replace(JOB, seed=1)
    store.prepare([JOB], resume=True)
    for job in (JOB, EDITED, other):
        store.checkpoint_path(job).write_bytes(b"state")
    assert len(list((store.folder / "checkpoints").iterdir())) == 3
    store.save(good())
    assert list((store.folder / "checkpoints").iterdir()) == [store.checkpoint_path(other)]


def test_only_long_abandoned_partial_files_are_swept(store):
    store.prepare([], resume=True)
    old, new = (store.folder / "checkpoints" / name for name in (".a.part", ".b.part"))
    old.touch()
    new.touch()
    os.utime(old, (0, 0))
    store.prepare([], resume=True)
    assert (old.exists(), new.exists()) == (False, True)


def test_twenty_writers_of_one_job_lose_no_revision_and_mix_no_files(store):
    jobs = [replace(JOB, conditions={"steps": steps}) for steps in range(20)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda job: store.save(good(job), job.revision.encode()), jobs))
    (current,) = read_folder(store.folder).records.values()
    assert store.predictions_path(JOB).read_text() == current.job.revision
    kept = [current, *map(from_json, superseded(store))]
    assert sorted(record.job.conditions["steps"] for record in kept) == list(range(20))


def test_packed_records_read_as_loose_ones_do(store):
    records = [good(replace(JOB, seed=seed)) for seed in range(3)]
    for record in records:
        store.save(record)
    loose, pack = read_folder(store.folder).records, store.folder / "records" / "all.jsonl.xz"
    pack.write_bytes(lzma.compress(b"".join(path.read_bytes() for path in loose)))
    for path in loose:
        path.unlink()
    packed = read_folder(store.folder).records
    assert {path.name: one for path, one in packed.items()} == {
        path.name: one for path, one in loose.items()
    }

    for damaged in (pack.read_bytes()[:-20], b"no archive", lzma.compress(b"{}\n")):
        pack.write_bytes(damaged)
        (problem,) = read_folder(store.folder).problems
        assert pack.name in problem
