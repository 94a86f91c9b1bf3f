"""rst applies each write once, whatever happens to it, to its links and to its servers."""

import signal
import time

import pytest

from support.cluster import Cluster
from support.contents import contents_of
from support.servers import wait_until

BACKLOG = {"repl_backlog_size": "64mb"}


def count(source, first, last):
    source.pipeline(
        command for n in range(first, last) for command in (["INCR", "n"], ["RPUSH", "numbers", n])
    )


def assert_counted(target, last):
    assert target("GET", "n") == b"%d" % last and target("LRANGE", "numbers", 0, -1) == [
        b"%d" % n for n in range(last)
    ]


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.0", "redis-8.8", "valkey-9.1"])
def test_it_resumes_after_any_stop_without_a_snapshot(name, start, rst):
    source, target = start(name, **BACKLOG), start(name)
    for server in (source, target):
        server("SELECT", 4)
    job = rst(source, target).streams(source, target)
    for turn, number in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]):
        count(source, turn * 20_000, turn * 20_000 + 10_000)
        job.signal(number).end(143 if number == signal.SIGTERM else -9)
        count(source, turn * 20_000 + 10_000, turn * 20_000 + 20_000)
        before = target("GET", "n")
        job = rst(source, target)
        job.until(lambda: target("GET", "n") != before)
    job.finish()
    assert_counted(target, 60_000)
    assert source.info("sync_full") == "1" and len(contents_of(target)) == 3


def test_lost_links_on_both_sides_repeat_nothing(start, rst, relay):
    source, target = start("redis-7.0", **BACKLOG), start("redis-7.0")
    links = relay(source), relay(target, cut_every=300_000)
    job = rst(*links).streams(source, target)
    for turn in range(10):
        count(source, turn * 3000, turn * 3000 + 3000)
        links[0].cut()
    job.sees(source, target).finish()
    assert_counted(target, 30_000)
    assert source.info("sync_full") == "1" and links[1].cuts > 3


def test_a_silent_link_counts_as_lost(start, rst, relay):
    source, target = start("redis-7.0"), start("redis-7.0")
    link = relay(source)
    job = rst(link, target, "--set", "timeout=400", "retries=2").streams(source, target)
    link.flowing.clear()
    assert "silent" in job.end(1)


def test_a_second_copy_takes_over(start, rst):
    source, target = start("redis-7.0", **BACKLOG), start("redis-7.0")
    first = rst(source, target).streams(source, target)
    count(source, 0, 20_000)
    first.signal(signal.SIGSTOP)
    second = rst(source, target).sees(source, target)
    first.signal(signal.SIGCONT)
    count(source, 20_000, 40_000)
    assert "taken over" in first.end(1)
    second.finish()
    assert_counted(target, 40_000)


def test_other_filters_are_refused_and_disturb_nobody(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target, "-k", "beacon").streams(source, target)
    assert "other filters" in rst(source, target, "-k", "other").end(1)
    rst(source, target, "-k", "other", "--job", "second").streams(source, target, key="other").finish()
    job.sees(source, target).finish()


