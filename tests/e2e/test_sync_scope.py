"""rst modifies only the keys that it covers, and a pre-existing key only when an option allows it."""

import signal
import time

import pytest

from support.cluster import Cluster
from support.contents import Key, contents_of, libraries_of
from support.datasets import FUTURE
from support.replication import (
    REPORT_OPTIONS,
    get_contents,
    get_failure_kinds,
    get_internal_keys,
    get_user_contents,
    make_library,
    read_report,
    run_commands,
    start_replica,
    wait_for_ack,
    wait_for_ack_or_exit,
)
from support.servers import wait_until
from support.tools import run


@pytest.fixture
def source(start):
    return start("redis-7.4")


@pytest.fixture
def target(start):
    return start("redis-7.4")


@pytest.mark.parametrize("mode", ["--mirror", "-r"])
@pytest.mark.parametrize("filters", ["-t module", "-t ttlhash", "-i"])
def test_a_sweep_or_flush_deletes_only_keys_that_pass_all_filters(filters, mode, source, target, rst):
    run_commands(target, f"SET string 1 PXAT {FUTURE}|HSET hash f 1|PEXPIREAT hash {FUTURE}")
    run_commands(target, f"HSET ttlhash f 1|HPEXPIREAT ttlhash {FUTURE} FIELDS 1 f")
    expected = contents_of(target)
    if filters != "-t module":
        del expected[0, b"ttlhash"]
    job = wait_for_ack(rst(source, target, mode, *filters.split()), source)
    if mode == "-r":
        source("FLUSHALL")
    job.finish()
    assert contents_of(target) == expected


def test_preexisting_keys_are_protected_in_every_database_without_info(source, target, rst):
    target("ACL", "SETUSER", "copy", "on", ">secret", "~*", "+@all", "-info")
    run_commands(target, "SELECT 1|SET k preexisting")
    job = rst(source, f"redis://copy:secret@{target.address}", "--verify")
    wait_for_ack_or_exit(job, source)
    run_commands(source, "SELECT 1|SET k new")
    wait_for_ack_or_exit(job, source)
    assert get_user_contents(target) == {(1, b"k"): Key("string", b"preexisting")}
    job.end(1)


@pytest.mark.parametrize("topology", ["server", "cluster"])
def test_replace_overwrites_a_preexisting_key_whole(topology, source, start, rst):
    target = Cluster(start) if topology == "cluster" else start("redis-7.4")
    run_commands(target, f"SET counter 100 PXAT {FUTURE}|RPUSH list old|SET set old|SET unrelated old")
    job = wait_for_ack(rst(source, target, "-r", *REPORT_OPTIONS), source)
    run_commands(source, "INCR counter|RPUSH list new|SADD set new|INCR counter")
    job.finish()
    assert get_contents(target) == {**contents_of(source), (0, b"unrelated"): Key("string", b"old")}
    assert (read_report()["keys_replaced"], read_report()["keys_deleted"]) == (3, 0)
    assert b"3 replaced" in job.output and b"0 deleted" in job.output


@pytest.mark.parametrize("options", [[], ["--skip-existing"], ["-r"]], ids=str)
def test_deleting_or_reading_a_name_that_only_the_target_has_leaves_it_alone(options, source, target, rst):
    run_commands(target, "SADD preexisting old")
    preexisting = contents_of(target)
    job = wait_for_ack(rst(source, target, *options), source)
    run_commands(source, "SADD a 1|SUNIONSTORE union a preexisting|DEL a preexisting")
    job.finish()
    assert contents_of(target) == {**contents_of(source), **preexisting}


@pytest.mark.parametrize("options", [[], ["-r"]], ids=str)
def test_a_filtered_source_key_does_not_affect_a_target_key_of_its_name(options, source, target, rst):
    run_commands(source, f"RPUSH x 1|PEXPIREAT x {FUTURE}|SET copied 1 PXAT {FUTURE}")
    target("SET", "x", "preexisting")
    job = wait_for_ack(rst(source, target, "-t", "string", *options), source)
    if options:
        source("RPUSH", "x", 2)
    job.finish()
    assert contents_of(target) == {
        (0, b"x"): Key("string", b"preexisting"),
        (0, b"copied"): Key("string", b"1", FUTURE),
    }


