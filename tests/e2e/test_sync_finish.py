"""rst exits 0 only when the target has every write of the current master, and no wait is unbounded."""

import os
import signal
import time

import pytest

from support.cluster import Cluster
from support.contents import Key, contents_of
from support.datasets import FUTURE
from support.replication import (
    NO_PINGS,
    REPORT_OPTIONS,
    get_failure_kinds,
    get_slot,
    read_report,
    run_commands,
    start_replica,
    wait_for_ack,
    wait_for_replica,
)
from support.servers import wait_until
from support.tools import command
from support.traffic import now_ms


def interrupt_during_writes(job, source):
    source("INCR", "n")
    job.signal(signal.SIGINT)
    wait_until(lambda: source("INCR", "n") and job.process.poll() is not None)


def test_finishing_during_writes_fails_and_can_be_resumed(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = wait_for_ack(rst(source, target), source)
    interrupt_during_writes(job, source)
    assert "still receiving writes" in job.end(1)
    wait_for_ack(rst(source, target), source).finish()
    assert contents_of(target) == contents_of(source) and source.info("sync_full") == "1"


def test_allow_loss_finishes_during_writes_and_reports_them(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = wait_for_ack(rst(source, target, "--allow-loss", *REPORT_OPTIONS), source)
    interrupt_during_writes(job, source)
    job.end(0)
    assert "unapplied_writes" in read_report()["losses"] and target("KEYS", "*") == [b"n"]


def test_writes_to_excluded_keys_do_not_prevent_finishing(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target, "--exclude", "n").streams(source, target)
    interrupt_during_writes(job, source)
    job.end(0)
    assert target("KEYS", "*") == [b"beacon"]


@pytest.mark.parametrize("name", ["redis-6.2", "valkey-9.1"])
def test_finishing_succeeds_while_the_source_pauses_writes(name, start, rst):
    source, target = start(name), start(name)
    job = wait_for_ack(rst(source, target, "--verify"), source)
    source("EVAL", "redis.call('rpush', KEYS[1], 'job')", 1, "queue")
    run_commands(source, f"SET session 1 PXAT {FUTURE}|CLIENT PAUSE 120000 WRITE")
    job.finish()
    assert contents_of(target) == contents_of(source)


def start_sentinel(start, master):
    """Returns a replica of `master`, a sentinel that can promote it, and the sentinel's URI."""
    replica = start_replica(start, master)
    sentinel = start("redis-7.0", conf=f"sentinel monitor main 127.0.0.1 {master.port} 1", sentinel=None)
    wait_until(lambda: "master-link-status', b'ok" in repr(sentinel("SENTINEL", "REPLICAS", "main")))
    return replica, sentinel, f"redis-sentinel://{sentinel.address}?master=main"


def promote_replica(sentinel, master, replica):
    """Fails over while `master` stays a reachable master, as after a network partition."""
    master("ACL", "SETUSER", "default", "-replicaof", "-slaveof", "-client|kill")
    wait_for_replica(master, replica)
    sentinel("SENTINEL", "FAILOVER", "main")
    wait_until(lambda: sentinel("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1] == b"%d" % replica.port)
    replica.reconnect()


@pytest.mark.parametrize("options", [[], ["--mirror"]], ids=str)
def test_rst_follows_the_master_that_the_sentinels_name(options, start, rst):
    master, target = start("redis-7.0"), start("redis-7.0")
    replica, sentinel, uri = start_sentinel(start, master)
    job = rst(uri, target, *options, *REPORT_OPTIONS).streams(master, target)
    promote_replica(sentinel, master, replica)
    replica("SET", "after-failover", 1)
    exit_code = job.signal(signal.SIGINT).process.wait(60)
    # Sentinel's own messages can advance the old master past the offset at which the histories diverge.
    if exit_code == 1 and not options:
        assert get_failure_kinds() == ["no_resume"]
    else:
        assert exit_code == 0, job.said
        assert contents_of(target) == contents_of(replica)


def test_ret_follows_the_master_that_the_sentinels_name(start, launch):
    master = start("redis-7.0")
    replica, sentinel, uri = start_sentinel(start, master)
    job = launch("ret", "-s", uri, "-n", "jsonl", *REPORT_OPTIONS)
    job.until(lambda: b"snapshot_end" in job.output)
    promote_replica(sentinel, master, replica)
    replica("SET", "after-failover", 1)
    wait_until(lambda: b"after-failover" in job.output or job.process.poll() is not None)
    assert b"after-failover" in job.output or get_failure_kinds() == ["no_resume"]


@pytest.mark.parametrize("tool", ["rst", "ret"])
def test_an_isolated_cluster_master_is_replaced_by_the_majority_choice(tool, start, launch, rst):
    source = Cluster(start, replicas=True, cluster_require_full_coverage="no", **NO_PINGS)
    old_master, new_master = source.masters[2], source.replicas[2]
    assert get_slot("{a}") in range(10923, 16384)
    if tool == "rst":
        target = start("redis-7.0")
        job = rst(source, target).streams(source, target, key="{a}beacon")
    else:
        job = launch("ret", "-s", source.uri, "-n", "jsonl")
        job.until(lambda: b"snapshot_end" in job.output)
        old_master("SET", "{a}beacon", 1)
        job.until(lambda: b"{a}beacon" in job.output)
    wait_for_replica(old_master, new_master)
    # A node ignores the gossip of nodes that it has forgotten, so it never learns of its replacement.
    for node in source.nodes:
        if node is not old_master:
            old_master("CLUSTER", "FORGET", source.ids[node])
    new_master("CLUSTER", "FAILOVER", "TAKEOVER")
    source.masters[2] = new_master
    wait_until(lambda: source.owner(16383) is new_master)
    new_master("SET", "{a}after-failover", 1)
    if tool == "rst":
        job.finish()
        assert contents_of(target) == source.contents()
    else:
        assert job.until(lambda: b"{a}after-failover" in job.output)
    assert old_master.info("role") == "master"


@pytest.mark.parametrize("tool", ["rst", "ret"])
def test_failover_never_chooses_an_rdbkit_connection(tool, start, launch, rst):
    master = start("redis-7.0")
    if tool == "rst":
        job = rst(master, start("redis-7.0"))
    else:
        job = launch("ret", "-s", master.uri, "-n", "example")
    wait_for_ack(job, master)
    replica = start_replica(start, master)
    replica.signal(signal.SIGSTOP)
    master("SET", "k", 1)
    wait_for_ack(job, master)
    master("FAILOVER")
    # The job sends an acknowledgement each second, and is the only candidate meanwhile.
    time.sleep(1.5)
    assert master.info("master_failover_state") == "waiting-for-sync"
    replica.signal(signal.SIGCONT)
    wait_until(lambda: replica.info("role") == "master")
    assert replica("GET", "k") == b"1"


def test_finishing_ends_after_a_failover_to_a_replica_that_is_behind(start, relay, rst):
    master, target = start("redis-7.0", repl_ping_replica_period=1), start("redis-7.0")
    replica, proxy = start_replica(start, master, repl_ping_replica_period=1), relay(master)
    job = rst(proxy, target, "--set", "timeout=5000").streams(master, target)
    proxy.replication_enabled.clear()
    wait_for_replica(master, replica)
    replica("REPLICAOF", "NO", "ONE")
    master("SET", "lost", "x" * 100_000)
    job.signal(signal.SIGINT).until(lambda: "finishing" in job.said)
    # Lets the job read the old master's offset.
    time.sleep(0.5)
    proxy.server = replica
    proxy.cut()
    proxy.replication_enabled.set()
    exit_code = job.process.wait(30)
    assert exit_code == 1 or (exit_code == 0 and contents_of(target) == contents_of(replica)), job.said


def test_expiring_keys_do_not_prevent_an_automatic_finish(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    start_ms = now_ms()
    source.pipeline(["SET", index, 1, "PXAT", start_ms + index * 500] for index in range(1, 201))
    rst(source, target, "--finish").end(0, seconds=45)
    assert target("PEXPIRETIME", 200) == start_ms + 100_000 and not target("EXISTS", 1)


@pytest.mark.parametrize("cause", ["source is gone", "stopped at a flush"])
def test_allow_loss_finishes_from_the_target_alone(cause, start, rst):
    source, target = start("redis-7.4"), start("redis-7.4")
    run_commands(source, f"SET k 1 PXAT {FUTURE}|HSET h f 1|HPEXPIREAT h {FUTURE} FIELDS 1 f")
    target("SET", "preexisting", 1, "PXAT", FUTURE)
    options = ["--stop-on-flush", "--set", "retries=2"]
    job = wait_for_ack(rst(source, target, *options), source)
    source("SET", "streamed", 1, "PXAT", FUTURE)
    wait_for_ack(job, source)
    expected = {**contents_of(source), (0, b"preexisting"): Key("string", b"1", FUTURE)}
    if cause == "source is gone":
        job.kill()
        source.crash()
    else:
        source("FLUSHALL")
        job.end(1)
    rst(source, target, *options, "--finish", "--allow-loss").end(0)
    assert contents_of(target) == expected


def test_verification_runs_after_the_reader_of_the_log_has_exited(start, start_process):
    source, target = start("redis-7.0"), start("redis-7.0")
    source("SET", "k", 1)
    read_end, write_end = os.pipe()
    argv = command("rst", "-s", source.uri, "-m", target.uri, "--spool-dir", ".", "--verify", *REPORT_OPTIONS)
    process = start_process(argv, stdout=write_end, stderr=write_end)
    os.close(write_end)
    wait_until(lambda: target("EXISTS", "k"))
    source("SET", "streamed", 1)
    wait_until(lambda: target("EXISTS", "streamed"))
    os.close(read_end)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert read_report()["comparison"]["keys_in_b"] == 2 and contents_of(target) == contents_of(source)


@pytest.mark.parametrize("options", [(), REPORT_OPTIONS], ids=["no report", "report"])
def test_finish_and_verify_succeed_with_stdout_and_stderr_closed(options, start, start_process):
    source, target = start("redis-7.0"), start("redis-7.0")
    source("SET", "k", 1, "PXAT", FUTURE)
    argv = command("rst", "-s", source.uri, "-m", target.uri, "--spool-dir", ".", "--finish", "--verify")
    process = start_process(["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *argv, *options])
    assert process.wait(60) == 0 and contents_of(target) == contents_of(source)
    if options:
        # The report must not get a closed stream's file descriptor, and with it that stream's text.
        assert read_report()["comparison"]["differences"] == 0
