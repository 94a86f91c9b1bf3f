"""The benchmarks of rmt and rvt."""

from __future__ import annotations

import argparse
import contextlib
import queue
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from timing import Run, compare, measure, print_ratios, serving, workloads


def relay(source: socket.socket, sink: socket.socket, delay: float) -> None:
    chunks: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def send() -> None:
        with contextlib.suppress(OSError):
            while (item := chunks.get())[1]:
                time.sleep(max(0.0, item[0] - time.monotonic()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_WR)

    threading.Thread(target=send, daemon=True).start()
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 20):
            chunks.put((time.monotonic() + delay, chunk))
    chunks.put((0, b""))


@contextlib.contextmanager
def delaying(port: int, delay: float) -> Iterator[int]:
    """A relay to a port of loopback, which holds the bytes of each direction back for `delay` seconds."""

    def serve() -> None:
        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for source, sink in (ends, ends[::-1]):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=relay, args=(source, sink, delay), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def load_once(job: str, delay: float | None, dump: Path) -> Run:
    with serving() as own_port, contextlib.nullcontext(own_port) if delay is None else delaying(
        own_port, delay
    ) as port:
        return measure(job.replace("{port}", str(port)), dump)


def median_of(runs: list[Run]) -> Run:
    return Run(statistics.median(run.seconds for run in runs), max(run.peak_mib for run in runs), 0)


def rmt(options: argparse.Namespace) -> None:
    load = "rmt -s {dump} -m redis://127.0.0.1:{port}"
    jobs: dict[str, tuple[str, float | None]] = {
        "redis-cli --pipe": ("redis-cli -p {port} --pipe < {dump}.restores", None),
        "rmt": (load, None),
        "rmt -r": (f"{load} -r", None),
        "rmt --bulk": (f"{load} --bulk", None),
        "rmt, through a relay": (load, 0),
        "rmt, 5 ms each way": (load, 0.005),
    }
    columns = []
    for dump in workloads(options):
        subprocess.run(["rct", "-f", "dump", "-s", dump, "-o", f"{dump}.restores"], check=True)
        rounds = [{name: load_once(*job, dump) for name, job in jobs.items()} for _ in range(options.rounds)]
        columns.append({name: median_of([runs[name] for runs in rounds]) for name in jobs})
    print_ratios(columns, options.workloads)


def rvt(options: argparse.Namespace) -> None:
    for dump in workloads(options):
        subprocess.run(["rdt", "-b", dump, "-o", f"{dump}.old", "--for", "redis-6.2"], check=True)
        subprocess.run(["rdt", "-b", dump, "-o", f"{dump}.most", "--exclude", ".*00"], check=True)
    jobs = {
        "rvt, equal": "rvt {dump} {dump}",
        "rvt, other encodings": "rvt {dump} {dump}.old",
        "rvt, some missing": "rvt {dump} {dump}.most || test $? = 1",
    }
    compare(jobs, options)
