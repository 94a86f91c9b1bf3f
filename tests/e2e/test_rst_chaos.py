"""Random writes while rst is killed, links are cut, masters fail over and slots move.

RDBKIT_CHAOS_TURNS makes a run longer, and RDBKIT_CHAOS_SEEDS (such as 10-40) runs other seeds.
"""

import os
import random
import time

import pytest

from support.cluster import Cluster
from support.contents import contents_of, without_counters
from support.servers import wait_until
from support.tools import run
from support.traffic import Traffic, now_ms, without_times

TURNS = int(os.environ.get("RDBKIT_CHAOS_TURNS", 40))
FIRST, LAST = map(int, os.environ.get("RDBKIT_CHAOS_SEEDS", "1-2").split("-"))
BACKLOG = {"repl_backlog_size": "256mb"}


class Pair:
    """A master and its replica behind a floating address."""

    def __init__(self, start, relay, name):
        self.master = start(name, **BACKLOG)
        self._replica = start(name, conf=f"replicaof 127.0.0.1 {self.master.port}", **BACKLOG)
        self.link = relay(self.master)
        self.uri = self.link.uri

    def fail_over(self, loses_writes):
        old, new = self.master, self._replica
        wait_until(lambda: new.info("master_link_status") == "up")
        old("CLIENT", "PAUSE", 0 if loses_writes else 10_000, "WRITE")
        wait_until(lambda: loses_writes or new.info("master_repl_offset") == old.info("master_repl_offset"))
        new("REPLICAOF", "NO", "ONE")
        self.link.server = self.master = new
        self._replica = old
        self.link.cut()
        old("REPLICAOF", "127.0.0.1", new.port)
        old("CLIENT", "UNPAUSE")


def swap_roles(cluster, index):
    old, new = cluster.masters[index], cluster.replicas[index]
    wait_until(lambda: new.info("master_link_status") == "up")
    new("CLUSTER", "FAILOVER", "TAKEOVER")
    cluster.masters[index], cluster.replicas[index] = new, old
    wait_until(lambda: old.info("master_port") == str(new.port))
    cluster.owner(index * 6000 + 100)


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
@pytest.mark.parametrize("into", ["server", "cluster"])
def test_the_data_ends_equal(into, seed, start, relay, rst):
    choose = random.Random(seed)
    names = ["redis-7.0", "redis-7.4", "redis-8.8", "valkey-9.1"]
    source_name = names[seed % 4]
    target_name = source_name if seed % 4 == 0 else choose.choice(names[1:])
    source = Pair(start, relay, source_name)
    target = (
        Cluster(start, target_name, replicas=True) if into == "cluster" else Pair(start, relay, target_name)
    )
    writer = target if into == "cluster" else lambda *words: target.master(*words)
    traffic = Traffic(source.master, seed, dbs=(0,) if into == "cluster" else (0, 1, 2))
    # A short grace, so that each break makes commands late.
    options = ["--ttl-grace", choose.choice(["300ms", "55s"])]
    traffic.send(500)
    job = rst(source, target, *options).streams(source.master, writer)
    for master in target.masters if into == "cluster" else [target.master]:
        master("PUBLISH", "anything", 1)
        assert master("WAIT", 1, 10_000) == 1

    for _ in range(TURNS):
        traffic.send(choose.randrange(50, 1500), source.master)
        source.master.pipeline(
            ["PEXPIREAT", traffic.key(kind), now_ms() + choose.randrange(400)]
            for kind in ("number", "list", "hash")
        )
        event = choose.choice(
            [
                "kill",
                "kill",
                "cut source",
                "cut target",
                "source fails",
                "target fails",
                "move",
                "flush",
                "wait",
            ]
        )
        assert job.process.poll() is None, job.said
        if event == "kill":
            job.kill()
            job = rst(source, target, *options)
        elif event == "cut source":
            source.link.cut()
        elif event == "source fails":
            # A source forgets the id before its last one.
            job.sees(source.master, writer).until(lambda: source.master("WAIT", 2, 100) == 2)
            source.fail_over(loses_writes=False)
        elif event == "flush" and choose.random() < 0.3:
            source.master(choose.choice(["FLUSHALL", "FLUSHDB"]))
        elif event == "cut target":
            choose.choice(target.masters if into == "cluster" else [target.master])(
                "CLIENT", "KILL", "TYPE", "normal"
            )
        elif event == "target fails":
            swap_roles(target, choose.randrange(3)) if into == "cluster" else target.fail_over(
                loses_writes=True
            )
        elif event == "move" and into == "cluster":
            target.move(target("CLUSTER", "KEYSLOT", traffic.key("list")), choose.choice(target.masters))
            wait_until(
                lambda: all(
                    r.info("master_repl_offset") == m.info("master_repl_offset")
                    for m, r in zip(target.masters, target.replicas)
                )
            )
        time.sleep(choose.random() * (0.5 if event == "wait" else 0.05))
    time.sleep(0.5)
    job.sees(source.master, writer).finish()

    run("rvt", source.uri, target.uri, "--scan", "--ttl-tolerance", 0)
    found = target.contents() if into == "cluster" else contents_of(target.master)
    assert without_times(without_counters(found)) == without_times(
        without_counters(contents_of(source.master))
    )
