"""Replaying an AOF gives the source's data and TTLs, and protects the target as rst does."""

import signal

import pytest

from support.cluster import Cluster
from support.contents import Key, contents_of, libraries_of
from support.datasets import FUTURE
from support.replication import (
    get_aof_path,
    get_failure_kinds,
    get_slot,
    make_library,
    parse_commands,
    run_commands,
    write_aof,
)
from support.servers import wait_until
from support.tools import command, report_of
from support.traffic import now_ms

AOF_OPTIONS = {"appendonly": "yes", "appendfsync": "always"}


def replay_aof(path, target, *options, code=0):
    """Runs rmt and returns its report."""
    return report_of("rmt", "-s", path, "-m", target.uri, *options, code=code)


def replay_with_tool(tool, source, target, *options):
    if tool == "rmt":
        replay_aof(get_aof_path(source), target, *options)
    else:
        target.load(command("rct", "-f", "resp", "-s", get_aof_path(source), *options))


@pytest.mark.parametrize("options", [["-k", "user:.*"], ["--skip-existing"]], ids=str)
def test_preexisting_libraries_are_neither_replaced_nor_flushed(options, start):
    target = start("redis-7.0")
    target("FUNCTION", "LOAD", make_library("shared", "old"))
    commands = [
        ["FUNCTION", "LOAD", make_library("flushed", 1)],
        ["FUNCTION", "FLUSH"],
        ["FUNCTION", "LOAD", "REPLACE", make_library("shared", "new")],
        ["FUNCTION", "LOAD", make_library("added", 1)],
    ]
    replay_aof(write_aof(commands), target, *options)
    assert libraries_of(target) == [make_library("added", 1), make_library("shared", "old")]


@pytest.mark.parametrize(
    "options, script",
    [
        (["--map-db", "*=0"], "SET k first|SELECT 1|SET k last|APPEND k !|SELECT 0|APPEND k ?"),
        (["--rename-prefix", "old:="], "SET k first|SET old:k last|APPEND old:k !|APPEND k ?"),
    ],
    ids=["map-db", "rename-prefix"],
)
def test_on_duplicate_decides_between_two_source_keys_with_one_name(options, script, start):
    target, path = start("redis-7.0"), write_aof(script)
    replay_aof(path, target, *options, code=1)
    assert get_failure_kinds() == ["duplicate"] and contents_of(target) == {}
    for choice, expected in (("first", b"first?"), ("last", b"last!")):
        target("FLUSHALL")
        replay_aof(path, target, *options, "--on-duplicate", choice)
        assert contents_of(target) == {(0, b"k"): Key("string", expected)}


def test_user_keys_with_the_rdbkit_prefix_are_replayed(start):
    target = start("redis-7.0")
    target("SET", "rdbkit:a", 100)
    report = replay_aof(write_aof("INCR rdbkit:a|SET rdbkit:sync:notes 1"), target, "-r")
    assert target("MGET", "rdbkit:a", "rdbkit:sync:notes") == [b"1", b"1"]
    assert (report["keys_replaced"], report["keys_deleted"]) == (1, 0)


@pytest.mark.parametrize("template", ["TRIMSLOTS RANGES 1 {0} {0}", "CLUSTER FLUSHSLOT {0} ASYNC"])
def test_the_keys_of_a_migrated_slot_are_deleted(template, start):
    target = start("redis-7.0")
    deletion = template.format(get_slot("a"))
    replay_aof(write_aof(f"SET a 1|SET {{a}}old 1|SET b 1|{deletion}|SET {{a}}new 1"), target)
    assert sorted(target("KEYS", "*")) == [b"b", b"{a}new"]


@pytest.mark.parametrize("name", ["redis-7.0", "valkey-9.1"])
def test_restore_payloads_are_converted(name, start):
    source, target = start("redis-7.4", **AOF_OPTIONS), start(name)
    source("SADD", "set", "a", "b")
    source("RESTORE", "restored", FUTURE, source("DUMP", "set"), "ABSTTL")
    dry_run_report = replay_aof(get_aof_path(source), target, "--dry-run")
    assert contents_of(target) == {}
    report = replay_aof(get_aof_path(source), target)
    assert contents_of(target) == contents_of(source)
    assert sum(dry_run_report["commands"].values()) == sum(report["commands"].values()) >= 2


