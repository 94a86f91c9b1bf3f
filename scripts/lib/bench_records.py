"""The benchmarks of rft."""

from __future__ import annotations

import argparse
import contextlib
import json
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench_migration import load_once, median_of
from timing import Run, measure, median_runs, print_table, redis_cli, serving, workloads

HSET = "hset --keyspace user --keys id"


def people(seed: int, count: int) -> Iterator[dict[str, str]]:
    chance = random.Random(seed)
    words = [
        "".join(chance.choices("abcdefghijklmnopqrstuvwxyzé", k=chance.randint(3, 10))) for _ in range(9999)
    ]
    for number in range(count):
        first, last, town, street = chance.choices(words, k=4)
        yield {
            "id": str(number),
            "name": f"{first} {last}",
            "email": f"{first}@{town}.example",
            "address": f"{chance.randint(1, 200)} {street}, {town}",
            "age": str(chance.randint(18, 90)),
            "balance": f"{chance.random() * 9999:.2f}",
            "joined": f"20{chance.randint(10, 26)}-0{chance.randint(1, 9)}-1{chance.randint(0, 9)}",
        }


def record_files(options: argparse.Namespace) -> Path:
    """The same records as PATH.csv, PATH.jsonl and PATH.xml, and their commands as PATH.resp."""
    base: Path = options.data / f"people-{options.seed}-{round(options.scale * 10**6)}"
    if base.with_suffix(".resp").exists():
        return base
    base.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        csv, jsonl, xml = (
            stack.enter_context(base.with_suffix(s).open("w")) for s in (".csv", ".jsonl", ".xml")
        )
        csv.write(",".join(next(people(0, 1))) + "\n")
        xml.write("<people>\n")
        for record in people(options.seed, round(options.scale * 10**6)):
            csv.write(",".join(f'"{cell}"' if "," in cell else cell for cell in record.values()) + "\n")
            jsonl.write(json.dumps(record, ensure_ascii=False) + "\n")
            xml.write(
                f"<person>{''.join(f'<{name}>{cell}</{name}>' for name, cell in record.items())}</person>\n"
            )
        xml.write("</people>\n")
    subprocess.run(f"rft file-import {base}.csv --header -o {base}.resp {HSET}".split(), check=True)
    return base


def print_runs(title: str, runs: dict[str, Run], rows: int) -> None:
    yardstick = next(iter(runs.values())).seconds
    table = [
        [
            name,
            f"{run.seconds / yardstick:.2f}",
            f"{run.seconds:.2f}",
            f"{rows / run.seconds / 1e6:.2f}",
            f"{run.peak_mib:.0f}",
        ]
        for name, run in runs.items()
    ]
    print_table(title, ["job", "multiple", "seconds", "million rows/s", "peak MiB"], table)


