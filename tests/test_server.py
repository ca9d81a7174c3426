import asyncio
import http.client
import io
import json
import os
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
import pytest
from PIL import Image
from starlette.testclient import TestClient

from pyforensics import Analyzer
from pyforensics.server.app import create_app
from pyforensics.server.schema import FailureRow, Row
from pyforensics.server.settings import Settings
from tests.browsing import serving

TOKEN = "0123456789abcdef"
FORM_TYPE = {"Content-Type": "multipart/form-data; boundary=edge"}
FORM_START = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.jpg"\r\n\r\n'
FORM_END = b"\r\n--edge--\r\n"


def client_of(analyzer, **settings):
    return TestClient(create_app(analyzer, Settings(**settings)), base_url="http://localhost:8000")


@pytest.fixture(scope="module")
def client(analyzer):
    with client_of(analyzer) as client:
        yield client


@pytest.fixture(scope="module")
def tiny():
    stream = io.BytesIO()
    Image.new("RGB", (40, 30)).save(stream, "png")
    return stream.getvalue()


def post(client, data, path="/analyze", headers=None, **fields):
    return client.post(path, files={"file": ("photo é.jpg", data)}, data=fields, headers=headers)


def failure_of(response):
    assert response.json().keys() == FailureRow.model_fields.keys()
    return response.status_code, FailureRow.model_validate(response.json()).error_code


def test_the_answer_is_the_librarys_row_and_fits_the_schema(client, spliced, result):
    response = post(client, spliced.read_bytes())
    row, expected = response.json(), json.loads(json.dumps(result.to_dict()))
    assert row["file"] == "photo é.jpg" and response.headers["cache-control"] == "no-store"
    assert row | {"file": None, "timings": None} == expected | {"file": None, "timings": None}
    assert Row.model_validate(row).model_dump(mode="json") == row


def test_a_box_and_a_rate(client, spliced):
    row = post(client, spliced.read_bytes(), crop="8,16,200,160", false_alarm_rate="0.1").json()
    assert (row["provenance"]["crop"], row["false_alarm_rate"]) == ([8, 16, 200, 160], 0.1)