def test_a_dry_run_finds_a_loss_in_a_command(start):
    target = start("redis-7.0")
    path = write_aof(f"HSET h f 1|HPEXPIREAT h {FUTURE} FIELDS 1 f")
    for options in (["--dry-run"], []):
        replay_aof(path, target, *options, code=1)
        assert get_failure_kinds() == ["loss"] and contents_of(target) == {}


@pytest.mark.parametrize(
    "tool, name", [("rmt", "redis-8.8"), ("rmt", "redis-7.4"), ("rct", "redis-8.8")], ids=str
)
def test_a_duplicate_that_xadd_rejected_is_not_added(tool, name, start):
    source, target = start("redis-8.8", **AOF_OPTIONS), start(name)
    run_commands(source, "XADD s IDMP p m * f v|XADD s IDMP p m * f v")
    replay_with_tool(tool, source, target, *["--allow-loss"] * (not target.has("idempotency")))
    assert target("XRANGE", "s", "-", "+") == source("XRANGE", "s", "-", "+")


@pytest.mark.parametrize("tool", ["rmt", "rct"])
def test_conditional_field_ttls_equal_those_of_the_source(tool, start):
    source, target = start("redis-7.4", **AOF_OPTIONS), start("redis-7.4")
    run_commands(source, "HSET gt a 1 b 2|HEXPIRE gt 200 FIELDS 2 a b|HEXPIRE gt 5184000 GT FIELDS 2 a b")
    run_commands(source, "HSET lt a 1 b 2|HEXPIRE lt 5184000 FIELDS 2 a b|HEXPIRE lt 200 LT FIELDS 2 a b")
    replay_with_tool(tool, source, target)
    assert contents_of(target) == contents_of(source)


