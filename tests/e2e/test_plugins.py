"""Plug-ins: built outside the tree, and the two that are shipped."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import datasets, rdb
from support.contents import contents_of
from support.servers import wait_until
from support.tools import BIN, ROOT, failure, rct, run
from support.traffic import Traffic

# Writes a line for each event, and fails at the key "poison".
PRINTER = r"""
#include <rdbkit/plugin.h>
#include <stdio.h>
#include <string.h>
static const rdbkit_host* host;
static const char* start(const rdbkit_host* given, void** state) { host = given; *state = NULL; return NULL; }
static const char* take(void* state, const rdbkit_event* event) {
  char text[200];
  (void)state;
  if (event->key.size == 6 && !memcmp(event->key.data, "poison", 6)) return "cannot stand it";
  host->write(host, text, (size_t)sprintf(text, "%d %d%d %zu %s", event->kind, event->is_first,
                                          event->is_last, event->item_width,
                                          host->config ? host->config : "-"));
  for (size_t item = 0; item < event->item_count; ++item) {
    host->write(host, " ", 1);
    host->write(host, event->items[item].data, event->items[item].size);
  }
  host->write(host, "\n", 1);
  return NULL;
}
const rdbkit_plugin* rdbkit_plugin_entry(void) {
  static const rdbkit_plugin plugin = {VERSION, start, take, NULL, NULL, NULL};
  return &plugin;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BIN.parent, "--prefix", folder], check=True, capture_output=True)
    return folder


def build(prefix, output, source, *flags):
    words = [
        "cc",
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-shared",
        "-fPIC",
        f"-I{prefix}/include",
        *flags,
    ]
    subprocess.run([*words, "-o", output, "-x", "c", "-"], input=source.encode(), check=True)
    return output


def test_a_plugin_builds_against_the_installed_header_and_loads_by_path_or_name(prefix):
    build(prefix, prefix / "lib/rdbkit/printer.so", PRINTER, "-DVERSION=RDBKIT_PLUGIN_VERSION")
    dump = rdb.write(rdb.text("s", 7), rdb.key(4, "h", b"\x01" + rdb.strings("f", "v")))
    lines = "1 11 1 -\n2 11 1 - 7\n2 11 2 - f v\n4 11 1 -\n"
    assert rct(prefix / "lib/rdbkit/printer.so", dump).decode() == lines
    assert run(
        prefix / "bin/ret", "-s", dump, "-n", "printer", "-c", "mine"
    ).stdout.decode() == lines.replace("-", "mine")
    Path("printer.so").write_bytes((prefix / "lib/rdbkit/printer.so").read_bytes())
    failure("rct", "-f", "printer", "-s", dump, code=2)


def test_a_big_value_comes_in_parts(prefix):
    members = [f"{n:050}" for n in range(50_000)]
    dump = rdb.write(rdb.key(1, "l", rdb.length(len(members)) + rdb.strings(*members)), checksum=False)
    parts = [
        line.split()
        for line in rct(build(prefix, "./p.so", PRINTER, "-DVERSION=1"), dump).decode().splitlines()[1:-1]
    ]
    assert [part[1] for part in parts] == ["10", *["00"] * (len(parts) - 2), "01"]
    assert [member for part in parts for member in part[4:]] == members


def test_a_failure_stops_the_job_and_confirms_nothing_after_it(prefix):
    plugin, dump = build(prefix, "./p.so", PRINTER, "-DVERSION=1"), rdb.write(
        rdb.text("a"), rdb.text("poison")
    )
    message = failure("rct", "-f", plugin, "-s", dump, "-o", "out")
    assert 'key "poison"' in message and "cannot stand it" in message and not Path("out").exists()
    for _ in range(2):
        assert "cannot stand it" in failure("ret", "-s", dump, "-n", plugin, "--checkpoint", "position")


