"""Fixtures for the tests that drive the built programs against real servers."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from support.relay import Relay
from support.servers import Server
from support.tools import Job


@pytest.fixture
def start(tmp_path_factory):
    """Starts servers that stop with the test: start("redis-7.0", dump=path, option=value)."""
    started = []

    def start_server(name, dump=None, **options):
        started.append(Server(name, tmp_path_factory.mktemp("server"), dump, options))
        started[-1].start()
        return started[-1]

    yield start_server
    for server in started:
        server.stop()


@pytest.fixture(scope="session")
def certs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certs")

    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=folder, check=True, capture_output=True)

    def make(name, more=""):
        key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        openssl(f"req -x509 {key} -keyout {name}.key -out {name}.crt -subj /CN=test-{name} -days 2 {more}")

    make("ca")
    make("other-ca")
    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    make("server", f"{signed} -addext subjectAltName=DNS:localhost,IP:127.0.0.1")
    make("nameless", signed)
    make("client", signed)
    export = "pkcs12 -export -in client.crt -inkey client.key -certfile ca.crt -passout pass:storepass"
    openssl(f"{export} -out new.p12")
    openssl(f"{export} -out rc2.p12 -legacy")
    return folder


@pytest.fixture(scope="session")
def preload(tmp_path_factory):
    """Processes started in `with preload(VARIABLE=value)` load support/preload.c with those variables."""
    library = tmp_path_factory.mktemp("preload") / "preload.so"
    source = Path(__file__).parent / "support/preload.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)

    @contextlib.contextmanager
    def set_environment(**variables):
        # AddressSanitizer otherwise requires that its own library is the first.
        asan_options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        with pytest.MonkeyPatch.context() as patch:
            for name, value in {"LD_PRELOAD": library, "ASAN_OPTIONS": asan_options, **variables}.items():
                patch.setenv(name, str(value))
            yield

    return set_environment


@pytest.fixture
def launch():
    """Starts programs that are killed with the test: launch("rst", arguments...)."""
    started = []

    def launch_tool(*words):
        started.append(Job(*words))
        return started[-1]

    yield launch_tool
    for job in started:
        job.kill()


@pytest.fixture
def start_process():
    """Like `launch`, for a test that sets up the streams: start_process(argv, **Popen's options)."""
    processes = []

    def start(argv, **options):
        processes.append(subprocess.Popen(argv, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def rst(launch, tmp_path):
    """Starts rst from one server or URI to another, with a spool folder of the test's own."""

    def launch_rst(source, target, *options):
        ends = [getattr(end, "uri", end) for end in (source, target)]
        return launch(
            "rst",
            "-s",
            ends[0],
            "-m",
            ends[1],
            "--spool-dir",
            tmp_path,
            "--set",
            "retry_interval=50",
            *options,
        )

    return launch_rst


@pytest.fixture
def relay():
    """Starts relays that end with the test: relay(server, ...)."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Relay(*arguments, **options))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("RDBKIT_CONF", os.devnull)
    yield
    for path in tmp_path.rglob("*"):
        if path.is_file() and path.stat().st_size > 1 << 20:
            path.unlink()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("RDBKIT_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, although RDBKIT_NO_SKIPS is set: {report.longrepr}"
