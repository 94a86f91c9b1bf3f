"""The benchmarks of rst and ret."""

from __future__ import annotations

import argparse
import contextlib
import random
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench_migration import load_once
from timing import measure, print_table, redis_cli, serving, workloads

COMMANDS = 1_000_000
BACKLOG = ("--repl-backlog-size", "1gb", "--client-output-buffer-limit", "replica 0 0 0")


def encode(*words: object) -> bytes:
    texts = [str(word).encode() for word in words]
    return b"*%d\r\n" % len(texts) + b"".join(b"$%d\r\n%b\r\n" % (len(text), text) for text in texts)


def write_commands(path: Path, seed: int) -> None:
    """Small writes of five kinds on 500,000 keys; a tenth set a deadline."""
    draw = random.Random(seed)

    def command(n: int) -> bytes:
        key = draw.randrange(100_000)
        kinds = [
            ("SET", f"text:{key}", f"value {n}", *(["PXAT", 4_102_444_800_000 + n] if n % 2 else [])),
            ("INCR", f"count:{key}"),
            ("HSET", f"hash:{key}", f"f{n % 7}", n),
            ("RPUSH", f"list:{key}", n),
            ("SADD", f"set:{key}", n),
        ]
        return encode(*kinds[n % 5])

    path.write_bytes(b"".join(map(command, range(COMMANDS))))


def wait_until(condition: Callable[[], object], pause: float = 0.005) -> None:
    while not condition():
        time.sleep(pause)


