import os
import re
import socket
import sys
import time
from ipaddress import ip_address
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

from permbench.data import download

# On a busy machine, torch's threads wait for each other and a second's test takes minutes.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

#: Only tests that are marked `real_data`, or use that fixture, see the user's data folder.
REAL_DATA = download.data_folder().absolute()
NO_DATA = pytest.StashKey[str]()
#: Folders of users' real files, which tests read from the data folder and nothing downloads.
USERS_FILES = ("tables", "trajectories", "puzzles")


def pytest_configure(config):
    config.addinivalue_line("markers", "real_data: sees the data folder; skips for a missing set")
    empty = TemporaryDirectory(prefix="permbench-data-")
    config.add_cleanup(empty.cleanup)
    config.stash[NO_DATA] = empty.name
    config.add_cleanup(cut_off_the_network().close)


def cut_off_the_network():
    """Going beyond loopback fails the test. Child processes get a proxy that refuses them."""
    proxy = socket.socket()
    proxy.bind(("127.0.0.1", 0))  # it never listens
    nowhere = proxy.getsockname()
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        os.environ[name] = os.environ[name.upper()] = f"http://127.0.0.1:{nowhere[1]}"
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1,localhost,::1"

    def is_local(host):
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host in (None, "localhost")

    def guard(event, arguments):
        if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
            host, port = arguments[1][:2]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
            host, port = arguments[0], None
        else:
            return
        if not is_local(host) or (host, port) == nowhere:
            pytest.fail("This test reaches for the network. To read a data set, use `real_data`.")

    sys.addaudithook(guard)
    return proxy


def pytest_itemcollected(item):
    if "real_data" in getattr(item, "fixturenames", ()):
        item.add_marker("real_data")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Not a fixture, since those of a whole module must find the folder chosen too."""
    real = item.get_closest_marker("real_data")
    os.environ["PERMBENCH_DATA"] = str(REAL_DATA) if real else item.config.stash[NO_DATA]


def skip_without(name):
    if name.split("/")[0] in USERS_FILES:
        pytest.skip(f"needs users' files: {name} in the data folder")
    pytest.skip(f"needs {name} in the data folder: run `permbench data fetch`")


@pytest.fixture(autouse=True)
def skip_in_place_of_a_download(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("real_data"):
            patch.setattr(download, "_download", lambda wanted: skip_without(wanted.path))
        yield


@pytest.fixture(scope="session")
def real_data():
    """Gives the path of a file or folder in the data folder, and skips the test without it."""
    return lambda name: REAL_DATA / name if (REAL_DATA / name).exists() else skip_without(name)


@pytest.fixture
def full_data(real_data):
    """The data folder, for tests that need MNIST, CIFAR-10 and the ants."""
    real_data("MNIST/raw")
    real_data("cifar-10-batches-bin")
    return real_data("ants").parent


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


@pytest.fixture
def train():
    """Runs one ordering job in this process, and returns its Outcome.

    `method` is a name or a class. Other keywords change the `smoke` profile or the Context.
    """
    from dataclasses import fields, replace

    from permbench.families import Context
    from permbench.families.ordering import ORDERING
    from permbench.profiles import load_profile
    from permbench.running.plan import plan_jobs

    def run(task, method, *, lr=0.01, **changes):
        context = {f.name: changes.pop(f.name) for f in fields(Context) if f.name in changes}
        smoke = load_profile("smoke")
        profile = replace(smoke, tuned=False).with_settings(
            ORDERING, replace(smoke.settings(ORDERING), **changes)
        )
        named = isinstance(method, str)
        (job,) = plan_jobs([task], [method if named else "vanilla"], profile, seeds=1).jobs
        for dataset in job.datasets:
            dataset.fetch()
        plugin, params = job.load_method()[:2] if named else (method, method.Params())
        context = Context(**{"seed": 0, "split": "validation", "options": {"lr": lr}} | context)
        return plugin.family.runner.run(job.build_task(), plugin, params, context)

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI sets PERMBENCH_MAY_SKIP to a pattern of the only reasons that excuse a test."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not re.search(os.environ.get("PERMBENCH_MAY_SKIP", ""), reason):
            report.outcome, report.longrepr = "failed", f"It may not be skipped here. {reason}"
    return report


def pytest_generate_tests(metafunc):
    """A test that takes `ordering_method` runs for each built-in one."""
    if "ordering_method" in metafunc.fixturenames:
        from permbench.profiles import load_profile
        from permbench.running.plan import plan_jobs

        jobs = plan_jobs(["multi-mnist:n=5"], [], load_profile("standard"), seeds=1).jobs
        labels = [job.info.method.label for job in jobs if job.method_source.built_in]
        metafunc.parametrize("ordering_method", labels)


@pytest.fixture
def ticks(monkeypatch):
    """A clock that moves only when `time.ticks[0]` is raised."""
    monkeypatch.setattr(time, "ticks", [0.0], raising=False)
    # A library that is first imported meanwhile keeps this clock for good.
    real = time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: getattr(time, "ticks", [real()])[0])
    return time.ticks
