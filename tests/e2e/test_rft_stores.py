"""rft over HTTP, with S3 on MinIO, and with GCS on MinIO and a mock of the token exchange."""

import base64
import contextlib
import gzip
import http.server
import json
import os
import random
import subprocess
import threading
import urllib.parse
from pathlib import Path

import pytest

from support import rdb
from support.daemons import answers, daemon
from support.records import commands, save
from support.servers import FOLDER, free_port
from support.tools import failure, run

ACCESS, SECRET = "access", "se/cr+et-key"
SET = ["SET k v"]


@pytest.fixture(autouse=True)
def without_credentials(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "GOOGLE_", "STORAGE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@contextlib.contextmanager
def web(answer):
    """Serves `answer(request, body)`, which gives a status, a body and headers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def serve(self):
            status, body, headers = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            for header in {"Content-Length": len(body), **headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_POST = do_DELETE = serve

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    if not (program := FOLDER / "minio/bin/minio").exists():
        pytest.skip("MinIO is not installed (scripts/test does that, given micromamba)")
    folder, port = tmp_path_factory.mktemp("minio"), free_port()
    (folder / "data/bucket").mkdir(parents=True)
    settings = {
        "MINIO_ROOT_USER": ACCESS,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "HOME": str(folder),
    }
    words = [
        program,
        "server",
        "data",
        "--address",
        f"127.0.0.1:{port}",
        "--console-address",
        f"127.0.0.1:{port + 10_000}",
    ]
    with daemon(
        words,
        folder,
        lambda: answers(f"http://127.0.0.1:{port}/minio/health/cluster"),
        env=os.environ | settings,
    ):
        yield f"http://127.0.0.1:{port}", folder / "data"


def export(location, *options, code=0):
    return run("rft", "file-export", location, *options, "--source", rdb.write(rdb.text("k")), code=code)


def test_http():
    failures = iter([503])

    def answer(request, _):
        path = urllib.parse.urlparse(request.path).path
        if path == "/moved.csv":
            return next(failures, 302), b"", {"Location": "/a"}
        if path == "/local.csv":
            return 302, b"", {"Location": Path(save("own.csv", "id\n1")).resolve().as_uri()}
        cut = b"id\n" + b"12\n" * 99_999
        return {
            "/a": (200, gzip.compress(b"id\n1", mtime=0), {}),
            "/cut.csv": (200, cut, {"Content-Length": len(cut) + 1}),
        }.get(path, (404, b"id\n404", {}))

    with web(answer) as url:
        assert commands("file-import", f"{url}/moved.csv?x=1", "--header", "del", "-k", "id") == ["DEL 1"]
        for name, cause in [
            ("cut.csv", "the download broke off"),
            ("none.csv", "answered 404"),
            ("local.csv", '"file" not supported'),
        ]:
            said = failure(
                "rft",
                "file-import",
                f"{url.replace('//', '//me:secret@')}/{name}?token=secret",
                "--header",
                "-o",
                "out",
                "noop",
            )
            assert said.startswith(f"rft: {url}/{name}: ") and cause in said and "secret" not in said


@pytest.mark.parametrize("scheme, prefix", [("s3", "--s3"), ("gs", "--gcs")])
def test_objects_small_and_in_parts(scheme, prefix, minio):
    options = [f"{prefix}-endpoint", minio[0], f"{prefix}-access", ACCESS, f"{prefix}-secret", SECRET]
    location = f"{scheme}://bucket/a b/é+x=1&{scheme}.jsonl.gz"
    export(location, *options)
    assert commands("dump-import", location, *options) == SET
    value = random.Random(1).randbytes(7_000_000).hex()
    run(
        "rft",
        "file-export",
        location[:-3],
        *options,
        "--source",
        rdb.write(rdb.text("k", value), rdb.text("l", value), checksum=False),
    )
    parts = [command.split() for command in commands("dump-import", location[:-3], *options)]
    assert "".join(words[2] for words in parts if words[0] in ("SET", "APPEND")) == value * 2
    assert "404: NoSuchKey" in failure(
        "rft", "dump-import", f"{scheme}://bucket/none.json", *options, "--dry-run"
    )


def test_a_failed_export_leaves_no_object_and_no_parts(minio):
    options = ["--s3-endpoint", minio[0], "--s3-access", ACCESS, "--s3-secret", SECRET]
    save("cut.rdb", rdb.dump(*(rdb.text(n, "v" * 9999) for n in range(3000)), checksum=False)[:-20])
    failure("rft", "file-export", "s3://bucket/cut.json", *options, "--source", "cut.rdb")
    assert not (minio[1] / "bucket/cut.json").exists()
    assert list(minio[1].glob(".minio.sys/multipart/*/*")) == []


def test_s3_credentials(minio, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio[0])
    assert "403: AccessDenied" in export("s3://bucket/k.json", code=1).stderr
    (tmp_path / ".aws").mkdir()
    save(
        ".aws/credentials",
        (
            "[default]\naws_access_key_id=other\n\n[work]\r\naws_access_key_id = "
            f"{ACCESS}\naws_secret_access_key = {SECRET}\n"
        ),
    )
    save(".aws/config", "[profile work]\nregion = eu-west-1\n")
    monkeypatch.setenv("AWS_PROFILE", "work")
    export("s3://bucket/k.json")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrongword")
    said = export("s3://bucket/k.json", code=1).stderr
    assert "SignatureDoesNotMatch" in said and "wrongword" not in said
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    assert commands("dump-import", "s3://bucket/k.json") == SET


def test_gcs_exchanges_a_signed_token(monkeypatch):
    subprocess.run(["openssl", "genrsa", "-out", "key.pem"], check=True, capture_output=True)
    objects = {}

    def decoded(text):
        return base64.urlsafe_b64decode(text + "==")

    def answer(request, body):
        if request.path == "/token":
            form = dict(urllib.parse.parse_qsl(body.decode()))
            if form["grant_type"] != "refresh_token":
                signed, signature = form["assertion"].rsplit(".", 1)
                words = [
                    "openssl",
                    "dgst",
                    "-sha256",
                    "-prverify",
                    "key.pem",
                    "-signature",
                    save("signature", decoded(signature)),
                ]
                subprocess.run(words, input=signed.encode(), check=True, capture_output=True)
                claims = json.loads(decoded(signed.split(".")[1]))
                assert (claims["iss"], claims["aud"]) == ("job@example.org", f"{url}/token")
            elif form["refresh_token"] != "1/good":
                return 400, b'{"error": "invalid_grant"}', {}
            return 200, b'{"access_token": "ticket", "expires_in": 3600}', {}
        if request.headers["Authorization"] != "Bearer ticket":
            return 401, b"", {}
        return 200, objects.setdefault(request.path, body), {}

    with web(answer) as url:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
        key = {
            "type": "service_account",
            "client_email": "job@example.org",
            "private_key": Path("key.pem").read_text(),
            "token_uri": f"{url}/token",
        }
        export("gs://b/k.json", "--gcs-key-file", save("key.json", json.dumps(key)), "--gcs-project-id", "p")
        assert list(objects) == ["/b/k.json"]
        assert (
            commands(
                "dump-import",
                "gs://b/k.json",
                "--gcs-key",
                base64.b64encode(json.dumps(key).encode()).decode(),
            )
            == SET
        )
        assert "401" in export("gs://b/k.json", code=1).stderr
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
        for token, code in [("1/good", 0), ("stale", 1)]:
            save("key.json", json.dumps({**key, "type": "authorized_user", "refresh_token": token}))
            assert ("invalid_grant" in export("gs://b/k.json", code=code).stderr) == bool(code)


@pytest.mark.parametrize(
    "first, code",
    [
        (b"", 0),
        (b"<Error><Code>InternalError</Code></Error>", 0),
        (b"<Error><Code>InvalidPart</Code></Error>", 1),
    ],
)
def test_an_upload_is_whole_only_when_the_store_says_so(first, code):
    ends = [first, b"\n <?xml version='1.0'?><CompleteMultipartUploadResult/>"]

    def answer(request, _):
        if request.path.endswith("?uploads="):
            return 200, b"<Begun><UploadId>a&amp;b</UploadId></Begun>", {}
        assert request.path.endswith("uploadId=a%26b")
        return 200, ends.pop(0) if request.command == "POST" else b"", {"ETag": "e"}

    dump = rdb.write(rdb.text("k", "v" * 9_000_000), checksum=False)
    with web(answer) as url:
        done = run("rft", "file-export", "s3://b/k.jsonl", "--s3-endpoint", url, "--source", dump, code=code)
    assert len(ends) == code and ("InvalidPart" in done.stderr) == (code == 1)


@pytest.mark.parametrize(
    "status, word, code", [(400, "RequestTimeout", 0), (503, "SlowDown", 0), (501, "NotImplemented", 1)]
)
def test_a_store_is_asked_again_only_where_that_may_help(status, word, code, monkeypatch):
    answers_left = [(status, f"<Error><Code>{word}</Code></Error>".encode(), {}), (200, b"", {})]
    with web(lambda *_: answers_left.pop(0)) as url:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", url.removeprefix("http://"))
        said = export("gs://b/k.jsonl", code=code).stderr
    assert len(answers_left) == code and (word in said) == (code == 1)


def test_a_profile_without_a_key_is_not_anonymous(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "sso")
    assert 'profile "sso"' in export("s3://b/k.jsonl", "--s3-endpoint", "http://127.0.0.1:1", code=1).stderr