def test_what_is_no_plugin_of_ours_is_refused(prefix):
    assert "version 99" in failure(
        "rct", "-f", build(prefix, "./p.so", PRINTER, "-DVERSION=99"), "-s", rdb.write()
    )
    assert "no plug-in" in failure("rct", "-f", build(prefix, "./q.so", "int other;"), "-s", rdb.write())


def test_the_example_format_counts_each_type(prefix, start):
    dump = datasets.fill_past_one_piece(start("redis-7.0"), count=20_000).save()
    table = rct("sizes", dump)
    assert table == rct(build(prefix, "./own.so", (ROOT / "tools/plugins/sizes.c").read_text()), dump)
    rows = {row[0]: row[1:] for row in map(str.split, table.decode().splitlines())}
    assert rows["list"][:2] == ["1", "20002"] and rows["string"][::2] == ["2", str(5 << 20)]


@pytest.fixture
def sql(tmp_path):
    """Runs a statement on a MariaDB that my.cnf leads to."""
    own = [
        "--no-defaults",
        f"--datadir={tmp_path}/db",
        "--innodb-log-file-size=8M",
        "--innodb-flush-log-at-trx-commit=0",
    ]
    own += ["--user=root"] * (os.geteuid() == 0)
    Path("db").mkdir()
    Path("my.cnf").write_text(f"[client]\nsocket={tmp_path}/s\ndatabase=mirror\n")

    def query(statement, *options):
        words = [
            "mariadb",
            "--defaults-file=my.cnf",
            "--batch",
            "--skip-column-names",
            *options,
            "-e",
            statement,
        ]
        done = subprocess.run(words, capture_output=True, text=True)
        return done.returncode == 0 and [line.split("\t") for line in done.stdout.splitlines()]

    words = ["/usr/sbin/mariadbd", *own, f"--socket={tmp_path}/s", "--skip-networking", "--skip-grant-tables"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: query("CREATE DATABASE mirror", "--database=information_schema") == [])
            yield query
        finally:
            server.kill()


def test_mariadb_mirrors_strings_and_hashes_exactly_once(sql, start, launch):
    source = datasets.fill(start("redis-7.4", repl_backlog_size="16mb"))
    source("MSET", "'; DROP TABLE redis_strings; --", "\\'", "long", "ab" * 400_000)
    arguments = ["ret", "-s", source.uri, "-n", "mariadb", "-c", "my.cnf", "--exclude", "hll.*"]
    traffic = Traffic(source, 6, dbs=(0, 1))
    for turn in range(3):
        job = launch(*arguments)
        source("SET", "turn", turn)
        job.until(lambda: sql("SELECT value FROM redis_strings WHERE name = 'turn'") == [[str(turn)]])
        source.pipeline([["SWAPDB", 1, 9], ["SETBIT", "bits", 9 * turn, 1]])
        source.pipeline((command for command in traffic.commands(1000) if command[0] != "BITOP"), check=False)
        if turn < 2:
            job.kill()
    source("SET", "turn", "last")
    job.until(lambda: sql("SELECT value FROM redis_strings WHERE name = 'turn'") == [["last"]])
    job.signal(signal.SIGTERM).end(143)

    found = {
        (int(db), bytes.fromhex(name)): bytes.fromhex(value)
        for db, name, value in sql("SELECT db, HEX(name), HEX(value) FROM redis_strings")
    }
    for db, name, field, value in sql("SELECT db, HEX(name), HEX(field), HEX(value) FROM redis_hashes"):
        found.setdefault((int(db), bytes.fromhex(name)), {})[bytes.fromhex(field)] = bytes.fromhex(value)
    keys = {name: key for name, key in contents_of(source).items() if not name[1].startswith(b"hll")}
    wanted = {name: key.value for name, key in keys.items() if key.type == "string"}
    wanted |= {
        name: {f: v for f, (v, _) in key.value.items()} for name, key in keys.items() if key.type == "hash"
    }
    assert found == wanted and source.info("sync_full") == "1"

    source("BITOP", "NOT", "bits", "bits")
    assert "cannot mirror" in launch(*arguments).end(1)
