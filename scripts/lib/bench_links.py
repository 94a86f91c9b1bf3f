"""The same jobs through a plain link, through TLS, and with a cluster."""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import tempfile
from collections.abc import Iterator

from bench_migration import median_of
from bench_records import HSET, record_files
from bench_sync import one_server, three_masters
from timing import Run, free_port, measure, print_table, redis_cli, serving, workloads

# A URI, and the plain ports of the servers behind it.
Target = tuple[str, list[int]]


@contextlib.contextmanager
def plain() -> Iterator[Target]:
    with one_server() as ports:
        yield f"redis://127.0.0.1:{ports[0]}", ports


@contextlib.contextmanager
def tls() -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as folder:
        cert, key, own_port = f"{folder}/cert", f"{folder}/key", free_port()
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            ["openssl", *request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
        )
        files = ["--tls-cert-file", cert, "--tls-key-file", key]
        with serving(None, "--tls-port", str(own_port), "--tls-auth-clients", "no", *files) as port:
            yield f"rediss://127.0.0.1:{own_port}?cacert={cert}", [port]


@contextlib.contextmanager
def cluster() -> Iterator[Target]:
    with three_masters() as ports:
        yield f"redis-cluster://127.0.0.1:{ports[0]}", ports


def links(options: argparse.Namespace) -> None:
    dump, records = workloads(options)[-1], record_files(options)
    jobs = {
        "rmt": "rmt -s {dump} -d 0 -m '{uri}'",
        "rdt": "rdt -b '{uri}' -o {out}",
        "rdt --scan": "rdt -b '{uri}' -o {out} --scan",
        "rct, json": "rct -f json -s '{uri}' -o {out}",
        "rvt": "rvt {dump} '{uri}' -d 0",
        "rft, export": "rft -u '{uri}' file-export {out} -t jsonl",
        "rft, CSV": f"rft -u '{{uri}}' file-import {records}.csv --header {HSET}",
    }
    columns = []
    for link in (plain, tls, cluster):
        runs: dict[str, list[Run]] = {name: [] for name in jobs}
        for _ in range(options.rounds):
            with link() as (uri, ports):
                for name, job in jobs.items():
                    for port in ports if name == "rft, CSV" else []:
                        redis_cli(port, "flushall")
                    runs[name].append(measure(job.replace("{uri}", uri), dump))
        columns.append({name: median_of(runs[name]) for name in jobs})
    rows = [
        [
            name,
            *(f"{runs[name].seconds:.2f}" for runs in columns),
            f"{max(runs[name].peak_mib for runs in columns):.0f}",
        ]
        for name in jobs
    ]
    print_table(f"Seconds for {dump.stem}", ["job", "plain", "TLS", "three masters", "peak MiB"], rows)
