import hashlib
import http.server
import threading

import numpy
import pytest
from layer_checks import assert_close

import mlarr
from mlarr import nd, np
from mlarr.gluon import utils

CONTENTS = b"weights" * 100
SHA1 = hashlib.sha1(CONTENTS).hexdigest()


def test_split_answers_in_kind_and_places_each_part():
    parts = utils.split_and_load(nd.arange(5), [mlarr.cpu(0), mlarr.cpu(1)], even_split=False)
    assert [part.asnumpy().tolist() for part in parts] == [[0, 1, 2], [3, 4]]
    assert [(type(part), part.context.device_id) for part in parts] == [
        (nd.NDArray, n) for n in (0, 1)
    ]
    assert_close(utils.split_and_load(numpy.eye(2), [mlarr.cpu()])[0], numpy.eye(2))
    with pytest.raises(ValueError, match=r"axis 1 of shape \(2, 5\) does not divide into 2"):
        utils.split_data(np.zeros((2, 5)), 2, 1)


def test_clipping_scales_dense_and_sparse_arrays_on_any_device_once():
    dense = nd.array([3.0], ctx=mlarr.cpu(1))
    sparse = nd.array([[0.0], [4.0]]).tostype("row_sparse")
    assert utils.clip_global_norm([dense, sparse, dense], 10) == 5
    assert utils.clip_global_norm([dense, sparse], 1, check_isfinite=False).asscalar() == 5
    assert_close(dense, [0.6])
    assert_close(sparse, [[0], [0.8]])
    assert sparse.stype == "row_sparse"


def test_clipping_survives_squares_beyond_float32_and_warns_of_nan():
    huge, spoiled = np.array([3e30, 4e30]), np.array([1, numpy.nan])
    utils.clip_global_norm([huge], 1)
    assert_close(huge, [0.6, 0.8])
    with pytest.warns(UserWarning, match="the norm is nan"):
        utils.clip_global_norm([huge, spoiled], 0.5)
    assert_close(huge, [0.6, 0.8])


@pytest.fixture
def server(monkeypatch):
    """Serves on the loopback interface. It answers with its `script` first, and then properly."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, sent = made.script.pop(0) if made.script else (200, len(CONTENTS))
            made.requests += 1
            self.send_response(status)
            self.send_header("Content-Length", str(len(CONTENTS)))
            self.end_headers()
            self.wfile.write(CONTENTS[:sent])

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as made:
        made.script, made.requests = [], 0
        made.url = f"http://127.0.0.1:{made.server_port}/models/a%20b.params?raw=1"
        thread = threading.Thread(target=made.serve_forever, args=(0.01,))
        thread.start()
        yield made
        made.shutdown()
        thread.join()


def test_download_retries_what_broke_off_and_then_keeps_the_file(server, tmp_path):
    server.script = [(503, 0), (200, 10)]
    for _ in range(2):
        path = utils.download(server.url, tmp_path, sha1_hash=SHA1)
    assert path == str(tmp_path / "a b.params") and server.requests == 3
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [CONTENTS]
    assert utils.check_sha1(path, SHA1.upper()) and not utils.check_sha1(path, "0" * 40)


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ([(404, 0)], {}, "404"),
        ([(200, 10)], {"retries": 0}, "the last 690 bytes did not arrive"),
        ([], {"sha1_hash": "0" * 40}, f"its SHA-1 is {SHA1}"),
    ],
)
def test_a_failed_download_leaves_the_old_file(server, tmp_path, script, options, message):
    server.script, target = script, tmp_path / "old"
    target.write_bytes(b"old")
    with pytest.raises(mlarr.error.OSError, match=message):
        utils.download(server.url, target, overwrite=True, **options)
    assert server.requests == 1
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_download_copies_a_file_url_into_new_folders(tmp_path):
    source, target = tmp_path / "source", tmp_path / "new" / "copy"
    source.write_bytes(CONTENTS)
    utils.download(source.as_uri(), target)
    assert target.read_bytes() == CONTENTS
    with pytest.raises(OSError, match="No such file"):
        utils.download((tmp_path / "absent").as_uri(), tmp_path / "other")
    with pytest.raises(ValueError, match="scheme"):
        utils.download(str(source), target)
