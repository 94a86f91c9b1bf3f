"""Other projects' programs beside ours, in one run. Those that `--peers` lacks are left out."""

from __future__ import annotations

import argparse
import contextlib
import os
import tempfile
from pathlib import Path

from bench_migration import load_once, median_of
from timing import HALF_OF_THE_KEYS, Jobs, Run, measure, print_table, workloads

SHAKE_CONF = r'[rdb_reader]\nfilepath="%s"\n[redis_writer]\naddress="127.0.0.1:{port}"\n'
SHAKE = f"printf '{SHAKE_CONF}' {{dump}} > {{out}}.toml && redis-shake {{out}}.toml"


def converters(name: str, **others: str) -> Jobs:
    line = f"rct -f {name} -s {{dump}} -o {{out}}"
    return {"rct": line, "java-rct": f"java-{line}"} | {
        key.replace("_", "-"): job for key, job in others.items()
    }


# For each task, the jobs by their program. Ours comes first.
TASKS = {
    "JSON": converters(
        "json",
        rdb_cli="rdb-cli {dump} json -o {out}",
        rdb_go="rdb-go -c json -o {out} {dump}",
        rdb_rs="rdb-rs -f json {dump} > {out}",
    ),
    "commands": converters(
        "resp", rdb_cli="rdb-cli {dump} resp -o {out}", rdb_go="rdb-go -c aof -o {out} {dump}"
    ),
    "RESTOREs": converters("dump", rdb_cli="rdb-cli {dump} resp -r -t 7.0.15 -o {out}"),
    "memory": converters("mem", rdb_go="rdb-go -c memory -o {out} {dump}", rdr="rdr dump {dump} > {out}"),
    "keys": converters("key", rdb_cli="rdb-cli {dump} print -k %k -o {out}", rdr="rdr keys {dump} > {out}"),
    "count": converters("count", rdb_rs="rdb-rs -f nil {dump}"),
    "filter a dump": {
        name: f"{name} -b {{dump}} -o {{out}} -k {HALF_OF_THE_KEYS}" for name in ("rdt", "java-rdt")
    },
    "load a server": {
        **{name: f"{name} -s {{dump}} -m redis://127.0.0.1:{{port}}" for name in ("rmt", "java-rmt")},
        "rdb-cli": "rdb-cli {dump} redis -p {port} -r -t 7.0.15 -l 1000",
        "redis-shake": SHAKE,
    },
}
# These stop at the first stream of Redis 7.
UNREADABLE = {"rdr": ("big", "mixed"), "rdb-rs": ("big", "mixed")}


def time_task(jobs: Jobs, dump: Path, rounds: int) -> dict[str, Run]:
    readable = {name: job for name, job in jobs.items() if dump.stem not in UNREADABLE.get(name, ())}
    runs = [
        {
            name: load_once(job, None, dump) if "{port}" in job else measure(job, dump)
            for name, job in readable.items()
        }
        for _ in range(rounds)
    ]
    return {name: median_of([run[name] for run in runs]) for name in readable}


def cell(runs: dict[str, Run], name: str, ours: str) -> str:
    if name == ours:
        return f"{runs[ours].seconds:.2f} s"
    return f"{runs[name].seconds / runs[ours].seconds:.1f}x" if name in runs else "-"


def peers(options: argparse.Namespace) -> None:
    if options.peers is None:
        print("\nThe peers are left out, since --peers names no folder.")
        return
    folder, dumps = options.peers.resolve(), [dump.resolve() for dump in workloads(options)]
    os.environ["PATH"] += f":{folder}"
    rows = []
    # Some leave logs where they run.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for task, jobs in TASKS.items():
            ours = next(iter(jobs))
            present = {name: job for name, job in jobs.items() if name == ours or (folder / name).exists()}
            columns = [time_task(present, dump, options.rounds) for dump in dumps]
            for name in present:
                peak = max(runs[name].peak_mib for runs in columns if name in runs)
                cells = (cell(runs, name, ours) for runs in columns)
                rows.append([task if name == ours else "", name, *cells, f"{peak:.0f}"])
    header = ["task", "program", *options.workloads, "peak MiB"]
    print_table("Our seconds, and the others' as a multiple", header, rows)
