import gzip
import hashlib
import io
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from permbench.datasets.download import Dataset, Download
from permbench.errors import PermbenchError

PIXELS = b"pixels" * 1000


def checksum(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("PERMBENCH_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Puts a file on a server on loopback, and returns its address."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def put(name, content):
            (tmp_path / name).write_bytes(content)
            return f"http://127.0.0.1:{server.server_port}/{name}"

        yield put
        server.shutdown()


def test_a_file_comes_from_the_first_mirror_that_has_it(data, serve):
    packed = gzip.compress(PIXELS)
    url = serve("a.gz", packed)
    mirrors = (url + "-gone", serve("wrong.gz", b"other"), url)
    dataset = Dataset(
        "a", (Download("x/a.gz", checksum(packed), mirrors, {"x/a": checksum(PIXELS)}),)
    )
    assert dataset.status() == "missing"
    dataset.fetch()
    assert dataset.status() == "ready" and (data / "x/a").read_bytes() == PIXELS


def test_only_the_listed_files_leave_an_archive(data, serve):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name in ("set/batch.bin", "set/readme.html"):
            member = tarfile.TarInfo(name)
            member.size = len(PIXELS)
            tar.addfile(member, io.BytesIO(PIXELS))
    packed, wanted = buffer.getvalue(), {"set/batch.bin": checksum(PIXELS)}
    Dataset("a", (Download("a.tar.gz", checksum(packed), (serve("a", packed),), wanted),)).fetch()
    assert [path.name for path in (data / "set").iterdir()] == ["batch.bin"]


@pytest.mark.parametrize(("suffix", "cause"), [("", "wrong checksum"), ("-gone", "404")])
def test_a_failed_download_names_the_file_its_address_and_its_place(data, serve, suffix, cause):
    url = serve("a.bin", PIXELS[:-1]) + suffix
    with pytest.raises(PermbenchError) as error:
        Dataset("a", (Download("a.bin", checksum(PIXELS), (url,)),)).fetch()
    assert all(part in str(error.value) for part in (cause, url, str(data / "a.bin")))
    assert list(data.iterdir()) == []


def test_a_damaged_file_stops_a_run_and_is_left_alone(data, cli):
    damaged = data / "MNIST/raw/train-images-idx3-ubyte"
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(b"cut short")
    status, _, err = cli(
        "run", "--task", "multi-mnist:n=3", "--method", "lehmer", "--profile", "standard"
    )
    assert status == 2 and f"{damaged} is damaged" in err and "Delete it" in err
    assert damaged.read_bytes() == b"cut short"
    assert "mnist: damaged\ncifar10: missing" in cli("data", "status")[1]