@pytest.mark.parametrize("options", [["-k", "user:.*"], ["--skip-existing"], ["-r"]], ids=str)
def test_function_flush_removes_only_the_libraries_of_the_job(options, source, target, rst):
    target("FUNCTION", "LOAD", make_library("preexisting", 1))
    source("FUNCTION", "LOAD", make_library("snapshot", 1))
    job = wait_for_ack(rst(source, target, *options), source)
    source("FUNCTION", "LOAD", make_library("stream", 1))
    wait_for_ack(job, source).kill()
    assert len(libraries_of(target)) == 3
    source("FUNCTION", "FLUSH")
    wait_for_ack(rst(source, target, *options), source).finish()
    assert libraries_of(target) == [make_library("preexisting", 1)]


@pytest.mark.parametrize(
    "options, expected_version",
    [(["-k", "user:.*"], "old"), (["--skip-existing"], "old"), (["-r"], "new"), (["--functions"], "new")],
    ids=str,
)
def test_function_load_of_a_preexisting_name_follows_the_snapshot_rule(
    options, expected_version, source, target, rst
):
    target("FUNCTION", "LOAD", make_library("shared", "old"))
    job = wait_for_ack(rst(source, target, *options), source)
    source("FUNCTION", "LOAD", "REPLACE", make_library("shared", "new"))
    if expected_version == "old":
        source("FUNCTION", "DELETE", "shared")
    job.finish()
    assert libraries_of(target) == [make_library("shared", expected_version)]


def test_function_load_of_a_preexisting_name_stops_the_job_by_default(source, target, rst):
    target("FUNCTION", "LOAD", make_library("shared", "old"))
    job = wait_for_ack(rst(source, target, *REPORT_OPTIONS), source)
    source("FUNCTION", "LOAD", "REPLACE", make_library("shared", "new"))
    job.finish(1)
    assert get_failure_kinds() == ["exists"] and libraries_of(target) == [make_library("shared", "old")]


@pytest.mark.parametrize("phase", ["snapshot", "stream"])
@pytest.mark.parametrize(
    "options, script",
    [
        (["--map-db", "*=0"], "SELECT 1|SET k second|DEL k"),
        (["--rename-prefix", "old:="], "SET old:k second|DEL old:k"),
    ],
    ids=["map-db", "rename-prefix"],
)
def test_two_source_keys_with_one_target_name_stop_the_job(options, script, phase, source, target, rst):
    source("SET", "k", "first")
    if phase == "snapshot":
        run_commands(source, script.rpartition("|")[0])
    job = rst(source, target, *options, *REPORT_OPTIONS)
    if phase == "stream":
        wait_for_ack(job, source)
        run_commands(source, script)
        wait_for_ack_or_exit(job, source)
        assert target("GET", "k") == b"first"
    job.end(1)
    assert get_failure_kinds() == ["duplicate"]


def test_a_flush_that_covers_the_keys_of_another_job_stops(source, target, start, rst):
    other_source = start("redis-7.4")
    job = rst(source, target).streams(source, target, key="first")
    other_job = rst(other_source, target).streams(other_source, target, key="second")
    source("FLUSHALL")
    wait_for_ack_or_exit(job, source)
    assert target("EXISTS", "second")
    assert "--max-delete" in job.end(1)
    other_job.sees(other_source, target, key="second").finish()
    assert other_source.info("sync_full") == "1"


def test_a_key_that_another_job_has_overwritten_fails_the_finish(source, target, start, rst):
    other_source = start("redis-7.4")
    job = rst(source, target).streams(source, target, key="first")
    other_job = rst(other_source, target).streams(other_source, target, key="second")
    source("SET", "second", "overwritten")
    job.finish()
    assert "another job" in other_job.signal(signal.SIGINT).end(1) and b"second" in other_job.output


def test_a_new_snapshot_without_keys_does_not_empty_the_target(source, target, start, rst):
    source("SET", "only-copy", 1)
    wait_for_ack(rst(source, target, "--mirror", "--job", "mirror"), source).kill()
    restarted_source = start("redis-7.4")
    assert "--max-delete 1" in rst(restarted_source, target, "--mirror", "--job", "mirror").end(1)
    assert target("GET", "only-copy") == b"1"


