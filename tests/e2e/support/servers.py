"""Real servers, started on loopback."""

import contextlib
import itertools
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from .resp import ReplyError, encode, read_reply

FOLDER = Path(os.environ.get("RDBKIT_SERVERS", Path.home() / ".cache/rdbkit/servers"))

# Each server, with the RDB version that it writes.
VERSIONS = {
    "redis-6.2": 9,
    "redis-7.0": 10,
    "redis-7.2": 11,
    "redis-7.4": 12,
    "redis-8.6": 13,
    "redis-8.8": 14,
    "valkey-9.1": 80,
}
MATRIX = list(VERSIONS)

FEATURES = {
    "functions": MATRIX[1:],
    "stream counters": MATRIX[1:],
    "field TTLs": MATRIX[3:],
    "vector sets": ["redis-8.6", "redis-8.8"],
    "idempotency": ["redis-8.6", "redis-8.8"],
    "arrays": ["redis-8.8"],
    "nack": ["redis-8.8"],
}

PORT_NUMBERS = itertools.count(os.getpid())


def program(name):
    path = FOLDER / name / "bin" / f"{name.split('-')[0]}-server"
    if not path.exists():
        pytest.skip(f"{name} is not installed (scripts/test does that, given micromamba)")
    return path


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def free_port():
    """Below the ports that connections take, and in a range of this test process's own."""
    first = 20_000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 24 * 100
    while True:
        port = first + next(PORT_NUMBERS) % 100
        # A cluster's bus is 10,000 above.
        with socket.socket() as plain, socket.socket() as bus, contextlib.suppress(OSError):
            for probe, number in ((plain, port), (bus, port + 10_000)):
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(("127.0.0.1", number))
            return port


class Server:
    def __init__(self, name, folder, dump=None, options=None):
        self.name = name
        self.folder = folder
        self.socket_path = str(folder / "s")
        self.options = {"port": free_port(), "bind": "127.0.0.1", "unixsocket": self.socket_path}
        options = dict(options or {})
        # Lines of a conf file, for what the command line cannot say.
        (folder / "conf").write_text(options.pop("conf", ""))
        if "sentinel" not in options:
            self.options.update(save="", repl_diskless_sync="yes", repl_diskless_sync_delay=0)
            if name != "redis-6.2":
                self.options["enable_debug_command"] = "yes"
        self.options.update(options)
        self.port = self.options["port"]
        self.address = f"127.0.0.1:{self.port}"
        self.uri = f"redis://{self.address}"
        self._process = self._socket = None
        if dump:
            shutil.copyfile(dump, folder / "dump.rdb")

    def has(self, feature):
        return self.name in FEATURES[feature]

    def start(self):
        words = [program(self.name), "conf", "--logfile", "log"]
        for option, value in self.options.items():
            words += ["--" + option.replace("_", "-")] + ([] if value is None else [str(value)])
        self._process = subprocess.Popen(words, cwd=self.folder)
        wait_until(self._connect)
        wait_until(lambda: "LOADING" not in str(self.pipeline([["PING"]], check=False)[0]))

    def _connect(self):
        assert self._process.poll() is None, (self.folder / "log").read_text(errors="replace")
        self._socket = socket.socket(socket.AF_UNIX)
        if self._socket.connect_ex(self.socket_path) != 0:
            return self._socket.close()
        self._replies = self._socket.makefile("rb")
        return True

    def reconnect(self):
        self._socket.close()
        self._connect()

    def crash(self):
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def signal(self, number):
        self._process.send_signal(number)

    def calls(self, command):
        """How often it has run a command."""
        return int(re.search(r"calls=(\d+)|$", self.info(f"cmdstat_{command}"))[1] or 0)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        if self._socket:
            self._socket.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def pipeline(self, commands, check=True):
        commands = list(commands)
        self._socket.sendall(b"".join(encode(*command) for command in commands))
        replies = [read_reply(self._replies) for _ in commands]
        for reply in replies:
            if check and isinstance(reply, ReplyError):
                raise reply
        return replies

    def __call__(self, *command):
        return self.pipeline([command])[0]

    def info(self, field):
        return re.search(rf"^{field}:(.*)\r", self("INFO", "everything").decode() + f"\n{field}:\r", re.M)[1]

    def save(self, path="dump.rdb"):
        self("SAVE")
        return Path(shutil.move(self.folder / "dump.rdb", path))

    def pipe(self, words):
        """Runs `words | redis-cli --pipe`; returns both exit codes and all that they said."""
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as writer:
            reader = subprocess.run(
                ["redis-cli", "-s", self.socket_path, "--pipe"], stdin=writer.stdout, capture_output=True
            )
            said = writer.stderr.read() + reader.stdout + reader.stderr
        return writer.returncode, reader.returncode, said.decode(errors="replace")

    def load(self, words):
        writer_code, reader_code, said = self.pipe(words)
        assert (writer_code, reader_code) == (0, 0), said
