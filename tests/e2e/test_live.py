"""Snapshots of live servers, by PSYNC."""

import os
import pty
import subprocess
import time
from pathlib import Path

import pytest

from support import datasets, rdb
from support.contents import contents_in, contents_of, libraries_of
from support.mock import FULLRESYNC, MockSource, framed
from support.servers import MATRIX, free_port, wait_until
from support.tools import DATA, bytes_written_by, command, failure, keys_of, rct, report_of, run, strict_json

SAMPLE = (DATA / "listpacks.rdb").read_bytes()
QUICK = ["--set", "retries=2", "retry_interval=10"]


@pytest.mark.parametrize("diskless", ["yes", "no"])
@pytest.mark.parametrize("name", MATRIX)
def test_a_backup_holds_what_the_server_holds(name, diskless, start):
    source = datasets.fill(start(name, repl_diskless_sync=diskless))
    assert run("rdt", "-b", source.uri, "-o", "backup.rdb").stderr == ""
    restored = start(name, "backup.rdb")
    assert contents_of(restored) == contents_of(source) and libraries_of(restored) == libraries_of(source)
    assert contents_in(strict_json(rct("json", f"redis+unix://{source.socket_path}"))) == contents_of(source)
    assert (source.folder / "dump.rdb").exists() == (diskless == "no")


def test_servers_and_files_are_one_source(start):
    servers = [start("redis-7.0"), start("redis-6.2")]
    for index, server in enumerate(servers):
        server.pipeline([["SET", index, "v"], ["SET", "both", index]])
    sources = [servers[0].uri + "/0", rdb.write(rdb.text("file"), version=9), servers[1].uri]
    assert 'key "both": duplicate' in failure("rdt", "-m", *sources, "-o", "out.rdb")
    run("rdt", "-m", *sources, "-o", "out.rdb", "--on-duplicate", "last")
    merged = start("redis-7.0", "out.rdb")
    assert (merged("DBSIZE"), merged("GET", "both")) == (4, b"1")


@pytest.fixture
def guarded(start):
    server = start("redis-7.0")
    server("SET", "k", "v")
    server("ACL", "SETUSER", "backup", "on", ">p@ss/w=rd&", "+psync", "+replconf")
    server("CONFIG", "SET", "requirepass", "s3=cr+et")
    return server


@pytest.mark.parametrize(
    "form",
    [
        "redis://:s3=cr+et@{}",
        "redis://{}?authPassword=s3=cr+et",
        "redis://backup:p@ss%2Fw=rd&@{}?authPassword=outranked",
        "redis://{}/?authUser=backup;authPassword=p@ss/w=rd%26",
        "redis://backup@{}?passwordFile=password",
    ],
)
def test_logins(form, guarded):
    Path("password").write_text("p@ss/w=rd&\r\n")
    assert keys_of(form.format(guarded.address)) == [b"k"]


def test_the_password_may_come_from_the_environment_and_may_be_needless(guarded, start, monkeypatch):
    monkeypatch.setenv("RDBKIT_SOURCE_PASSWORD", "s3=cr+et")
    assert keys_of(guarded.uri) == [b"k"] and keys_of(start("redis-7.0").uri) == []


def test_a_refused_login_quotes_the_server_but_not_the_password(guarded, start):
    without_auth = start("redis-7.0", conf='rename-command AUTH ""')
    Path("backup.rdb").write_text("last night")
    for uri, quoted in (
        (f"redis://:hunter2@{guarded.address}", f"{guarded.address} refused the login: WRONGPASS"),
        (guarded.uri, f"{guarded.address} refused PING: NOAUTH"),
        (f"redis://:hunter2@{without_auth.address}", "unknown command"),
    ):
        message = failure("rdt", "-b", uri, "-o", "backup.rdb", "-v", "--report", "report.json")
        assert quoted in message and "hunter2" not in message + Path("report.json").read_text()
    assert Path("backup.rdb").read_text() == "last night"


