"""rmt --bulk, which acts as its target's master."""

import signal
import socket

import pytest

from support import datasets, rdb
from support.cluster import Cluster
from support.contents import contents_of, libraries_of, without_counters
from support.losses import what_is_left
from support.resp import encode
from support.servers import MATRIX, free_port, wait_until
from support.tools import failure, run


@pytest.mark.parametrize("name", MATRIX)
def test_every_server_takes_a_filtered_snapshot(name, start):
    source, target = datasets.fill(start("redis-8.8")), start(name, masterauth="not-to-be-shown")
    said = run(
        "rmt",
        "-s",
        source.save(),
        "-m",
        target.uri,
        "--bulk",
        "--exclude",
        "list",
        "--allow-loss",
        "--verify",
        "-v",
    ).stderr
    source("DEL", "list")
    assert without_counters(contents_of(target)) == what_is_left(contents_of(source), target)
    assert libraries_of(target) == (libraries_of(source) if target.has("functions") else [])
    assert target.info("role") == "master" and "REPLICAOF NO ONE" in said and "not-to-be-shown" not in said


@pytest.mark.parametrize("what", ["keys", "functions", "replicas", "cluster"])
def test_a_target_that_is_in_use_is_refused(what, start):
    target = Cluster(start).nodes[0] if what == "cluster" else start("redis-7.0")
    if what == "keys":
        target.pipeline([["SELECT", 3], ["SET", "own", 1]])
    if what == "functions":
        target("FUNCTION", "LOAD", datasets.LIBRARY)
    if what == "replicas":
        start("redis-7.0", conf=f"replicaof 127.0.0.1 {target.port}")
        wait_until(lambda: target.info("connected_slaves") == "1")
    assert what in failure("rmt", "-s", rdb.write(rdb.text("k")), "-m", target.uri, "--bulk", "-r")
    assert target.calls("replicaof") == 0


@pytest.mark.parametrize(
    "records",
    [
        [rdb.text("k"), rdb.text("k")],
        [rdb.select(16), rdb.text("k")],
        [rdb.key(7, "k", rdb.module_id("something") + rdb.MODULE_ITEMS)],
    ],
    ids=["duplicate", "database", "module"],
)
def test_what_would_kill_the_target_is_never_sent(records, start):
    target = start("redis-7.0")
    assert 'key "k"' in failure("rmt", "-s", rdb.write(*records), "-m", target.uri, "--bulk")
    assert target.calls("replicaof") == 0


def test_a_write_just_before_the_handover_is_kept(start, relay):
    def write_first(words):
        if words[:2] == [b"REPLICAOF", b"127.0.0.1"]:
            target("SET", "late", 1)
        return words

    target = start("redis-7.0")
    said = run(
        "rmt", "-s", rdb.write(rdb.text("k")), "-m", relay(target, censor=write_first).uri, "--bulk", code=1
    ).stderr
    assert "has keys" in said and target("KEYS", "*") == [b"late"] and target.info("role") == "master"


def test_no_other_caller_is_served(start, relay):
    def call_first(words):
        if words[:2] == [b"REPLICAOF", b"127.0.0.1"]:
            stranger.connect(("127.0.0.1", port))
            stranger.sendall(encode("PSYNC", "?", -1))
        return words

    target, port = start("redis-7.0"), free_port()
    with socket.socket() as stranger:
        uri = relay(target, censor=call_first).uri
        run("rmt", "-s", rdb.write(rdb.text("k")), "-m", uri, "--bulk", "--bulk-address", f"127.0.0.1:{port}")
        assert stranger.recv(100) == b"" and target("DBSIZE") == 1


@pytest.mark.parametrize("phase", ["transfer", "load"])
@pytest.mark.parametrize("load", ["disabled", "on-empty-db"])
def test_a_signal_leaves_a_master(phase, load, start, launch):
    target = start(
        "redis-7.0",
        repl_diskless_load=load,
        key_load_delay=1000 if phase == "load" else 0,
        loading_process_events_interval_bytes=1024,
    )
    limit = ["--max-bytes-per-sec", 2000] if phase == "transfer" else []
    job = launch(
        "rmt", "-s", rdb.write(*(rdb.text(n) for n in range(2500))), "-m", target.uri, "--bulk", *limit
    )
    job.until(lambda: target.info("loading" if phase == "load" else "master_sync_in_progress") == "1")
    job.signal(signal.SIGTERM).end(143)
    assert target.info("role") == "master" and target("DBSIZE") in (0, 2500)


def test_a_target_that_serves_no_stale_data(start):
    target = start("redis-7.2", replica_serve_stale_data="no")
    run("rmt", "-s", rdb.write(rdb.text("k")), "-m", target.uri, "--bulk")
    assert target("GET", "k") == b"v"