def test_a_finish_without_the_source_expires_no_key(source, target, rst):
    source("SET", "synced", 1, "EX", 1000)
    wait_for_ack(rst(source, target), source).kill()
    source.stop()
    target("SET", "local", 1, "EX", 40)
    expire_at_ms = target("PEXPIRETIME", "local")
    rst(source, target, "--finish", "--allow-loss", "--set", "retries=1").end(0)
    assert target("PEXPIRETIME", "local") == expire_at_ms and target("TTL", "synced") <= 1000


def test_a_flush_leaves_a_job_with_disjoint_filters_alone(source, target, start, rst):
    other_source = start("redis-7.4")
    job = rst(source, target, "--rename-prefix", "=a:").streams(source, target, name="a:beacon")
    other_job = rst(other_source, target, "--rename-prefix", "=b:")
    other_job.streams(other_source, target, name="b:beacon")
    source("FLUSHALL")
    job.finish()
    assert target("EXISTS", "rdbkit:sync:jobs")
    other_job.sees(other_source, target, name="b:beacon").finish()
    assert target("KEYS", "*") == [b"b:beacon"]


@pytest.mark.parametrize("mode", ["--mirror", "-r"])
def test_deleting_most_covered_keys_needs_max_delete(mode, source, target, rst):
    target("DEBUG", "POPULATE", 1001)
    job = rst(source, target, mode)
    if mode == "-r":
        wait_for_ack(job, source)
        source("FLUSHALL")
    wait_for_ack_or_exit(job, source)
    assert len(target("KEYS", "key:*")) == 1001
    assert "--max-delete" in job.end(1)
    assert "--max-delete" in rst(source, target, mode, "--max-delete", 1000).end(1)
    assert len(target("KEYS", "key:*")) == 1001

    limit = "all" if mode == "--mirror" else 1001
    job = wait_for_ack(rst(source, target, mode, "--max-delete", limit, *REPORT_OPTIONS), source)
    job.finish()
    assert contents_of(target) == {}
    assert read_report()["keys_deleted"] == 1001 and b" deleted" in job.output


@pytest.mark.parametrize("source_count, target_count", [(0, 1000), (1100, 2200)])
def test_deletions_within_the_default_limit_are_counted(source_count, target_count, source, target, rst):
    source("DEBUG", "POPULATE", source_count)
    target("DEBUG", "POPULATE", target_count)
    wait_for_ack(rst(source, target, "--mirror", *REPORT_OPTIONS), source).finish()
    assert len(target("KEYS", "key:*")) == source_count
    report = read_report()
    assert (report["keys_replaced"], report["keys_deleted"]) == (source_count, target_count - source_count)


def test_opposite_jobs_stop_before_they_repeat_a_write(source, target, rst):
    jobs = [wait_for_ack(rst(source, target), source), rst(target, source)]
    wait_for_ack_or_exit(jobs[1], target)
    source("INCR", "n")
    wait_until(lambda: source("GET", "n") != b"1" or any(job.process.poll() is not None for job in jobs))
    assert source("GET", "n") == b"1" and target("GET", "n") in (None, b"1")
    assert 1 in [job.process.poll() for job in jobs]


def test_a_job_from_a_replica_to_its_master_stops_before_it_repeats_a_write(target, start, rst):
    replica = start_replica(start, target)
    job = rst(replica, target, "-r")
    wait_until(lambda: job.process.poll() is not None or "state=online" in replica.info("slave0"))
    target("INCR", "n")
    wait_until(lambda: job.process.poll() is not None or target("GET", "n") != b"1")
    assert target("GET", "n") == b"1"
    job.end(1)


def test_opposite_jobs_with_disjoint_filters_become_idle(source, target, rst):
    forward = rst(source, target, "-k", "a:.*").streams(source, target, key="a:beacon")
    backward = rst(target, source, "-k", "b:.*").streams(target, source, key="b:beacon")
    source("INCR", "a:n")
    target("INCR", "b:n")
    forward.sees(source, target, key="a:beacon")
    backward.sees(target, source, key="b:beacon")
    offset = int(source.info("master_repl_offset"))
    time.sleep(1)
    assert int(source.info("master_repl_offset")) - offset < 10_000
    forward.finish()
    backward.finish()
    assert source("MGET", "a:n", "b:n") == [b"1", b"1"] and contents_of(target) == contents_of(source)