def test_a_missing_psync_falls_back_to_sync_and_a_renamed_one_can_be_named(start):
    hidden = 'rename-command PSYNC other\nrename-command REPLCONF ""\nrename-command CONFIG ""\n'
    old, managed = start("redis-7.0", conf=hidden), start("redis-7.0", conf=hidden + 'rename-command SYNC ""')
    for server in (old, managed):
        server("SET", "k", "v")
    assert keys_of(old.uri) == [b"k"]
    message = failure("rdt", "-b", managed.uri, "-o", "out")
    assert f"{managed.address} refused PSYNC: ERR unknown command" in message and "--scan" in message
    assert keys_of(managed.uri, "--psync-command", "other") == [b"k"]
    assert (
        keys_of(managed.uri + "?enableScan=yes")
        == keys_of(managed.uri, "--set", "enable_scan=true")
        == [b"k"]
    )


def on_psync(*chunk_lists):
    """A mock whose nth PSYNC gets the nth list of chunks, and any further one the last."""
    remaining = list(chunk_lists)
    return MockSource(
        lambda words: words[0] == b"PSYNC" and (remaining.pop(0) if remaining[1:] else remaining[0])
    )


def slowly(chunks, pause):
    for chunk in chunks:
        time.sleep(pause)
        yield chunk


@pytest.mark.parametrize("framing", ["sized", "marked"])
def test_newlines_keep_a_slow_source_alive(framing):
    payload = framed(SAMPLE, framing) + b"*1\r\n$4\r\nPING\r\n"
    pieces = [payload[:-50], payload[-50:-30], payload[-30:]]
    with on_psync(slowly([b"\n"] * 8 + [FULLRESYNC] + [b"\n"] * 8 + pieces, 0.15)) as source:
        done = run("rdt", "-b", source.uri + "?readTimeout=1000&retries=1", "-o", "backup.rdb", "-v")
    assert Path("backup.rdb").read_bytes() == SAMPLE and f"waiting for {source.address}" in done.stderr
    assert not any(b"ACK" in words or b"listening-port" in words for words in source.received)


@pytest.mark.parametrize("out", ["out.json", "-"])
@pytest.mark.parametrize("framing", ["sized", "marked"])
def test_a_link_that_drops_starts_the_output_again(framing, out):
    first = framed(rdb.dump(*(rdb.text(n, "x" * 100) for n in range(20_000)), checksum=False), framing)
    attempts = [
        slowly([FULLRESYNC, first[:-100], None], 0.1),
        [b"-LOADING wait\r\n"],
        [FULLRESYNC, framed(SAMPLE, framing)],
    ]
    with on_psync(*attempts) as source:
        done = run("rct", "-f", "json", "-s", source.uri, "-o", out, "--report", "report.json", *QUICK)
    assert (done.stdout or Path(out).read_bytes()) == rct("json", DATA / "listpacks.rdb")
    assert "started again" in done.stderr
    assert strict_json(Path("report.json").read_bytes())["keys"]["read"] == len(
        keys_of(DATA / "listpacks.rdb")
    )


@pytest.mark.parametrize(
    "chunks, complaint, attempts",
    [
        ([FULLRESYNC, framed(SAMPLE, "marked")[:-20], None], "closed the connection", 2),
        ([FULLRESYNC, framed(SAMPLE, "sized")[:900]], "timed out", 2),
        ([b"-NOMASTERLINK no master\r\n"], "NOMASTERLINK no master", None),
        ([FULLRESYNC, framed(SAMPLE.replace(b"quoted", b"qUoted"), "marked")], "wrong checksum", 1),
        ([FULLRESYNC, framed(SAMPLE[:900], "sized")], "truncated", 1),
        ([b"HTTP/1.1 400 Bad Request\r\n"], "not a reply of the Redis protocol", 1),
    ],
)
def test_a_source_that_fails_leaves_last_nights_backup(chunks, complaint, attempts):
    Path("backup.rdb").write_text("last night")
    with on_psync(chunks) as source:
        message = failure("rdt", "-b", source.uri, "-o", "backup.rdb", *QUICK, "timeout=400")
    assert complaint in message and source.address in message
    assert attempts in (None, source.received.count([b"PSYNC", b"?", b"-1"]))
    assert os.listdir() == ["backup.rdb"] and Path("backup.rdb").read_text() == "last night"