@pytest.mark.parametrize("name, tool", [("redis-8.8", "rmt"), ("valkey-9.1", "rmt"), ("valkey-9.1", "rct")])
def test_field_ttls_in_a_restore_payload_are_deferred(name, tool, start):
    source, target = start(name, **AOF_OPTIONS), start(name)
    expire_at_ms = now_ms() + 1500
    # The payload comes from the target, so that no earlier command in the AOF sets a field TTL.
    run_commands(target, "HSET h renewed 1 number 1 expired 1 distant 1|HEXPIRE h 9000 FIELDS 1 distant")
    target("HPEXPIREAT", "h", expire_at_ms, "FIELDS", 3, "renewed", "number", "expired")
    source("RESTORE", "h", 0, run_commands(target, "DUMP h|DEL h")[0])
    source.pipeline(["HINCRBYFLOAT", "h", field, 0.5] for field in ("number", "expired", "distant"))
    assert source("HEXPIRE", "h", 600, "FIELDS", 2, "renewed", "number") == [1, 1], "renewed too late"
    # The AOF must not get the deletion of the field that expires.
    source("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    wait_until(lambda: now_ms() > expire_at_ms)
    replay_with_tool(tool, source, target)
    assert contents_of(target) == contents_of(source)


def test_ttls_are_restored_when_a_command_fails(start):
    target, expire_at_ms = start("redis-7.0"), now_ms() + 600_000
    replay_aof(write_aof(f"SET k 1 PXAT {expire_at_ms}|SET string 1|LPUSH string 1"), target, code=1)
    assert target("PEXPIRETIME", "k") == expire_at_ms


@pytest.mark.parametrize(
    "signal_number, exit_code, max_delay_ms",
    [(signal.SIGINT, 130, 0), (signal.SIGTERM, 143, 0), (signal.SIGKILL, -9, 600_000)],
    ids=["SIGINT", "SIGTERM", "SIGKILL"],
)
def test_ttls_are_restored_or_bounded_after_a_signal(signal_number, exit_code, max_delay_ms, start, launch):
    target, expire_at_ms = start("redis-7.0"), now_ms() + 600_000
    path = write_aof([["SET", "k", 1, "PXAT", expire_at_ms], *[["INCR", "n"]] * 20_000])
    job = launch("rmt", "-s", path, "-m", target.uri, "--max-keys-per-sec", 1000)
    job.until(lambda: target("EXISTS", "k"))
    job.signal(signal_number).end(exit_code)
    assert 0 <= target("PEXPIRETIME", "k") - expire_at_ms <= max_delay_ms


@pytest.mark.parametrize("name", ["redis-7.4", "valkey-9.1"])
def test_newer_commands_are_rewritten_for_the_target(name, start):
    source, target = start("redis-8.8", **AOF_OPTIONS), start(name)
    run_commands(source, f"HSETEX h PXAT {FUTURE} FIELDS 2 a 1 b 2|HSETEX h FIELDS 1 px 3 EX 200")
    run_commands(source, "HINCRBYFLOAT h a 0.5|HINCRBYFLOAT h plain 0.5|MSETEX 2 m 1 n 2 EX 200")
    run_commands(source, "HSET h c 1|HEXPIRE h 9000 FIELDS 1 c NX")
    replay_aof(get_aof_path(source), target)
    assert contents_of(target) == contents_of(source)


def test_an_array_is_skipped_and_counted_with_allow_loss(start):
    target, path = start("redis-7.4"), write_aof("SET before 1|ARSET array 0 a|ARSET array 1 b|SET after 1")
    assert replay_aof(path, target, "--allow-loss")["losses"] == {"arrays": 1}
    assert sorted(target("KEYS", "*")) == [b"after", b"before"]


@pytest.mark.heavy
def test_a_command_with_more_arguments_than_the_target_accepts_is_split(start):
    target = start("redis-6.2")
    replay_aof(write_aof([["RPUSH", "list", b"first", *[b"x"] * 1_100_000, b"last"]]), target)
    assert run_commands(target, "LLEN list|LINDEX list 0|LINDEX list -1") == [1_100_002, b"first", b"last"]


@pytest.mark.parametrize("source_name, target_name", [("redis-6.2", "redis-8.8"), ("redis-8.8", "redis-6.2")])
def test_xclaim_of_a_deleted_last_entry_gives_equal_pending_lists(source_name, target_name, start):
    source, target = start(source_name, **AOF_OPTIONS), start(target_name)
    run_commands(source, "XADD s 1-1 f v|XADD s 2-1 f v|XGROUP CREATE s g 0")
    run_commands(source, "XREADGROUP GROUP g first STREAMS s >|XDEL s 2-1|XCLAIM s g second 0 2-1")
    replay_aof(get_aof_path(source), target)
    assert target("XPENDING", "s", "g") == source("XPENDING", "s", "g")


@pytest.mark.parametrize(
    "script, options",
    [
        ("RENAME tmp user:2", ["-k", "user:.*"]),
        ("RENAME tmp user:2", ["-t", "string"]),
        ("SWAPDB 0 1", ["-d", 0]),
        ("SELECT 1|SET other 1|FLUSHDB", ["--map-db", "*=0"]),
    ],
    ids=str,
)
def test_a_command_that_needs_a_live_source_stops_before_the_first_write(script, options, start):
    target = start("redis-7.0")
    report = replay_aof(write_aof(f"SET user:1 1|SET tmp 1|{script}"), target, *options, code=1)
    assert parse_commands(script)[-1][0] in report["failures"][0]["message"].upper()
    assert contents_of(target) == {}


def test_a_cross_slot_command_stops_before_the_first_write(start):
    target = Cluster(start)
    replay_aof(write_aof("SET a 1|RENAME a b"), target, code=1)
    assert target.contents() == {}


def test_a_flush_is_refused_only_for_other_keys_that_the_job_covers(start):
    target, path = start("redis-7.0"), write_aof("SET user:1 1|FLUSHALL|SET user:2 1")
    run_commands(target, "SET outside 1|SET user:preexisting 1")
    before = contents_of(target)
    report = replay_aof(path, target, "-k", "user:.*", "-r", code=1)
    assert "FLUSHALL" in report["failures"][0]["message"].upper() and contents_of(target) == before
    target("DEL", "user:preexisting")
    replay_aof(path, target, "-k", "user:.*")
    assert sorted(target("KEYS", "*")) == [b"outside", b"user:2"]
