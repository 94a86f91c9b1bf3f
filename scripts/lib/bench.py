#!/usr/bin/env python3
"""Time the programs as a multiple of redis-check-rdb on the same dump, and measure their peak memory.

Runs alternate with the yardstick, and each figure is a median. Nothing else should run meanwhile.
"""

from __future__ import annotations

import argparse
import os
import shlex
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from bench_links import links
from bench_migration import rmt, rvt
from bench_peers import peers
from bench_records import rft, rft_export, rft_huge, rft_sql
from bench_shapes import settings, shapes, tenfold
from bench_sync import ret, rst
from timing import (
    FORMAT_JOBS,
    FORMATS,
    HALF_OF_THE_KEYS,
    ROOT,
    compare,
    median_runs,
    print_ratios,
    print_table,
    serving,
    workloads,
)

WORKLOADS = ["strings", "hashes", "big", "blobs", "mixed"]
INTERFACE_JOBS = {
    "json, regex": f"rct -f json -s {{dump}} -o {{out}} -k {HALF_OF_THE_KEYS}",
    "key, regex": f"rct -f key -s {{dump}} -o {{out}} -k {HALF_OF_THE_KEYS}",
    "json, stdin": "rct -f json -s - -o {out} < {dump}",
    "json, from a pipe": "cat {dump} | rct -f json -s - -o {out}",
    "count, from a pipe": "cat {dump} | rct -f count -s - -o {out}",
    "dump, into a pipe": "rct -f dump -s {dump} | cat > /dev/null",
    "dump, for 6.2": "rct -f dump -s {dump} -o {out} --for redis-6.2",
    "json, from gzip": "rct -f json -s {dump}.gz -o {out}",
    "json, from zstd": "rct -f json -s {dump}.zst -o {out}",
    "json, to gzip": "rct -f json -s {dump} -o {out}.gz",
    "json, to zstd": "rct -f json -s {dump} -o {out}.zst",
    "`cat`": "cat {dump} > {out}",
}
RDT_JOBS = {
    "backup": "rdt -b {dump} -o {out}",
    "filter": f"rdt -b {{dump}} -o {{out}} -k {HALF_OF_THE_KEYS}",
    "split in 3": "mkdir {out} && rdt -s {dump} -d 0 --shards 3 -o {out}",
    "merge of 2": "rdt -m {dump}.even {dump}.odd -o {out}",
    "for 6.2": "rdt -b {dump} -o {out} --for redis-6.2",
}


def formats(options: argparse.Namespace) -> None:
    columns = compare(FORMAT_JOBS, options)
    rows = [
        [name, *(f"{runs[name].output_bytes / runs[name].seconds / 1e6:.0f}" for runs in columns)]
        for name in ("json", "jsonl", "keyval", "diff")
    ]
    print_table("MB written per second", ["job", *options.workloads], rows)


def interfaces(options: argparse.Namespace) -> None:
    for dump in workloads(options):
        for packer, suffix in (("gzip", ".gz"), ("zstd", ".zst")):
            if not Path(f"{dump}{suffix}").exists():
                subprocess.run([packer, "-q", "-k", dump], check=True)
    compare(INTERFACE_JOBS, options)


def rdt(options: argparse.Namespace) -> None:
    for dump in workloads(options):
        for suffix, option in ((".even", "-k"), (".odd", "--exclude")):
            words = ["rdt", "-b", str(dump), "-o", f"{dump}{suffix}", option, *shlex.split(HALF_OF_THE_KEYS)]
            subprocess.run(words, check=True)
    compare(RDT_JOBS, options)


def live(options: argparse.Namespace) -> None:
    columns = []
    for dump in workloads(options):
        with serving(dump) as port:
            backup = f"rdt -b redis://127.0.0.1:{port} -o {{out}}"
            jobs = {"redis-cli --rdb": f"redis-cli -p {port} --rdb {{out}}", "backup": backup}
            runs = median_runs(jobs, dump, options.rounds)
            columns.append(runs | median_runs({"backup, scan": f"{backup} --scan"}, dump, 1))
    print_ratios(columns, options.workloads)


def many(options: argparse.Namespace) -> None:
    options.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.data) as folder:
        for half in range(2):
            with Path(folder, f"{half}.rdb").open("wb") as file:
                file.write(b"REDIS0010")
                file.writelines(b"\x00\x0ck:%010d\x01v" % n for n in range(half, 50_000_000, 2))
                file.write(b"\xff" + bytes(8))
        with serving() as port:
            jobs = {
                "rdt merge": "rdt -m {dump} -o {out}",
                "rvt": "rvt {dump} {dump}",
                "rmt": f"rmt -s {{dump}} -m redis://127.0.0.1:{port}",
            }
            runs = median_runs(jobs, Path(folder), 1)
    rows = [[name, f"{run.seconds:.1f}", f"{run.peak_mib:.0f}"] for name, run in runs.items()]
    print_table("50 million keys in two dumps", ["job", "seconds", "peak MiB"], rows)