def test_a_server_that_is_down_is_named():
    address = f"127.0.0.1:{free_port()}"
    message = failure("rdt", "-b", f"redis://{address}?retries=3", "-o", "out", *QUICK)
    assert f"cannot connect to {address}: Connection refused (tried 3 times)" in message


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_wait_for_a_server_has_its_reason_on_a_terminal(side):
    uri = f"redis://127.0.0.1:{free_port()}"
    job = ["rdt", "-b", uri, "-o", "out"] if side == "source" else ["rmt", "-s", rdb.write(), "-m", uri]
    screen, terminal = pty.openpty()
    assert subprocess.run(command(*job, *QUICK), stderr=terminal).returncode == 1
    shown = os.read(screen, 65536).decode()
    assert shown.count("Connection refused; trying again") == 1 and "tried 2 times" in shown
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("number, code", [(9, -9), (15, 143)])
def test_a_killed_backup_leaves_nothing(number, code, start):
    source = start("redis-7.0", rdb_key_save_delay=2000, rdbcompression="no")
    source("DEBUG", "POPULATE", 5000, "key", 10_000)
    Path("backup.rdb").write_text("last night")
    with subprocess.Popen(command("rdt", "-b", source.uri, "-o", "backup.rdb", "--spool-dir", ".")) as job:
        wait_until(lambda: bytes_written_by(job) > 100_000)
        job.send_signal(number)
    assert job.returncode == code
    assert os.listdir() == ["backup.rdb"] and Path("backup.rdb").read_text() == "last night"


def test_an_output_that_stalls_does_not_hold_up_the_source(start):
    source = start("redis-7.0", rdbcompression="no")
    source("DEBUG", "POPULATE", 4000, "key", 10_000)
    with subprocess.Popen(command("rct", "-f", "jsonl", "-s", source.uri), stdout=subprocess.PIPE) as job:
        wait_until(lambda: source.info("sync_full") == "1" and source.info("connected_slaves") == "0")
        assert len(job.stdout.readlines()) == 4000
    assert job.returncode == 0 and source.info("sync_full") == "1"
    assert "--spool-max" in failure("rct", "-f", "key", "-s", source.uri, "--spool-max", "1MB")


def test_the_rate_limit_holds_reading_back():
    dump = rdb.dump(rdb.text("k", "x" * 50_000))
    with on_psync([FULLRESYNC, framed(dump, "sized")]) as source:
        for form, options in (("?rateLimit=100000", []), ("", ["--max-bytes-per-sec", "100kB"])):
            assert report_of("rdt", "-b", source.uri + form, "-o", "out", *options)["seconds"] > 0.4


def test_sentinels_lead_to_the_master_or_a_replica(start):
    master = start("redis-7.0")
    master("SET", "k", "v")
    master("CONFIG", "SET", "requirepass", "data")
    replica = start("redis-7.0", conf=f"replicaof 127.0.0.1 {master.port}\nmasterauth data")
    wait_until(lambda: "state=online" in master.info("slave0") and replica.info("master_link_status") == "up")
    watching = (
        f"requirepass watch\nsentinel monitor main 127.0.0.1 {master.port} 1\nsentinel auth-pass main data"
    )
    sentinel = start("redis-7.0", conf=watching, sentinel=None)
    uri = f"redis-sentinel://:watch@127.0.0.1:{free_port()},{sentinel.address}?authPassword=data&master="

    assert keys_of(uri + "main") == [b"k"] and (master.info("sync_full"), replica.info("sync_full")) == (
        "2",
        "0",
    )
    assert keys_of(uri + "main&readFrom=replica") == [b"k"] and replica.info("sync_full") == "1"
    assert "no master named other" in failure("rct", "-f", "key", "-s", uri + "other", *QUICK)