def test_user_keys_with_the_rdbkit_prefix_are_synced_and_compared(source, target, rst):
    run_commands(source, "SET rdbkit:a 1|SET rdbkit:sync:notes 1")
    job = wait_for_ack(rst(source, target, "--verify"), source)
    run_commands(source, "INCR rdbkit:a|MSET rdbkit:staging:b 1 k 1")
    job.finish()
    assert contents_of(target) == contents_of(source) and get_internal_keys(target) == []
    target("INCR", "rdbkit:a")
    assert b"rdbkit:a" in run("rvt", source.uri, target.uri, code=1).stdout


@pytest.mark.parametrize(
    "options, expected_name",
    [(["--rename-prefix", "=old:"], (0, b"old:k")), (["-d", 0, "--map-db", "0=3"], (3, b"k"))],
    ids=["rename-prefix", "map-db"],
)
def test_verification_ignores_keys_outside_the_job(options, expected_name, source, target, rst):
    source("SET", "k", 1)
    target("SET", "outside", 1)
    wait_for_ack(rst(source, target, "--mirror", "--verify", *options), source).finish()
    assert set(contents_of(target)) == {expected_name, (0, b"outside")}


def test_an_unknown_command_without_keys_is_not_forwarded(start, rst):
    source, target = (start("redis-7.4", conf="rename-command FLUSHALL WIPE") for _ in range(2))
    run_commands(target, "SELECT 5|SET outside 1")
    job = rst(source, target, "-d", 0).streams(source, target)
    source("WIPE")
    wait_for_ack_or_exit(job, source)
    assert (5, b"outside") in get_user_contents(target)
    assert "WIPE" in job.end(1).upper()


def test_swapdb_moves_only_covered_keys(source, target, rst):
    run_commands(source, "SET user:0 0|SELECT 1|SET user:1 1")
    run_commands(target, "SET outside 0")
    job = wait_for_ack(rst(source, target, "-k", "user:.*"), source)
    run_commands(source, "SWAPDB 0 1|INCR user:1")
    job.finish()
    assert contents_of(target) == {**contents_of(source), (0, b"outside"): Key("string", b"0")}
    assert source.info("sync_full") == "1"


def test_swapdb_with_an_excluded_database_needs_a_snapshot(source, target, rst):
    run_commands(source, "SET zero 0|SELECT 1|SET one 1")
    job = wait_for_ack(rst(source, target, "-d", 0, *REPORT_OPTIONS), source)
    source("SWAPDB", 0, 1)
    job.end(1)
    assert get_failure_kinds() == ["no_resume"]
    rst(source, target, "-d", 0, "--mirror").streams(source, target).finish()
    assert contents_of(target) == contents_of(source, dbs=[0])


def test_publish_is_filtered_by_its_channel(source, target, rst):
    job = wait_for_ack(rst(source, target, "-k", "user:.*", "--exclude", "user:secret"), source)
    run_commands(source, "PUBLISH user:1 a|PUBLISH user:secret b|PUBLISH other c")
    job.finish()
    assert target.calls("publish") == 1


@pytest.mark.parametrize("name", ["redis-7.4", "valkey-9.1"])
def test_a_duplicate_that_xadd_rejected_is_not_added(name, start, rst):
    source, target = start("redis-8.8"), start(name)
    job = wait_for_ack(rst(source, target, "--allow-loss"), source)
    run_commands(source, "XADD s IDMP p m * f v|XADD s IDMP p m * f v")
    job.finish()
    assert target("XRANGE", "s", "-", "+") == source("XRANGE", "s", "-", "+")


def test_xclaim_of_a_deleted_last_entry_gives_equal_pending_lists(start, rst):
    source, target = start("redis-8.8"), start("redis-6.2")
    job = wait_for_ack(rst(source, target), source)
    run_commands(source, "XADD s 1-1 f v|XADD s 2-1 f v|XGROUP CREATE s g 0")
    run_commands(source, "XREADGROUP GROUP g first STREAMS s >")
    wait_for_ack(job, source)
    run_commands(source, "XDEL s 2-1|XCLAIM s g second 0 2-1")
    job.finish()
    assert target("XPENDING", "s", "g") == source("XPENDING", "s", "g")