def prefixes(options: argparse.Namespace) -> None:
    letters = bytes.maketrans(b"0123456789", b"ghijklmnop")
    jobs = {name: f"rct -f {name} -s {{dump}} -o {{out}}" for name in ("mem", "prefix", "html")}
    rows = []
    options.data.mkdir(parents=True, exist_ok=True)
    for kind, table in (("one pattern", None), ("all distinct", letters)):
        with tempfile.TemporaryDirectory(dir=options.data) as folder, Path(folder, "d").open("wb") as file:
            file.write(b"REDIS0010")
            file.writelines((b"\x00\x12user:%08d:cart\x01v" % n).translate(table) for n in range(50_000_000))
            file.write(b"\xff" + bytes(8))
            file.flush()
            runs = median_runs(jobs, Path(file.name), options.rounds)
        rows.append([kind, *(f"{run.seconds:.1f} s, {run.peak_mib:.0f} MiB" for run in runs.values())])
    print_table("50 million keys", ["names", *jobs], rows)


def tiny(options: argparse.Namespace) -> None:
    # Without the shell and the memory probe, which would take almost as long.
    def milliseconds(name: str, out: str) -> float:
        started = time.perf_counter()
        subprocess.run(["rct", "-f", name, "-s", str(ROOT / "tests/data/shop.rdb"), "-o", out], check=True)
        return (time.perf_counter() - started) * 1000

    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        runs = [[milliseconds(name, f"{folder}/out") for name in FORMATS] for _ in range(10 * options.rounds)]
    print_table("A dump of 7 keys, in ms", FORMATS, [[f"{statistics.median(c):.1f}" for c in zip(*runs)]])


def write_one_key(path: Path, type_byte: int, count: int, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.write(b"REDIS0010" + bytes([type_byte]) + b"\x01k\x80" + struct.pack(">I", count))
        file.writelines(chunks)
        file.write(b"\xff" + bytes(8))


def huge(options: argparse.Namespace) -> None:
    mib = 1 << 20
    keys: dict[str, tuple[int, int, Iterable[bytes]]] = {
        "1 GB hash": (4, 10**7, (b"\x14%020d\x40\x4d%077d" % (n, n) for n in range(10**7))),
        "512 MB string": (0, 512 * mib, (os.urandom(mib) for _ in range(512))),
    }
    rows = []
    options.data.mkdir(parents=True, exist_ok=True)
    for name, (type_byte, count, chunks) in keys.items():
        with tempfile.TemporaryDirectory(dir=options.data) as folder:
            dump = Path(folder, "huge.rdb")
            write_one_key(dump, type_byte, count, chunks)
            with serving() as port:
                jobs = {"rmt": f"rmt -s {{dump}} -m redis://127.0.0.1:{port}", "rvt": "rvt {dump} {dump}"}
                runs = median_runs(FORMAT_JOBS | jobs, dump, 1)
        rows.append([name, *(f"{run.peak_mib:.0f} ({run.seconds:.1f} s)" for run in runs.values())])
    print_table("Peak MiB for one huge key, in a dump without a checksum", ["key", *runs], rows)


SUITES: dict[str, Callable[[argparse.Namespace], None]] = {
    suite.__name__.replace("_", "-"): suite
    for suites in (
        (formats, interfaces, rdt, live, rmt, rvt, rst, ret, tiny, huge, many, prefixes),
        (shapes, settings, tenfold, links, peers),
        (rft, rft_sql, rft_export, rft_huge),
    )
    for suite in suites
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", default=[], help=f"of {', '.join(SUITES)}; default: all")
    parser.add_argument("--workloads", nargs="+", default=WORKLOADS, choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--scale", type=float, default=1.0, help="default: 1, 100-200 MB a dump")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--data", type=Path, default=ROOT / "build/bench", help="where the dumps are kept")
    parser.add_argument(
        "--peers", type=Path, help="a folder with other projects' programs: see the benchmark page"
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()}")
    os.environ["PATH"] = f"{ROOT / 'build/bin'}:{os.environ['PATH']}"
    for name in options.suites or SUITES:
        SUITES[name](options)


if __name__ == "__main__":
    main()
