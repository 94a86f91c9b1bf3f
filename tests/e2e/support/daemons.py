"""Servers other than Redis, started on loopback for one test or module."""

import contextlib
import json
import shutil
import subprocess
import urllib.parse
import urllib.request

import pytest

from .servers import wait_until

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed (scripts/test does that)")


def fetch(url, method="GET", **query):
    request = urllib.request.Request(f"{url}?{urllib.parse.urlencode(query)}", method=method)
    with DIRECT.open(request, timeout=20) as answer:
        return answer.read().decode()


def fetch_json(url, method="GET", **query):
    return json.loads(fetch(url, method, **query))


def answers(url):
    with contextlib.suppress(OSError):
        return fetch(url) is not None


@contextlib.contextmanager
def daemon(words, folder, is_ready, **options):
    with (folder / "daemon.log").open("wb") as log:
        process = subprocess.Popen(list(map(str, words)), cwd=folder, stdout=log, stderr=log, **options)

    def has_started():
        assert process.poll() is None, (folder / "daemon.log").read_text()
        return is_ready()

    try:
        wait_until(has_started)
        yield process
    finally:
        process.terminate()
        process.wait()
