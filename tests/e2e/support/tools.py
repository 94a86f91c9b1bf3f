"""Runs the built programs."""

import base64
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from .servers import wait_until

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("RDBKIT_BIN", ROOT / "build/bin"))
DATA = ROOT / "tests/data"
CORPUS = Path(os.environ.get("RDBKIT_CORPUS", ROOT.parent / "shared/corpus"))
FORMATS = "json jsonl key keyval count mem prefix diff dump resp".split()


def command(tool, *arguments):
    return [str(BIN / tool), *map(str, arguments)]


def run(tool, *arguments, code=0, **options):
    options = {"stdout": subprocess.PIPE, "timeout": 300, **options}
    done = subprocess.run(command(tool, *arguments), stderr=subprocess.PIPE, **options)
    done.stderr = done.stderr.decode()
    assert done.returncode == code, (done.stderr, (done.stdout or b"")[-2000:])
    return done


def rct(format, source, *arguments, **options):
    """The output of a job that must succeed."""
    return run("rct", "-f", format, "-s", source, *arguments, **options).stdout


def failure(tool, *arguments, code=1, **options):
    """The one line of a job that must fail."""
    message = run(tool, *arguments, code=code, **options).stderr
    assert message.startswith(f"{tool}: ") and message.count("\n") == 1, message
    return message


def report_of(tool, *arguments, **options):
    run(tool, *arguments, "--report", "report.json", **options)
    return json.loads(Path("report.json").read_text())


class Job:
    """A program that runs while the test goes on."""

    def __init__(self, tool, *arguments):
        self._output, self._said = tempfile.TemporaryFile("ab+"), tempfile.TemporaryFile("ab+")
        self.process = subprocess.Popen(command(tool, *arguments), stdout=self._output, stderr=self._said)

    @property
    def output(self):
        return os.pread(self._output.fileno(), 1 << 26, 0)

    @property
    def said(self):
        return os.pread(self._said.fileno(), 1 << 20, 0).decode()

    def signal(self, number):
        self.process.send_signal(number)
        return self

    def end(self, code=0, seconds=90):
        """Waits for it, and returns what it said."""
        assert self.process.wait(seconds) == code, self.said + self.output.decode()
        return self.said

    def finish(self, code=0):
        return self.signal(signal.SIGINT).end(code)

    def sees(self, source, target, key="beacon", name=None):
        """Waits until a new write has arrived."""
        beacon = str(time.time()).encode()
        source("SET", key, beacon)
        self.until(lambda: target("GET", name or key) == beacon)
        return self

    def streams(self, source, target, **beacon):
        """Waits until the snapshot is loaded and the stream is followed."""
        return self.sees(source, target, **beacon).sees(source, target, **beacon)

    def until(self, condition, seconds=60):
        """Waits for something that it is to bring about."""

        def holds():
            has_ended = self.process.poll() is not None
            result = condition()
            assert result or not has_ended, self.said
            return result

        return wait_until(holds, seconds)

    def peak_mib(self):
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024
        )

    def kill(self):
        self.process.kill()
        self.process.wait()


def bytes_written_by(process):
    return int(Path(f"/proc/{process.pid}/io").read_text().split()[3])


def corpus(path):
    if not CORPUS.is_dir():
        pytest.skip("the corpus is missing (RDBKIT_CORPUS)")
    return CORPUS / path


def corpus_names(pattern):
    return sorted(str(path.relative_to(CORPUS)) for path in CORPUS.glob(pattern)) or ["missing"]


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text.decode(), parse_constant=refuse)


def json_bytes(text):
    prefix = "data:;base64,"
    return base64.b64decode(text[len(prefix) :]) if text.startswith(prefix) else text.encode()


def keys_of(source, *arguments):
    return [json_bytes(item["key"]) for item in strict_json(rct("json", source, *arguments))]
