"""What all benchmarks share: running a job, the workloads, and the tables."""

from __future__ import annotations

import argparse
import contextlib
import shlex
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Shell commands; {dump} is the input and {out} a path on tmpfs.
Jobs = dict[str, str]

FORMATS = "json jsonl keyval diff resp dump mem prefix html key count".split()
FORMAT_JOBS = {name: f"rct -f {name} -s {{dump}} -o {{out}}" for name in FORMATS}
HALF_OF_THE_KEYS = "'.*[0-4u](:[a-z]+)?'"


@dataclass
class Run:
    seconds: float
    peak_mib: float
    output_bytes: int


def measure(job: str, dump: Path) -> Run:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        line = job.format(dump=shlex.quote(str(dump)), out=f"{folder}/out")
        # A child of this process would inherit Python's peak.
        words = ["/usr/bin/time", "-f", "%M", "sh", "-c", line]
        started = time.perf_counter()
        done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - started
        if done.returncode != 0:
            raise SystemExit(f"{line} failed:\n{done.stderr}")
        written = sum(path.stat().st_size for path in Path(folder).rglob("*"))
        return Run(seconds, int(done.stderr.split()[-1]) / 1024, written)


def median_runs(jobs: Jobs, dump: Path, rounds: int) -> dict[str, Run]:
    runs = [{name: measure(job, dump) for name, job in jobs.items()} for _ in range(rounds)]
    return {
        name: Run(
            statistics.median(run[name].seconds for run in runs),
            max(run[name].peak_mib for run in runs),
            runs[0][name].output_bytes,
        )
        for name in jobs
    }


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)


def workloads(options: argparse.Namespace) -> list[Path]:
    folder: Path = options.data / f"seed-{options.seed}-scale-{options.scale:g}"
    dumps = [folder / f"{name}.rdb" for name in options.workloads]
    if missing := [dump.stem for dump in dumps if not dump.exists()]:
        settings = ["--seed", str(options.seed), "--scale", str(options.scale)]
        subprocess.run([ROOT / "scripts/make-dumps", folder, *missing, *settings], check=True, stdout=2)
    return dumps


def print_ratios(columns: list[dict[str, Run]], titles: Sequence[str]) -> None:
    """The first job is the yardstick."""
    yardstick = next(iter(columns[0]))

    def row(name: str) -> list[str]:
        cells = [f"{r[name].seconds / r[yardstick].seconds:.3f} ({r[name].seconds:.2f} s)" for r in columns]
        return [name, *cells, f"{max(runs[name].peak_mib for runs in columns):.0f}"]

    header = ["job", *titles, "peak MiB"]
    print_table(f"Wall time as a multiple of that of {yardstick}", header, map(row, columns[0]))


def compare(jobs: Jobs, options: argparse.Namespace) -> list[dict[str, Run]]:
    everything = {"redis-check-rdb": "redis-check-rdb {dump}", **jobs}
    columns = [median_runs(everything, dump, options.rounds) for dump in workloads(options)]
    print_ratios(columns, options.workloads)
    return columns


def redis_cli(port: int, *words: object) -> str:
    command = ["redis-cli", "-p", str(port), *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def free_port() -> int:
    """One whose cluster bus, 10,000 above, is free too."""
    while True:
        with contextlib.suppress(OSError, OverflowError), socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
            socket.create_server(("127.0.0.1", port + 10_000)).close()
            return port


@contextlib.contextmanager
def serving(dump: Path | None = None, *options: str) -> Iterator[int]:
    """Runs a server on loopback, empty or with the dump loaded, and gives its port."""
    port = free_port()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        if dump:
            Path(folder, "dump.rdb").symlink_to(dump.resolve())
        words = ["redis-server", "--port", str(port), "--bind", "127.0.0.1", "--dir", folder, "--save", ""]
        words += ["--repl-diskless-sync-delay", "0", *options]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as server:
            try:
                while redis_cli(port, "ping") != "PONG":
                    if server.poll() is not None:
                        raise SystemExit("redis-server did not start")
                    time.sleep(0.05)
                yield port
            finally:
                server.kill()