def test_a_load_that_was_killed_is_repeated_around_the_own_keys_of_the_target(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    source("DEBUG", "POPULATE", 5000)
    job = rst(source, target, "--max-keys-per-sec", 2000)
    job.until(lambda: target("DBSIZE") > 200)
    job.kill()
    changed, deleted = target("KEYS", "key:*")[:2]
    source.pipeline([["SET", changed, "newer"], ["DEL", deleted], ["SET", "both", 1]])
    target("MSET", "both", "own", "own", 1)

    assert '"both"' in rst(source, target).end(1) and target("GET", "both") == b"own"
    source("DEL", "both")
    rst(source, target).streams(source, target).finish()
    assert target("DEL", "both", "own") == 2 and contents_of(target) == contents_of(source)


def test_a_forced_snapshot_stops_the_job_or_is_mirrored(start, rst):
    source, target = start("redis-7.0", repl_backlog_size=16384), start("redis-7.0")
    source("MSET", "k:deleted", 1, "k:changed", 1)
    target("SET", "own", 1)
    options = ["-k", "k:.*", "beacon"]
    rst(source, target, *options).streams(source, target).kill()
    source.pipeline([["DEL", "k:deleted"], ["SET", "k:changed", 2], *[["SET", "filler", "x" * 20_000]] * 20])

    said = rst(source, target, *options).end(1)
    assert "backlog" in said and "--mirror" in said and source.info("sync_full") == "1"
    rst(source, target, *options, "--mirror").streams(source, target).finish()
    assert (
        sorted(name for _, name in contents_of(target)) == [b"beacon", b"k:changed", b"own"]
        and target("GET", "k:changed") == b"2"
    )


def test_a_mirror_outlives_a_restart_of_either_side(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    source("SET", "before", 1)
    job = rst(source, target, "--mirror").streams(source, target)
    for server in (target, source):
        server.crash()
        server.start()
        job.streams(source, target)
        assert target("EXISTS", "before") == source("EXISTS", "before")
    job.finish()


def test_a_stalled_target_never_holds_the_source_back(start, rst):
    source = start("redis-7.0", conf="client-output-buffer-limit replica 30mb 0 0")
    target = start("redis-7.0")
    job = rst(source, target).streams(source, target)
    target("CLIENT", "PAUSE", 60_000, "WRITE")
    for turn in range(8):
        source.pipeline(["SET", f"k{n}", str(turn) * 100_000] for n in range(100))
        wait_until(
            lambda: b"omem=0 " in source("CLIENT", "LIST", "TYPE", "replica")
            or int(source.info("mem_clients_slaves")) < 1e6
        )
    target("CLIENT", "UNPAUSE")
    job.finish()
    assert contents_of(target) == contents_of(source) and source.info("sync_partial_ok") == "0"


def test_a_full_spool_stops_the_job_and_it_resumes(start, rst):
    source, target = start("redis-7.0", **BACKLOG), start("redis-7.0")
    job = rst(source, target, "--spool-max", "4MB").streams(source, target)
    target("CLIENT", "PAUSE", 60_000, "WRITE")
    source.pipeline(["APPEND", f"k{n % 10}", "x" * 100_000] for n in range(400))
    assert "--spool-max" in job.end(1)
    target("CLIENT", "UNPAUSE")
    rst(source, target).sees(source, target).finish()
    assert contents_of(target) == contents_of(source) and source.info("sync_full") == "1"


def test_a_target_without_memory_is_waited_for(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = rst(source, target).streams(source, target)
    target("CONFIG", "SET", "maxmemory", 1)
    count(source, 0, 100)
    job.until(lambda: "out of memory" in job.said)
    target("CONFIG", "SET", "maxmemory", 0)
    job.finish()
    assert_counted(target, 100)


def test_eviction_stops_the_job_for_good(start, rst):
    source, target = start("redis-7.0", **BACKLOG), start(
        "redis-7.0", maxmemory="8mb", maxmemory_policy="volatile-random"
    )
    job = rst(source, target).streams(source, target)
    for n in range(100):
        source("SET", n, "x" * 100_000, "EX", 1000)
        time.sleep(0.002)
    assert "evicted" in job.end(1)
    assert "--mirror" in rst(source, target).end(1)


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_failover_behind_sentinel_needs_no_snapshot(side, start, rst):
    master, other = start("redis-7.0", **BACKLOG), start("redis-7.0", **BACKLOG)
    replica = start("redis-7.0", conf=f"replicaof 127.0.0.1 {master.port}", **BACKLOG)
    wait_until(lambda: "state=online" in master.info("slave0"))
    sentinel = start("redis-7.0", conf=f"sentinel monitor main 127.0.0.1 {master.port} 1", sentinel=None)
    wait_until(lambda: "master-link-status', b'ok" in repr(sentinel("SENTINEL", "REPLICAS", "main")))
    uri = f"redis-sentinel://{sentinel.address}?master=main"
    source, target = (master, other) if side == "source" else (other, master)
    job = rst(*((uri, other) if side == "source" else (other, uri))).streams(source, target)
    count(source, 0, 5000)
    job.sees(source, target)
    wait_until(lambda: replica("GET", "beacon") == master("GET", "beacon"))

    if side == "source":
        master.crash()
    sentinel("SENTINEL", "FAILOVER", "main")
    wait_until(lambda: sentinel("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1] == b"%d" % replica.port)
    replica.reconnect()
    source, target = (replica, other) if side == "source" else (other, replica)
    count(source, 5000, 10_000)
    job.sees(source, target).finish()
    assert_counted(target, 10_000)
    assert source.info("sync_full") == ("0" if side == "source" else "1")


def test_a_replica_is_followed_in_the_database_of_its_stream(start, rst):
    master, target = start("redis-7.0"), start("redis-7.0")
    replica = start("redis-7.0", conf=f"replicaof 127.0.0.1 {master.port}")
    for server in (master, replica, target):
        server("SELECT", 7)
    wait_until(
        lambda: replica.info("master_link_status") == "up"
        and master("INCR", "before")
        and replica("EXISTS", "before")
    )
    job = rst(replica, target).streams(master, target)
    count(master, 0, 10)
    job.sees(master, target).finish()
    assert contents_of(target) == contents_of(master)


@pytest.mark.parametrize("options", [[], ["-r"]])
def test_two_copies_that_start_together_repeat_nothing(options, start, rst):
    source, target = start("redis-7.0", **BACKLOG), start("redis-7.0")
    source("DEBUG", "POPULATE", 20_000)
    jobs, counted = [rst(source, target, *options) for _ in range(2)], 0
    while all(job.process.poll() is None for job in jobs):
        count(source, counted, counted := counted + 10)
    ended, running = sorted(jobs, key=lambda job: job.process.poll() is None)
    assert "taken over" in ended.end(1)
    running.sees(source, target).finish()
    assert_counted(target, counted)


def test_the_uri_can_say_where_to_begin(start, rst):
    source, targets = start("redis-7.0"), [start("redis-7.0"), start("redis-7.0")]
    source("SET", "before", 1)
    job = rst(f"{source.uri}?discardRdbEvent=yes", targets[0], "-v")
    job.until(lambda: "streaming" in job.said)
    place = f"replId={source.info('master_replid')}&replOffset={source.info('master_repl_offset')}"
    count(source, 0, 5)
    rst(f"{source.uri}?{place}", targets[1]).sees(source, targets[1]).finish()
    for target in targets:
        assert_counted(target, 5)
        assert not target("EXISTS", "before") and source.info("sync_full") == "1"


@pytest.mark.parametrize("is_cluster", [False, True], ids=["server", "cluster"])
@pytest.mark.parametrize("name, is_first", [("redis-6.2", False), ("redis-8.8", True), ("valkey-9.1", False)])
def test_an_error_that_a_killed_run_never_read_is_detected(name, is_first, is_cluster, start, rst):
    source = start(name, repl_ping_replica_period=3600)
    target = Cluster(start, name) if is_cluster else start(name)
    job = rst(source, target, "-v")
    job.until(lambda: "streaming" in job.said) if is_first else job.streams(source, target)
    target("SET", "clash", "text")
    master = target.owner(target("CLUSTER", "KEYSLOT", "clash")) if is_cluster else target
    # The pause holds the transaction back until nobody is left to read its reply.
    time.sleep(0.2)
    master("CLIENT", "PAUSE", 60_000, "WRITE")
    source("SADD", "clash", 1)
    job.until(lambda: master.info("blocked_clients") == "1")
    time.sleep(0.2)
    job.signal(signal.SIGSTOP)
    master("CLIENT", "UNPAUSE")
    wait_until(lambda: master.calls("sadd") == 1)
    job.kill()

    assert 'pre-existing key "clash"' in rst(source, target).end(1)
    rst(source, target, "-r").sees(source, target).finish()
    assert target("SMEMBERS", "clash") == [b"1"] and source.info("sync_full") == "1"


def test_errors_of_connecting_clients_call_for_no_copies(start, rst):
    source, target = start("redis-7.0", repl_ping_replica_period=3600), start("redis-6.2")
    rst(source, target).streams(source, target).kill()
    target.pipeline([["CLIENT", "SETINFO", "lib-name", "x"], ["NO-SUCH-COMMAND"]], check=False)
    rst(source, target).sees(source, target).finish()
    assert source.calls("dump") == 0
