"""What nobody tuned for: odd data, every escape and filter, and ten times the size."""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import FORMAT_JOBS, compare, median_runs, print_ratios, print_table, redis_cli, serving, workloads

# How often a Lua statement runs, with `n` counting up and `bytes(size)` giving random ones.
SHAPES = {
    "long keys": (
        100_000,
        "redis.call('set', 'page:' .. n .. ':' .. redis.sha1hex(n):rep(6) .. text(760), n)",
    ),
    "binary": (400_000, "redis.call('set', bytes(16), bytes(math.random(400)))"),
    "UTF-8": (300_000, "redis.call('set', '名:' .. n, text(math.random(99)):gsub('%a', '字%0é') .. '')"),
    "10,000 dbs": (1_000_000, "redis.call('select', n % 10000) redis.call('set', 'k' .. n, text(60))"),
    "tiny collections": (
        700_000,
        "redis.call('hset', 'h' .. n, 'f', n) redis.call('sadd', 's' .. n, 'm') "
        "redis.call('rpush', 'l' .. n, n) redis.call('zadd', 'z' .. n, n, 'm')",
    ),
    "huge stream": (
        1_500_000,
        "redis.call('xadd', 's', n .. '-1', 'user', n, 'note', text(30)) "
        "if n == 1 then redis.call('xgroup', 'create', 's', 'g', 0) end "
        "if n % 400 == 0 then "
        "redis.call('xreadgroup', 'group', 'g', n % 7, 'count', 99, 'streams', 's', '>') end",
    ),
    "long scores": (
        3_000_000,
        "redis.call('zadd', 'z' .. n % 50000, math.random() * 10 ^ math.random(-9, 9), n)",
    ),
}
PRELUDE = """
math.randomseed(ARGV[1])
local function pool(make)
  local parts = {}
  for at = 1, 2 ^ 20 do parts[at] = make() end
  local all = table.concat(parts)
  return function(size) local at = math.random(2 ^ 20 - size) return all:sub(at, at + size - 1) end
end
local bytes = pool(function() return string.char(math.random(0, 255)) end)
local text = pool(function() return string.char(math.random(97, 122)) end)
"""
OTHER_JOBS = {
    "rdt, split": "rdt -s {dump} --shards 3 -g 0 -o {out}",
    "rdt, for 6.2": "rdt -b {dump} -o {out} --for redis-6.2",
    "rvt": "rvt {dump} {dump}",
    "rft, export": "rft file-export {out} -t jsonl --source {dump}",
    "ret, jsonl": "ret -s {dump} -n jsonl > {out}",
}


def shape_dump(name: str, options: argparse.Namespace) -> Path:
    path: Path = options.data / f"shapes-{options.seed}" / f"{name.replace(' ', '-')}.rdb"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        count, statement = SHAPES[name]
        with serving(None, "--databases", "10000") as port:
            if error := redis_cli(
                port, "eval", f"{PRELUDE} for n = 1, {count} do {statement} end", 0, options.seed
            ):
                raise SystemExit(f"{name}: {error}")
            redis_cli(port, "save")
            shutil.copyfile(Path(redis_cli(port, "config", "get", "dir").split()[1], "dump.rdb"), path)
    return path


def shapes(options: argparse.Namespace) -> None:
    jobs = {"redis-check-rdb": "redis-check-rdb {dump}", **FORMAT_JOBS, **OTHER_JOBS}
    dumps = [shape_dump(name, options) for name in SHAPES]
    titles = [f"{name}, {dump.stat().st_size / 1e6:.0f} MB" for name, dump in zip(SHAPES, dumps)]
    print_ratios([median_runs(jobs, dump, options.rounds) for dump in dumps], titles)


def settings(options: argparse.Namespace) -> None:
    def patterns(form: str) -> str:
        return shlex.join(form.format(number) for number in range(100, 600))

    variants = {
        "json": ["", "-e raw", "-e redis"],
        "keyval": ["", "-e redis", "-e json"],
        "mem": ["", "-l 100", "--set export_file_format=jsonl"],
        "resp": ["", "-r", "--for redis-6.2", "--rename-prefix =new:"],
        "key": ["", "-d 0", "-t hash", "--slots 0-8000", "--drop-expired", "--map-db '*=1'"],
    }
    jobs = {
        f"{name} {words}".strip(): f"{FORMAT_JOBS[name]} {words}"
        for name in variants
        for words in variants[name]
    }
    jobs["key, 500 prefixes"] = f"{FORMAT_JOBS['key']} -k {patterns('user:{}.*')}"
    jobs["key, 500 suffixes"] = f"{FORMAT_JOBS['key']} --exclude {patterns('.*:{}[0-9]*')}"
    compare(jobs, options)


def tenfold(options: argparse.Namespace) -> None:
    """Ten renamed copies of a workload in one dump. Output is thrown away, for its size."""
    jobs = {name: job.replace("{out}", "/dev/null") for name, job in (FORMAT_JOBS | OTHER_JOBS).items()}
    del jobs["rdt, split"]
    columns = []
    for dump in workloads(options):
        with tempfile.TemporaryDirectory(dir=options.data) as folder:
            copies = [f"{folder}/{number}" for number in range(10)]
            for number, copy in enumerate(copies):
                subprocess.run(["rdt", "-b", dump, "-o", copy, "--rename-prefix", f"={number}"], check=True)
            subprocess.run(["rdt", "-m", *copies, "-o", f"{folder}/all"], check=True)
            columns.append(
                [median_runs(jobs, Path(path), options.rounds) for path in (copies[0], f"{folder}/all")]
            )
    rows = [
        [
            name,
            *(f"{large[name].seconds / small[name].seconds:.1f}" for small, large in columns),
            *(f"{max(column[size][name].peak_mib for column in columns):.0f}" for size in range(2)),
        ]
        for name in jobs
    ]
    header = ["job", *options.workloads, "peak MiB", "tenfold"]
    print_table("Time for ten times the keys, as a multiple", header, rows)