def loads(jobs: dict[str, str], path: Path, rounds: int) -> dict[str, Run]:
    runs = [{name: load_once(job, None, path) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: median_of([run[name] for run in runs]) for name in jobs}


def rft(options: argparse.Namespace) -> None:
    base, rows = record_files(options), round(options.scale * 10**6)
    jobs = {"redis-cli --pipe": "redis-cli -p {port} --pipe < {dump}.resp"}
    jobs |= {
        kind: f"rft -p {{port}} file-import {{dump}}.{kind} --header {HSET}"
        for kind in ("csv", "jsonl", "xml")
    }
    print_runs("Records into hashes", loads(jobs, base, options.rounds), rows)
    read = "rft file-import {dump}.csv --header -o {out}"
    jobs = {f"{kind}, noop": f"{read.replace('.csv', '.' + kind)} noop" for kind in ("csv", "jsonl", "xml")}
    jobs["csv from a pipe, noop"] = "cat {dump}.csv | rft file-import - -t csv --header -o {out} noop"
    jobs["csv, as RESP"] = f"{read} {HSET}"
    jobs[
        "csv, with expressions"
    ] = f"{read} --proc 'n=age*2' --regex 'email=@(?<host>.*)' --filter 'n>50' noop"
    jobs["csv, key-set --md5"] = f"{read} key-set -p s -m id name --md5"
    print_runs("Records without a server", median_runs(jobs, base, options.rounds), rows)


@contextlib.contextmanager
def mariadb(folder: str) -> Iterator[list[str]]:
    """Runs a server on a socket in `folder`, and gives the words of its client."""
    words = [
        "/usr/sbin/mariadbd",
        "--no-defaults",
        f"--datadir={folder}",
        f"--socket={folder}/s",
        "--user=root",
    ]
    client = ["mariadb", "--no-defaults", f"--socket={folder}/s"]
    words += ["--skip-networking", "--skip-grant-tables", "--innodb-buffer-pool-size=2G"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as server:
        try:
            while subprocess.run([*client, "-e", "CREATE DATABASE log"], capture_output=True).returncode != 0:
                if server.poll() is not None:
                    raise SystemExit("mariadbd did not start")
                time.sleep(0.1)
            yield [*client, "log"]
        finally:
            server.kill()


def rft_sql(options: argparse.Namespace) -> None:
    rows = round(options.scale * 8_000_000)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, mariadb(folder) as client:
        table = "CREATE TABLE events (id INT PRIMARY KEY, action VARCHAR(255), count INT) SELECT seq AS id,"
        table += f" CONCAT('action:', seq * 7919) AS action, seq % 1000 AS count FROM seq_1_to_{rows}"
        subprocess.run([*client, "-e", table], check=True)
        bulk = r"'$', LENGTH({0}), '\r\n', {0}, '\r".format
        recipe = (
            rf"SELECT CONCAT('*4\r\n$4\r\nHSET\r\n$6\r\nevents\r\n', {bulk('action')}\n', "
            rf"{bulk('count')}') FROM events"
        )
        Path(folder, "q.sql").write_text(recipe)
        job = f"db-import 'SELECT action, count FROM events' --url 'mysql:///log?socket={folder}/s'"
        job += " hset --keyspace events --field action --value count"
        subprocess.run(f"rft {job} -o {folder}/resp", shell=True, check=True)
        jobs = {
            "HSETs of 256 pairs through --pipe": "redis-cli -p {port} --pipe < {dump}/resp",
            "rft db-import": f"rft -p {{port}} {job}",
            "the recipe": f"{' '.join(client)} -N --raw < {{dump}}/q.sql | redis-cli -p {{port}} --pipe",
        }
        print_runs("Rows of MariaDB into one hash", loads(jobs, Path(folder), options.rounds), rows)


def busy_seconds(port: int) -> float:
    return sum(map(float, re.findall(r"main_thread:([\d.]+)", redis_cli(port, "info", "cpu"))))


def rft_export(options: argparse.Namespace) -> None:
    columns = []
    for dump in workloads(options):
        with serving(dump) as port:
            before = busy_seconds(port)
            scan = measure(f"rft -p {port} file-export {dump}.jsonl", dump)
            busy = (busy_seconds(port) - before) / scan.seconds
        jobs = {kind: f"rft file-export {{out}} -t {kind} --source {{dump}}" for kind in ("jsonl", "xml")}
        runs = [scan, *median_runs(jobs, dump, options.rounds).values()]
        runs.append(load_once("rft -p {port} dump-import {dump}.jsonl", None, dump))
        Path(f"{dump}.jsonl").unlink()
        columns.append([f"{busy:.0%}", *(f"{run.seconds:.2f} s, {run.peak_mib:.0f} MiB" for run in runs)])
    names = [
        "the source's main thread is busy",
        "from a server",
        "from a dump",
        "from a dump, as XML",
        "dump-import",
    ]
    print_table("Exports as JSON lines", ["job", *options.workloads], zip(names, *columns))


def rft_huge(options: argparse.Namespace) -> None:
    base = record_files(options)
    copies = 5 * 10**9 // base.with_suffix(".csv").stat().st_size + 1
    feed = f"for n in $(seq {copies}); do tail -n +2 {{dump}}.csv; done"
    fields = " ".join(next(people(0, 1)))
    runs = {
        "5 GB of CSV, as RESP": measure(
            f"{feed} | rft file-import - -t csv -f {fields} -o /dev/null {HSET}", base
        )
    }
    with tempfile.TemporaryDirectory(dir=options.data) as folder, serving() as port:
        fill = "for n = 1, 1e7 do redis.call('hset', 'k', ('%020d'):format(n), ('%077d'):format(n)) end"
        redis_cli(port, "eval", fill, 0)
        runs["a 1 GB hash, exported"] = measure(f"rft -p {port} file-export {{dump}}/k.json", Path(folder))
        runs["and imported"] = load_once("rft -p {port} dump-import {dump}/k.json", None, Path(folder))
    rows = [[name, f"{run.seconds:.1f}", f"{run.peak_mib:.0f}"] for name, run in runs.items()]
    print_table("Huge inputs", ["job", "seconds", "peak MiB"], rows)