class Link:
    """For questions that must cost less than starting redis-cli."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, *words: object) -> bytes:
        self.socket.sendall(encode(*words))
        return self.socket.recv(1 << 16)


@contextlib.contextmanager
def one_server() -> Iterator[list[int]]:
    with serving() as port:
        yield [port]


@contextlib.contextmanager
def three_masters() -> Iterator[list[int]]:
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(serving(None, "--cluster-enabled", "yes")) for _ in range(3)]
        redis_cli(ports[0], "--cluster", "create", *(f"127.0.0.1:{port}" for port in ports), "--cluster-yes")
        wait_until(
            lambda: all("cluster_state:ok" in redis_cli(port, "cluster", "info") for port in ports), 0.1
        )
        yield ports


@contextlib.contextmanager
def syncing(source: int, target: int, folder: str) -> Iterator[subprocess.Popen[bytes]]:
    words = [
        "rst",
        "-s",
        f"redis://127.0.0.1:{source}",
        "-m",
        f"redis://127.0.0.1:{target}",
        "--spool-dir",
        folder,
    ]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        try:
            yield job
        finally:
            job.kill()


def await_confirmation(source: int) -> None:
    """rst acknowledges only what its target has confirmed."""
    link = Link(source)
    link.ask("INCR", "beacon")
    if link.ask("WAIT", 1, 120_000) != b":1\r\n":
        raise SystemExit("rst has not caught up")


def peak_mib(job: subprocess.Popen[bytes]) -> float:
    return int(Path(f"/proc/{job.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def work_off(
    commands: Path, targets: Callable[[], contextlib.AbstractContextManager[list[int]]]
) -> tuple[float, float]:
    """From starting rst, which resumes, until the target has confirmed all."""
    with serving(None, *BACKLOG) as source, targets() as ports, tempfile.TemporaryDirectory() as folder:
        with syncing(source, ports[0], folder):
            await_confirmation(source)
            await_confirmation(source)
        measure(f"redis-cli -p {source} --pipe < {{dump}}", commands)
        started = time.perf_counter()
        with syncing(source, ports[0], folder) as job:
            await_confirmation(source)
            return time.perf_counter() - started, peak_mib(job)


def load_snapshot(dump: Path) -> tuple[float, float]:
    """The seconds of rmt and of rst from the same live source."""
    with serving(dump, *BACKLOG) as source, tempfile.TemporaryDirectory() as folder:
        once = load_once(
            f"rmt -s redis://127.0.0.1:{source} -m redis://127.0.0.1:{{port}}", None, dump
        ).seconds
        with serving() as target:
            started = time.perf_counter()
            with syncing(source, target, folder):
                await_confirmation(source)
                return once, time.perf_counter() - started


def latencies() -> list[float]:
    """20 writes each millisecond, of which the last is a message that tells when it was sent."""
    with serving(None, *BACKLOG) as source, serving() as target, tempfile.TemporaryDirectory() as folder:
        with syncing(source, target, folder):
            await_confirmation(source)
            writer, listener, delays = Link(source), Link(target), list[float]()
            listener.ask("SUBSCRIBE", "sent")
            started = time.perf_counter()
            for tick in range(10_000):
                writes = b"".join(encode("INCR", f"count:{tick * 19 + n}") for n in range(19))
                writer.socket.sendall(writes + encode("PUBLISH", "sent", f"@{time.perf_counter()}@"))
                writer.socket.recv(1 << 16)
                while (left := started + (tick + 1) / 1000 - time.perf_counter()) > 0 or tick % 8 == 0:
                    listener.socket.settimeout(max(left, 0))
                    try:
                        heard = listener.socket.recv(1 << 16)
                    except (TimeoutError, BlockingIOError):
                        break
                    delays += [time.perf_counter() - float(sent) for sent in heard.split(b"@")[1::2]]
            return sorted(delays)


def stalled_peak(commands: Path) -> float:
    with serving(None, *BACKLOG) as source, serving() as target, tempfile.TemporaryDirectory() as folder:
        with syncing(source, target, folder) as job:
            await_confirmation(source)
            redis_cli(target, "client", "pause", 50_000, "write")
            for _ in range(10):
                measure(f"redis-cli -p {source} --pipe < {{dump}}", commands)
            redis_cli(target, "client", "unpause")
            await_confirmation(source)
            return peak_mib(job)


def command_file(options: argparse.Namespace) -> Path:
    path: Path = options.data / f"commands-{options.seed}"
    if not path.exists():
        options.data.mkdir(parents=True, exist_ok=True)
        write_commands(path, options.seed)
    return path


def rst(options: argparse.Namespace) -> None:
    commands = command_file(options)
    rounds = [
        [
            (load_once("redis-cli -p {port} --pipe < {dump}", None, commands).seconds, 0.0),
            work_off(commands, one_server),
            work_off(commands, three_masters),
        ]
        for _ in range(options.rounds)
    ]
    seconds = [statistics.median(runs[job][0] for runs in rounds) for job in range(3)]
    rows = [
        [
            name,
            f"{seconds[job] / seconds[0]:.2f} ({seconds[job]:.2f} s)",
            f"{max(runs[job][1] for runs in rounds):.0f}",
        ]
        for job, name in enumerate(["redis-cli --pipe", "rst, one server", "rst, three masters"])
    ]
    print_table(
        "A backlog of a million commands, as a multiple of redis-cli --pipe",
        ["job", "time", "peak MiB"],
        rows,
    )

    pairs = [[load_snapshot(dump) for _ in range(min(options.rounds, 3))] for dump in workloads(options)]
    medians = [[statistics.median(times) for times in zip(*runs)] for runs in pairs]
    print_table(
        "rst's snapshot, as a multiple of rmt from the same server",
        options.workloads,
        [[f"{rst / rmt:.2f} ({rst:.2f} s)" for rmt, rst in medians]],
    )

    delays = latencies()
    cells = [f"{delays[int(len(delays) * share)] * 1000:.1f}" for share in (0.5, 0.99, 0.999)]
    print_table(
        "Milliseconds from source to target at 20,000 writes a second", ["50%", "99%", "99.9%"], [cells]
    )
    print_table(
        "Ten million commands while the target is stalled", ["peak MiB"], [[f"{stalled_peak(commands):.0f}"]]
    )


def pass_on(commands: Path, sink: list[str]) -> float:
    """From starting ret at a position until its last line has been read from the pipe."""
    with serving(None, *BACKLOG) as source:
        words = ["ret", "-s", f"redis://127.0.0.1:{source}"]
        with subprocess.Popen([*words, "-n", "jsonl"], stdout=subprocess.PIPE, text=True) as first:
            position = next(line for line in first.stdout or [] if "snapshot_end" in line).split('"')[-2]
            first.kill()
        measure(f"redis-cli -p {source} --pipe < {{dump}}", commands)
        started = time.perf_counter()
        with subprocess.Popen(
            [*words, "--from", position, *sink], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as job:
            subprocess.run(
                ["head", "-n", str(COMMANDS)], stdin=job.stdout, stdout=subprocess.DEVNULL, check=True
            )
            seconds = time.perf_counter() - started
            job.send_signal(signal.SIGTERM)
        return seconds


def ret(options: argparse.Namespace) -> None:
    jobs = {"jsonl": ["-n", "jsonl"], "jsonl, regex": ["-n", "jsonl", "-k", "[a-z]+:[0-9]+"]}
    times = {
        name: statistics.median(pass_on(command_file(options), sink) for _ in range(options.rounds))
        for name, sink in jobs.items()
    }
    print_table(
        "Million commands a second through ret",
        list(jobs),
        [[f"{COMMANDS / time / 1e6:.1f}" for time in times.values()]],
    )