def test_no_page_loads_scripts_from_another_site(client):
    assert [client.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


def test_health_and_schema(client):
    assert client.get("/health").json()["status"] == "ok"
    schema = client.get("/openapi.json").json()
    operation = schema["paths"]["/analyze"]["post"]
    assert "multipart/form-data" in operation["requestBody"]["content"]
    assert {"200", "413", "415", "422", "503"} <= operation["responses"].keys()
    assert schema["components"]["schemas"]["FileFacts"]["properties"]["thumbnail"]["enum"] == [
        "none",
        "matches",
        "differs",
    ]


def test_bad_files(client, spliced):
    assert failure_of(post(client, b"just words")) == (415, "not_an_image")
    assert failure_of(post(client, b"%PDF-1.7"))[0] == 415
    assert failure_of(post(client, b"")) == (422, "empty")
    response = post(client, spliced.read_bytes()[:300])
    assert failure_of(response) == (422, "truncated") and response.json()["file"] == "photo é.jpg"


@pytest.mark.parametrize(
    "fields", [{"crop": "1,2,3"}, {"crop": "900,900,5,5"}, {"false_alarm_rate": "1"}, {"false_alarm_rate": "nan"}]
)
def test_bad_fields(client, tiny, fields):
    assert failure_of(post(client, tiny, **fields)) == (422, "invalid_input")


def test_bad_forms(client, tiny):
    for request in ({}, {"content": tiny}, {"data": {"file": "a.jpg"}}, {"content": tiny, "headers": FORM_TYPE}):
        assert failure_of(client.post("/analyze", **request)) == (422, "invalid_input")


def test_limits_on_bytes_and_pixels(analyzer, tiny):
    with client_of(analyzer, max_bytes=len(tiny)) as client:
        assert post(client, tiny).status_code == 200
        for data in (tiny + b"\0", tiny + bytes(100_000)):
            assert failure_of(post(client, data)) == (413, "too_large")
        unannounced = iter([FORM_START, bytes(100_000), FORM_END])
        assert failure_of(client.post("/analyze", content=unannounced, headers=FORM_TYPE)) == (413, "too_large")
    with client_of(Analyzer("sisl", "cpu", max_pixels=1000)) as client:
        assert failure_of(post(client, tiny)) == (413, "too_large")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost"}, 200),
        ({"Host": "site.example:8000"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, tiny, headers, status):
    assert post(client, tiny, headers=headers).status_code == client.get("/", headers=headers).status_code == status


def test_another_address_needs_a_token(cli, monkeypatch):
    monkeypatch.delenv("PYFORENSICS_TOKEN", raising=False)
    monkeypatch.setattr("pyforensics.server.run.serve", lambda *_: pytest.fail("it would have listened"))
    done = cli("serve", "--host", "0.0.0.0")
    assert done.exit_code == 2 and "needs a token" in done.stderr
    for settings in ({"host": ""}, {"host": "::"}, {"token": ""}, {"token": "short"}):
        with pytest.raises(ValueError, match="token"):
            Settings(**settings)


def test_a_token_is_checked(analyzer, tiny):
    with client_of(analyzer, token=TOKEN) as client:
        for path in ("/analyze", "/report", "/view"):
            assert failure_of(post(client, tiny, path)) == (401, "unauthorized")
        assert post(client, tiny, headers={"Authorization": f"Bearer {TOKEN}0"}).status_code == 401
        right = {"Authorization": f"Bearer {TOKEN}", "Host": "photos.example"}
        assert post(client, tiny, headers=right).status_code == 200
        assert post(client, tiny, headers=right | {"Origin": "http://site.example"}).status_code == 403
        assert client.get("/health").status_code == 200 and TOKEN not in client.get("/").text


def test_a_full_queue_answers_503_and_recovers(analyzer, tiny, monkeypatch):
    started, go_on = threading.Event(), threading.Event()
    attempt = analyzer.attempt

    def held(*arguments, **named):
        started.set()
        go_on.wait(30)
        return attempt(*arguments, **named)

    monkeypatch.setattr(analyzer, "attempt", held)
    monkeypatch.setattr(analyzer, "threads", 1)
    with client_of(analyzer, max_waiting=0) as client, ThreadPoolExecutor() as pool:
        first = pool.submit(post, client, tiny)
        assert started.wait(30)
        refused, health = post(client, tiny), client.get("/health")
        go_on.set()
        assert failure_of(refused) == (503, "busy") and refused.headers["retry-after"] == "1"
        assert health.status_code == first.result().status_code == post(client, tiny).status_code == 200


def test_a_stalled_upload_loses_its_place(analyzer):
    app, sent = create_app(analyzer, Settings(upload_timeout=0.01)), []
    headers = [(b"host", b"localhost"), (b"content-type", FORM_TYPE["Content-Type"].encode())]
    scope = {"type": "http", "method": "POST", "path": "/analyze", "query_string": b"", "headers": headers}

    async def send(message):
        sent.append(message)

    with ThreadPoolExecutor(1) as pool:  # a browser test may have a loop running on this thread
        pool.submit(asyncio.run, app(scope, lambda: asyncio.sleep(30), send)).result()
    assert (sent[0]["status"], json.loads(sent[1]["body"])["error_code"]) == (408, "timeout")


def admitted_upload(address, length):
    """A connection that holds a place in the queue, and has yet to send its body."""
    headers = FORM_TYPE | {"Content-Length": length, "Expect": "100-continue"}
    for _ in range(100):
        connection = http.client.HTTPConnection(address, timeout=60)
        connection.request("POST", "/analyze", headers=headers)
        if connection.sock.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL) == b"HTTP/1.1 100":
            return connection
        connection.close()
        time.sleep(0.1)
    pytest.fail("the queue's place was never freed")


def test_the_command_keeps_nothing_logs_and_stops_cleanly(spliced, tmp_path):
    options = "--threads", "1", "--max-waiting", "0", "--max-bytes", "5000000"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    body = FORM_START + spliced.read_bytes() + bytes(2_000_000) + FORM_END  # large enough for a temporary file
    with serving(*options, env=environment, stderr=subprocess.PIPE) as (url, process):
        address = urlsplit(url).netloc
        assert address.startswith("127.0.0.1:")
        with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
            assert post(client, body * 10).status_code == 413
            abandoned = admitted_upload(address, len(body))
            assert post(client, body).status_code == 503
        abandoned.close()

        pending = admitted_upload(address, len(body))
        process.send_signal(signal.SIGTERM)
        pending.send(body)
        assert json.load(pending.getresponse())["verdict"] == "spliced"
        log = process.communicate(timeout=30)[1]
    assert process.returncode == 0 and not [path for path in tmp_path.rglob("*") if path.stat().st_size > 100_000]
    assert "pyforensics.server: spliced" in log and "Traceback" not in log and "a.jpg" not in log
