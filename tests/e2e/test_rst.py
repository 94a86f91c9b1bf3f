"""rst from one server to another: versions, filters, the cutover, and what stops it."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import datasets, rdb
from support.contents import Key, contents_of, libraries_of, without_counters
from support.datasets import FUTURE
from support.losses import what_is_left
from support.servers import MATRIX, wait_until
from support.tools import command, failure, run
from support.traffic import Traffic, without_times


def assert_equal(source, target):
    left = what_is_left(contents_of(source), target)
    found = without_counters(contents_of(target))
    assert without_times(found) == without_times(left)
    assert libraries_of(target) == (libraries_of(source) if target.has("functions") else [])


PAIRS = [(name, name) for name in MATRIX] + [
    ("redis-8.8", "redis-6.2"),
    ("redis-8.8", "redis-7.4"),
    ("redis-8.8", "valkey-9.1"),
    ("valkey-9.1", "redis-7.0"),
    ("valkey-9.1", "redis-8.8"),
    ("redis-7.4", "redis-7.2"),
    ("redis-6.2", "redis-8.8"),
]


@pytest.mark.parametrize("source_name, target_name", PAIRS)
def test_snapshot_and_stream_arrive_in_any_version(source_name, target_name, start, rst):
    source, target = datasets.fill(start(source_name)), start(target_name)
    job = rst(source, target, *["--allow-loss"] * (source_name != target_name), "--verify").streams(
        source, target
    )
    payloads = {key: source("DUMP", key) for key in source("KEYS", "*")}
    source("FLUSHALL")
    if source.has("functions"):
        source("FUNCTION", "FLUSH")
    datasets.fill(source)
    source.pipeline(
        ["RESTORE", b"restored:" + key, FUTURE, payload, "ABSTTL"]
        for key, payload in payloads.items()
        if b"vectors" not in key
    )
    Traffic(source, 1, dbs=(0, 1, 5)).send(3000)
    source("SWAPDB", 0, 5)
    Traffic(source, 2, dbs=(0, 1, 5)).send(500)
    job.finish()
    assert job.output.startswith(b"finished: ") and source.info("sync_full") == "1"
    assert_equal(source, target)


NEWER_COMMANDS = {
    "redis-8.8": "SET a 2 IFEQ 1|DELEX b|HGETDEL h FIELDS 1 f|MSETEX 2 m 1 n 2 PXAT 4102444800000"
    "|BITOP DIFF d a c|XDELEX s IDS 1 1-1|XADD s DELREF MAXLEN 1 3-1 a b"
    "|ZUNIONSTORE u 1 z AGGREGATE COUNT|HSETEX h FIELDS 1 x y",
    "valkey-9.1": "SET a 2 IFEQ 1|DELIFEQ b 1|HGETDEL h FIELDS 1 f|MSETEX 2 m 1 n 2 PXAT 4102444800000",
    "redis-7.0": "EXPIREAT a 4102444800 NX|LMPOP 1 l LEFT|XSETID s 9-9 ENTRIESADDED 9"
    "|XGROUP CREATE s g 0 ENTRIESREAD 0",
}


@pytest.mark.parametrize("name", NEWER_COMMANDS)
def test_newer_commands_reach_the_oldest_target_without_loss(name, start, rst):
    source, target = start(name), start("redis-6.2")
    lines = "MSET a 1 b 1 c 3|HSET h f 1 g 2|XADD s 1-1 a b|XADD s 2-1 a b|ZADD z 5 m|RPUSH l 1 2"
    source.pipeline(line.split() for line in lines.split("|"))
    job = rst(source, target).streams(source, target)
    source.pipeline(line.split() for line in NEWER_COMMANDS[name].split("|"))
    job.finish()
    assert_equal(source, target)


def test_what_the_target_cannot_hold_stops_the_job_at_its_command(start, rst):
    source, target = start("redis-7.4"), start("redis-7.0")
    job = rst(source, target).streams(source, target)
    source.pipeline([["HSET", "h", "f", 1], ["HPEXPIREAT", "h", FUTURE, "FIELDS", 1, "f"], ["INCR", "after"]])
    said = job.end(1)
    assert all(part in said for part in ("offset ", 'key "h"', "command HPEXPIREAT", "--allow-loss"))
    assert target("HGET", "h", "f") == b"1" and not target("EXISTS", "after")
    assert "lost hash field TTLs: 1" in rst(source, target, "--allow-loss").sees(source, target).finish()
    assert target("GET", "after") == b"1" and source.info("sync_full") == "1"


def test_a_command_that_our_table_lacks_arrives(start, rst):
    renamed = "rename-command SADD NEW.ADD"
    source, targets = start("redis-7.0", conf=renamed), [start("redis-7.0", conf=renamed), start("redis-7.0")]
    jobs = [rst(source, target, "--rename-prefix", "s=t").streams(source, target) for target in targets]
    source("NEW.ADD", "set", "member")
    for job, target in zip(jobs, targets):
        job.finish()
        assert target("SMEMBERS", "tet") == [b"member"]


@pytest.mark.parametrize(
    "options",
    [
        ["-d", 0, 5],
        ["-k", ".*[0-5]", "beacon"],
        ["--exclude", "list.*", "--rename-prefix", "s=S", "--map-db", "1=2"],
        ["-t", "string", "list"],
    ],
)
def test_filters_and_renames_hold_for_the_stream_and_for_flushes(options, start, rst):
    source, target = start("redis-7.2"), start("redis-7.2")
    traffic = Traffic(source, 3, dbs=(0, 1, 5))
    traffic.send(1000)
    target.pipeline([["SELECT", 1], ["SADD", "list:own", 1], ["SELECT", 0]])
    job = rst(source, target, *options, "--verify").streams(source, target)
    for flush in (["FLUSHALL"], ["FLUSHDB"]):
        traffic.send(1000)
        source(*flush)
    traffic.send(1000)
    job.finish()
    assert contents_of(target)[1, b"list:own"] == Key("set", {b"1"})
    target.pipeline([["SELECT", 1], ["DEL", "list:own"]])
    run("rdt", "-b", source.uri, "-o", "wanted.rdb", *options)
    run("rvt", "wanted.rdb", target.uri)


def test_a_flush_can_be_made_to_stop_the_job(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target, "--stop-on-flush").streams(source, target)
    source("FLUSHALL")
    assert "command FLUSHALL" in job.end(1) and target("EXISTS", "beacon")


def test_a_flush_of_merged_databases_needs_a_snapshot(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target, "--map-db", "*=0").streams(source, target)
    source.pipeline([["SELECT", 1], ["SET", "one", 1], ["FLUSHDB"], ["SELECT", 0]])
    assert "--mirror" in job.end(1) and target("EXISTS", "beacon")
    rst(source, target, "--map-db", "*=0", "--mirror").streams(source, target).finish()
    assert list(contents_of(target)) == [(0, b"beacon")]


def test_a_database_that_the_target_lacks_stops_the_job(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0", databases=1)
    job = rst(source, target).streams(source, target)
    source.pipeline([["SELECT", 3], ["SET", "astray", 1]])
    assert "database 3" in job.end(1) and not target("EXISTS", "astray")


def test_messages_pass_but_not_those_of_sentinel_nor_our_own_keys(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    source("SET", "rdbkit:staging:{a}old", 1)
    job = rst(source, target).streams(source, target)
    source.pipeline(
        [
            ["PUBLISH", "news", 1],
            ["PUBLISH", "__sentinel__:hello", 1],
            ["MSET", "rdbkit:sync:0123456789abcdef:0", 1, "k", 1],
        ]
    )
    assert source("WAIT", 1, 5000) == 1 and target("EXISTS", "k")
    assert ",port=0," in source.info("slave0")
    job.finish()
    assert target.calls("publish") == 1 and sorted(target("KEYS", "*")) == [b"beacon", b"k"]


def test_scripts_that_are_replicated_verbatim_run_once(start, rst):
    source, target = start("redis-6.2"), start("redis-7.0")
    source("DEBUG", "LUA-ALWAYS-REPLICATE-COMMANDS", 0)
    sha = source("SCRIPT", "LOAD", "return redis.call('incr', KEYS[1])")
    job = rst(source, target).streams(source, target)
    for _ in range(3):
        source("EVALSHA", sha, 1, "counter")
        job.sees(source, target)
        target("SCRIPT", "FLUSH")
    job.finish()
    assert target("GET", "counter") == b"3"


def test_the_keys_of_the_target_are_kept_unless_they_are_to_be_replaced(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    source("MSET", "both", 1, "new", 1)
    target.pipeline([["SET", "both", "own"], ["SET", "own", 1, "PXAT", FUTURE]])
    assert '"both"' in rst(source, target).end(1) and target("DBSIZE") == 2

    rst(source, target, "--skip-existing").streams(source, target).kill()
    source.pipeline([["INCR", "both"], ["PEXPIREAT", "both", FUTURE], ["COPY", "both", "copy"]])
    rst(source, target, "--skip-existing", "--verify").sees(source, target).finish()
    assert target("MGET", "both", "copy") == [b"own", b"2"] and target("TTL", "both") == -1

    rst(source, target, "-r", "--start-over").streams(source, target).finish()
    assert target("GET", "both") == b"2" and target("PEXPIRETIME", "own") == FUTURE


def test_a_key_of_another_type_stops_the_job_until_it_may_be_replaced(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target).streams(source, target)
    target("SET", "clash", "text")
    source.pipeline(
        [["MULTI"], ["SADD", "clash", 1], ["SUNIONSTORE", "derived", "clash"], ["INCR", "n"], ["EXEC"]]
    )
    said = job.end(1)
    assert all(part in said for part in ("offset ", 'key "clash"', "command SADD", "WRONGTYPE"))
    rst(source, target, "-r").sees(source, target).finish()
    assert_equal(source, target)


def test_a_denied_command_stops_the_job_before_it(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target).streams(source, target)
    target("ACL", "SETUSER", "default", "-lpush")
    source.pipeline([["INCR", "n"], ["LPUSH", "denied", 1], ["INCR", "n"]])
    assert 'key "denied": command LPUSH' in job.end(1)
    target("ACL", "SETUSER", "default", "+lpush")
    rst(source, target).sees(source, target).finish()
    assert_equal(source, target)


def test_the_least_permissions_will_do(start, rst):
    source, target = datasets.fill(start("redis-6.2")), start("redis-7.0")
    source("ACL", "SETUSER", "copy", "on", ">secret", "+psync", "+replconf", "+ping")
    target(
        "ACL",
        "SETUSER",
        "copy",
        "on",
        ">secret",
        "~*",
        *"+@write +select +multi +exec +discard +watch +get +ping +info +pfcount".split(),
    )
    job = rst(*(f"redis://copy:secret@{end.address}" for end in (source, target))).streams(source, target)
    source.pipeline([["SETEX", "relative", 1000, "v"], ["PFADD", "counted", 1], ["PFCOUNT", "counted"]])
    job.finish()
    assert_equal(source, target)


def test_it_finishes_by_itself_and_never_runs_again_unasked(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target, "--finish", "--verify", "--report", "report.json").streams(source, target)
    time.sleep(1)
    last_write = time.monotonic()
    source("SET", "late", 1, "PXAT", FUTURE)
    job.end()
    assert time.monotonic() - last_write > 5 and contents_of(target) == contents_of(source)
    assert json.loads(Path("report.json").read_text())["comparison"]["differences"] == 0

    target("SET", "late", "from the application")
    assert "--start-over" in rst(source, target, "-r").end(1) and target("GET", "late") != b"1"
    target("FLUSHALL")
    rst(source, target).streams(source, target).finish()


def test_a_second_interrupt_stops_at_once(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target).streams(source, target)
    target("CLIENT", "PAUSE", 60_000, "WRITE")
    source("INCR", "n")
    job.signal(signal.SIGINT).until(lambda: "finishing" in job.said)
    job.finish(130)
    target("CLIENT", "UNPAUSE")
    rst(source, target).sees(source, target).finish()
    assert target("GET", "n") == b"1" and source.info("sync_full") == "1"


def test_the_status_line_shows_the_lag_behind_the_source_itself(start, relay, tmp_path):
    source, target = start("redis-7.0"), start("redis-7.0")
    terminal, its_end = pty.openpty()
    words = command("rst", "-s", source.uri, "-m", target.uri, "--spool-dir", tmp_path)
    with subprocess.Popen(words, stderr=its_end) as job:
        try:
            wait_until(lambda: b"streaming" in os.read(terminal, 4096))
            target("CLIENT", "PAUSE", 60_000, "WRITE")
            source("SET", "k", "v" * 2_000_000)
            wait_until(lambda: b"lag 2.0MB, 1." in os.read(terminal, 4096))
        finally:
            job.kill()


def test_a_small_backlog_draws_a_warning(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target)
    job.until(lambda: source("SET", "k", "v" * 5000) and "repl-backlog-size" in job.said)


def test_what_cannot_be_synced_is_refused(start, rst):
    source, target = start("redis-7.0", conf='rename-command PSYNC ""'), start("redis-7.0")
    assert "rmt --scan" in rst(source, target).end(1) and target("DBSIZE") == 0
    assert "same server" in rst(target, target).end(1)
    assert "rmt" in failure("rst", "-s", rdb.write(), "-m", target.uri, code=2)


@pytest.mark.parametrize("options, value", [(["-r"], [b"new"]), (["--skip-existing"], [b"own"])])
def test_a_later_key_of_the_source_does_not_change_one_of_the_target(options, value, start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    target.pipeline([["RPUSH", "later", "own"], ["SET", "gone", 1], ["SET", "other", 1]])
    job = rst(source, target).streams(source, target)
    target("DEL", "gone")
    source.pipeline([["INCR", "gone"], ["INCR", "gone"], ["RPUSH", "later", "new"]])
    assert 'pre-existing key "later"' in job.end(1) and "-r" in rst(source, target).end(1)
    assert target("LRANGE", "later", 0, -1) == [b"own"]

    rst(source, target, *options).sees(source, target).finish()
    assert target("LRANGE", "later", 0, -1) == value and target("GET", "gone") == b"2"
    assert sorted(name for _, name in contents_of(target)) == [b"beacon", b"gone", b"later", b"other"]


@pytest.mark.parametrize("options, left", [(["-r"], 0), (["--skip-existing"], 1)])
@pytest.mark.parametrize("filters", [[], ["--exclude", "none"]])
def test_a_flush_does_not_take_the_keys_of_the_target_along_unasked(options, left, filters, start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    target("SET", "own", 1)
    job = rst(source, target, *filters).streams(source, target)
    source.pipeline(
        [["SELECT", 1], ["SET", "k", 1], ["FLUSHDB"], ["SELECT", 0], ["SET", "k", 1], ["FLUSHALL"]]
    )
    assert "command FLUSHALL: it would change" in job.end(1) and target("EXISTS", "own", "k") == 2
    rst(source, target, *filters, *options).sees(source, target).finish()
    assert (target("EXISTS", "own"), target("EXISTS", "k")) == (left, 0)


def test_an_error_whose_reply_is_lost_is_detected(start, rst, relay):
    source, target = start("redis-7.0"), start("redis-7.0")
    link = relay(target, cut_at_reply=b"WRONGTYPE")
    job = rst(source, link).streams(source, target)
    target("SET", "clash", "text")
    source("SADD", "clash", 1)
    assert 'pre-existing key "clash"' in job.end(1) and link.cuts > 0
    rst(source, target, "-r").sees(source, target).finish()
    assert_equal(source, target)


def test_a_target_that_refuses_info_must_be_verified(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    target("ACL", "SETUSER", "copy", "on", ">secret", "~*", "+@all", "-info")
    uri = f"redis://copy:secret@{target.address}"
    assert "evictions would go unseen" in rst(source, uri).end(1)
    rst(source, uri, "--verify").streams(source, target).finish()


@pytest.mark.parametrize("name", ["redis-7.2", "redis-8.8"])
def test_options_may_follow_the_fields(name, start, rst):
    source, target = start("redis-8.8"), start(name)
    job = rst(source, target, "--verify", *["--allow-loss"] * (name == "redis-7.2")).streams(source, target)
    source("HSETEX", "h", "FIELDS", 2, "f", "v", "px", "w", "PXAT", FUTURE)
    if name == "redis-8.8":
        source("HSET", "h", "g", 1, "i", 1)
        source("HEXPIRE", "h", 9000, "FIELDS", 1, "g", "NX")
        source("HGETEX", "h", "FIELDS", 1, "i", "EX", 9000)
    job.finish()
    assert target("HMGET", "h", "f", "px", "PXAT") == [b"v", b"w", None]


@pytest.mark.parametrize("names", [("redis-6.2", "redis-7.2"), ("redis-7.2", "redis-6.2")])
@pytest.mark.parametrize("deleted", ["1-1", "2-1"])
def test_a_claim_of_a_deleted_entry_means_what_it_did_on_the_source(names, deleted, start, rst):
    source, target = map(start, names)
    job = rst(source, target, "--verify").streams(source, target)
    source.pipeline(
        [["XADD", "s", "1-1", "a", 1], ["XADD", "s", "2-1", "a", 1], ["XGROUP", "CREATE", "s", "g", 0]]
    )
    source("XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">")
    source("XDEL", "s", deleted)
    source("XAUTOCLAIM", "s", "g", "d", 0, 0, "JUSTID")
    job.finish()
    assert target("XPENDING", "s", "g") == source("XPENDING", "s", "g")


@pytest.mark.heavy
def test_more_arguments_than_the_target_takes(start, rst):
    source, target = start("redis-7.0"), start("redis-6.2")
    job = rst(source, target).streams(source, target)
    source("RPUSH", "long", *[b"x"] * 1_100_000)
    job.finish()
    assert target("LLEN", "long") == 1_100_000


def test_a_paused_source_revives_no_key(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target).streams(source, target)
    source.pipeline([["SET", "lock", 1, "PX", 300], ["CLIENT", "PAUSE", 60_000, "WRITE"]])
    job.until(lambda: source("PTTL", "lock") == -2)
    job.finish()
    assert not target("EXISTS", "lock")
