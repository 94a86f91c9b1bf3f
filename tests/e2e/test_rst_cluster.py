"""rst into a cluster, and from one."""

import json
from pathlib import Path

import pytest

from support import datasets
from support.cluster import Cluster
from support.contents import contents_of, libraries_of
from support.servers import wait_until
from support.tools import run
from support.traffic import Traffic

BACKLOG = {"repl_backlog_size": "64mb"}


def push(source, first, last):
    source.pipeline(["RPUSH", f"numbers:{n % 8}", n] for n in range(first, last))


def assert_pushed(target, last):
    for tag in range(8):
        assert target("LRANGE", f"numbers:{tag}", 0, -1) == [b"%d" % n for n in range(tag, last, 8)]


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.0", "redis-8.8", "valkey-9.1"])
def test_commands_across_slots_end_with_equal_data(name, start, rst):
    source, cluster = start(name, **BACKLOG), Cluster(start, name)
    traffic = Traffic(source, 4)
    traffic.send(1000)
    job = rst(source, cluster.nodes[1], "--report", "report.json").streams(source, cluster)
    for turn in range(12):
        traffic.send(500)
        if turn == 3:
            source("FLUSHALL")
        if turn % 4 == 1:
            job.kill()
            job = rst(source, cluster.nodes[1], "--report", "report.json")
    if source.has("functions"):
        source("FUNCTION", "LOAD", datasets.LIBRARY)
    assert "not at one instant" in job.sees(source, cluster).finish()

    run("rvt", source.uri, cluster.uri, "--ttl-tolerance", "5ms", "--scan")
    assert cluster.size() == source("DBSIZE") and source.info("sync_full") == "1"
    assert all(libraries_of(master) == libraries_of(source) for master in cluster.masters)
    assert json.loads(Path("report.json").read_text())["commands"]["split"] > 0


def test_the_target_may_reshard(start, rst):
    source, cluster = start("redis-7.0", **BACKLOG), Cluster(start)
    job = rst(source, cluster).streams(source, cluster)
    # The last ones are where the masters keep their checkpoints.
    slots = [cluster("CLUSTER", "KEYSLOT", f"numbers:{tag}") for tag in range(4)] + [5460, 16383]
    for turn, slot in enumerate(slots):
        old = cluster.owner(slot)
        new = next(master for master in cluster.masters if master is not old)
        push(source, turn * 2000, turn * 2000 + 1000)
        cluster.begin_move(slot, old, new)
        push(source, turn * 2000 + 1000, turn * 2000 + 2000)
        if turn % 3 == 2:
            job.kill()
            job = rst(source, cluster)
        cluster.move(slot, new)
    job.sees(source, cluster).finish()
    assert_pushed(cluster, 12_000)
    assert cluster.size() == 9 and source.info("sync_full") == "1"


def test_a_target_that_fails_over_gets_its_lost_writes_again(start, rst):
    source, cluster = start("redis-7.0", repl_backlog_size=16384), Cluster(start, replicas=True)
    job = rst(source, cluster).streams(source, cluster)
    push(source, 0, 1000)
    job.sees(source, cluster)
    wait_until(lambda: cluster.replicas[1]("DBSIZE") == cluster.masters[1]("DBSIZE"))
    cluster.masters[1]("ACL", "SETUSER", "default", "-psync", "-sync")
    cluster.masters[1]("CLIENT", "KILL", "TYPE", "replica")
    source.pipeline([["FLUSHALL"], *(["RPUSH", f"numbers:{n % 8}", n] for n in range(1000))])
    push(source, 1000, 5000)
    job.sees(source, cluster)
    cluster.fail_over(1)
    job.finish()
    assert_pushed(cluster, 5000)
    assert source.info("sync_full") == "1"


def test_a_second_copy_takes_over_in_a_cluster(start, rst):
    source, cluster = start("redis-7.0", **BACKLOG), Cluster(start)
    first = rst(source, cluster).streams(source, cluster)
    second = rst(source, cluster)
    pushed = 0
    while first.process.poll() is None:
        push(source, pushed, pushed := pushed + 80)
    assert "taken over" in first.end(1)
    second.sees(source, cluster).finish()
    assert_pushed(cluster, pushed)


def test_a_script_that_cannot_be_routed_stops_the_job(start, rst):
    source, cluster = start("redis-6.2"), Cluster(start)
    source("DEBUG", "LUA-ALWAYS-REPLICATE-COMMANDS", 0)
    sha = source("SCRIPT", "LOAD", "return redis.call('incr', KEYS[1])")
    job = rst(source, cluster).streams(source, cluster)
    source.pipeline(["EVALSHA", sha, 1, f"n{n % 5}"] for n in range(10))
    source("EVAL", "redis.call('set', 'undeclared', 1)", 0)
    assert "command EVAL" in job.end(1)
    assert [cluster("GET", f"n{n}") for n in range(5)] == [b"2"] * 5


@pytest.mark.parametrize("into_cluster", [False, True])
def test_a_whole_cluster_is_followed_and_a_flush_stays_in_its_shard(into_cluster, start, rst):
    source = Cluster(start, replicas=True, **BACKLOG)
    target = Cluster(start) if into_cluster else start("redis-7.0")
    source.fill()
    job = rst(source, target).streams(source, target)
    for turn in range(2):
        for master in source.masters:
            Traffic(master, turn).send(1000)
        source.masters[turn]("FLUSHALL")
        job.kill()
        job = rst(source, target)
    job.streams(source, target)
    assert source.masters[2]("WAIT", 0, 1) >= 0
    wait_until(
        lambda: source.replicas[2].info("master_repl_offset") == source.masters[2].info("master_repl_offset")
    )
    source.masters[2]("CONFIG", "SET", "repl-ping-replica-period", 1000)
    source.fail_over(2)
    wait_until(lambda: source.masters[2].info("role") == "master")
    source.masters[2].reconnect()
    Traffic(source.masters[2], 9).send(1000)
    job.finish()
    run("rvt", source.uri, target.uri, "--ttl-tolerance", 0, "--scan")
    assert source.masters[2].info("sync_full") == "0" and source.masters[0].info("sync_full") == "2"


@pytest.mark.parametrize("name", ["redis-7.0", "valkey-9.1"])
def test_a_source_that_reshards_stops_the_job_or_is_mirrored(name, start, rst):
    source, target = Cluster(start, name), start(name)
    source.fill()
    job = rst(source, target).streams(source, target)
    slot = source("CLUSTER", "KEYSLOT", "key:1")
    source.move(slot, next(master for master in source.masters if master is not source.owner(slot)))
    assert f"slot {slot}" in job.end(1) and f"slot {slot}" in rst(source, target).end(1)
    rst(source, target, "--mirror").streams(source, target).finish()
    assert contents_of(target) == source.contents()
