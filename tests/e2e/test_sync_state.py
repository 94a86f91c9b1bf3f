"""The state of an rst job survives restarts and every command that the job forwards."""

import signal

import pytest

from support.cluster import Cluster
from support.contents import Key, contents_of
from support.datasets import FUTURE
from support.replication import (
    NO_PINGS,
    REPORT_OPTIONS,
    get_failure_kinds,
    get_internal_keys,
    get_user_contents,
    read_report,
    run_commands,
    start_replica,
    wait_for_ack,
    wait_for_ack_or_exit,
    wait_for_replica,
    wait_until_received,
)


@pytest.fixture
def source(start):
    return start("redis-7.0")


@pytest.fixture
def target(start):
    return start("redis-7.0")


@pytest.mark.parametrize("script", ["FLUSHDB", "SWAPDB 0 1"])
def test_the_preexisting_keys_survive_a_command_on_database_0(script, source, target, rst):
    run_commands(target, "SELECT 5|SET k preexisting")
    job = rst(source, target).streams(source, target)
    run_commands(source, script)
    job.sees(source, target).signal(signal.SIGTERM).end(143)
    run_commands(source, "SELECT 5|SET k new")
    job = rst(source, target)
    wait_for_ack_or_exit(job, source)
    assert get_user_contents(target)[5, b"k"] == Key("string", b"preexisting")
    assert 'pre-existing key "k"' in job.end(1)


def test_an_interrupted_load_keeps_preexisting_keys_that_equal_the_snapshot(source, target, rst):
    source("DEBUG", "POPULATE", 5000)
    for server in (source, target):
        server("SET", "equal", 1)
    job = rst(source, target, "--skip-existing", "--max-keys-per-sec", 1000)
    job.until(lambda: target("DBSIZE") > 100)
    job.kill()
    assert target("DBSIZE") < 5000, "the load ended before the kill"
    job = wait_for_ack(rst(source, target, "--skip-existing"), source)
    source("INCR", "equal")
    job.finish()
    assert target("GET", "equal") == b"1" and target("DBSIZE") == 5001


def start_and_kill_skip_existing_job(source, target, rst):
    run_commands(source, "SET both new")
    run_commands(target, "SET both old|SET target-only old")
    wait_for_ack(rst(source, target, "--skip-existing"), source).kill()


def test_mirror_takes_effect_after_skip_existing(source, target, rst):
    start_and_kill_skip_existing_job(source, target, rst)
    rst(source, target, "--mirror", "--verify").streams(source, target).finish()
    assert contents_of(target) == contents_of(source)


def test_replace_takes_effect_after_skip_existing(source, target, rst):
    start_and_kill_skip_existing_job(source, target, rst)
    wait_for_ack(rst(source, target, "-r", "--verify"), source).finish()
    assert target("MGET", "both", "target-only") == [b"new", b"old"]


def test_a_job_begun_with_skip_existing_is_not_resumed_without_a_mode(source, target, rst):
    start_and_kill_skip_existing_job(source, target, rst)
    job = rst(source, target)
    assert not wait_for_ack_or_exit(job, source)
    assert "--skip-existing" in job.end(1) and target("GET", "both") == b"old"


@pytest.mark.parametrize("mode", ["-r", "--mirror"])
def test_a_finished_job_is_refused_without_its_spool_directory(mode, source, target, launch, tmp_path):
    def launch_rst(directory_name, *options):
        (tmp_path / directory_name).mkdir()
        return launch("rst", "-s", source.uri, "-m", target.uri, "--spool-dir", directory_name, *options)

    source("SET", "k", "source")
    wait_for_ack(launch_rst("first", mode), source).finish()
    target("SET", "k", "application")
    job = launch_rst("second", mode)
    wait_for_ack_or_exit(job, source)
    assert target("GET", "k") == b"application"
    assert "--start-over" in job.end(1)
    (marker,) = get_internal_keys(target)
    assert marker.endswith(b":finished") and target("TTL", marker) == pytest.approx(30 * 86_400, abs=600)

    wait_for_ack(launch_rst("third", mode, "--start-over"), source).finish()
    assert target("GET", "k") == b"source"


def test_a_slot_offset_outside_the_history_of_the_source_needs_a_snapshot(start, rst):
    master, target = start("redis-7.0", **NO_PINGS), Cluster(start)
    replica = start_replica(start, master, **NO_PINGS)
    options = ["--job", "failover", *REPORT_OPTIONS]
    job = rst(master, target, *options).streams(master, target)
    job.until(lambda: master("WAIT", 2, 20) == 2)
    wait_for_replica(master, replica)
    replica("REPLICAOF", "NO", "ONE")
    # The slot of {a} commits on the last master, while the first one holds the checkpoint back.
    target.masters[0]("CLIENT", "PAUSE", 120_000, "WRITE")
    master("SET", "{a}lost", "x" * 100)
    job.until(lambda: target.masters[2]("EXISTS", "{a}lost"))
    job.kill()
    target.masters[0]("CLIENT", "KILL", "TYPE", "normal")
    target.masters[0]("CLIENT", "UNPAUSE")

    replica.pipeline([["SET", "{a}new", 1], ["SET", "filler", "x" * 1000]])
    job = rst(replica, target, *options)
    assert not wait_for_ack_or_exit(job, replica), sorted(get_user_contents(target))
    job.end(1)
    assert get_failure_kinds() == ["no_resume"]


def test_losses_are_reported_and_tolerated_after_a_resume(start, target, rst):
    source = start("redis-8.8")
    run_commands(source, "ARSET array 0 a|HSET h f 1")
    options = ["--allow-loss", "--verify", *REPORT_OPTIONS]
    job = wait_for_ack(rst(source, target, *options), source)
    source("HPEXPIREAT", "h", FUTURE, "FIELDS", 1, "f")
    wait_for_ack(job, source).kill()
    wait_for_ack(rst(source, target, *options), source).finish()
    assert read_report()["losses"] == {"arrays": 1, "field_ttls": 1}


def test_received_commands_survive_a_restart_beyond_the_backlog(start, target, rst):
    source = start("redis-7.0", repl_backlog_size=16384)
    job = wait_for_ack(rst(source, target), source)
    target("CLIENT", "PAUSE", 120_000, "WRITE")
    source.pipeline(["RPUSH", "list", f"{index:0200}"] for index in range(3000))
    wait_until_received(source)
    job.signal(signal.SIGTERM).end(143)
    target("CLIENT", "KILL", "TYPE", "normal")
    target("CLIENT", "UNPAUSE")
    wait_for_ack(rst(source, target), source).finish()
    assert contents_of(target) == contents_of(source) and source.info("sync_full") == "1"


def test_a_key_that_caused_wrongtype_is_preexisting_after_a_restart(source, target, rst):
    job = wait_for_ack(rst(source, target), source)
    target("SET", "clash", "application")
    source("SADD", "clash", 1)
    assert "WRONGTYPE" in job.end(1)
    job = rst(source, target)
    wait_for_ack_or_exit(job, source)
    assert get_user_contents(target) == {(0, b"clash"): Key("string", b"application")}
    assert 'pre-existing key "clash"' in job.end(1)
    wait_for_ack(rst(source, target, "-r"), source).finish()
    assert contents_of(target) == contents_of(source)
