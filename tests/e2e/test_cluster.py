"""A whole cluster as a source."""

import subprocess
from pathlib import Path

import pytest

from support import datasets, rdb
from support.cluster import RANGES, Cluster
from support.contents import contents_of, libraries_of
from support.resp import commands_in
from support.servers import wait_until
from support.tools import command, failure, keys_of, rct, run

ONCE = ["--set", "retries=1"]


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.0", "redis-8.8", "valkey-9.1"])
def test_a_backup_holds_every_shard_and_splits_back(name, start):
    cluster = Cluster(start, name)
    expected = cluster.fill()
    libraries = [datasets.LIBRARY] if cluster.nodes[0].has("functions") else []
    for master in cluster.masters:
        master.pipeline(["FUNCTION", "LOAD", code] for code in libraries)
        master("CONFIG", "SET", "requirepass", "secret")
    uri = cluster.uri.replace("//", "//:secret@")

    for options in ([], ["--scan"]):
        assert run("rdt", "-b", uri, "-o", "backup.rdb", *options).stderr == ""
        restored = start(name, "backup.rdb")
        assert contents_of(restored) == expected and libraries_of(restored) == libraries
    assert [words[0] for words in commands_in(rct("dump", uri))].count(b"function") == len(libraries)

    one_node = run("rct", "-f", "key", "-s", uri.replace("-cluster", ""))
    assert "only its own keys" in one_node.stderr and 0 < one_node.stdout.count(b"\n") < len(expected)

    for layout in (uri, cluster.nodes[1].folder / "nodes.conf"):
        cluster.nodes[1]("CLUSTER", "SAVECONFIG")
        run("rdt", "-s", "backup.rdb", "-c", layout, "-o", ".")
        for master in cluster.masters:
            path = Path(f"{cluster.ids[master]}.rdb")
            assert sorted(keys_of(path)) == sorted(master("KEYS", "*"))
            path.unlink()


def test_slots_that_move_are_named_or_read_right(start):
    cluster = Cluster(start)
    expected = cluster.fill()
    first, _, last = cluster.masters
    key = first("RANDOMKEY")
    slot = first("CLUSTER", "KEYSLOT", key)
    backup = ["rdt", "-b", cluster.uri, "-o", "backup.rdb"]

    # The move falls between the first shard's snapshot and the last's, which would both hold the key.
    last("CONFIG", "SET", "repl-diskless-sync-delay", 1000)
    with subprocess.Popen(command(*backup, *ONCE), stderr=subprocess.PIPE, text=True) as job:
        wait_until(lambda: first.info("sync_full") == last.info("sync_full") == "1")
        cluster.begin_move(slot, first, last)
        assert f"slot {slot}: a migration is under way" in failure(*backup, *ONCE)
        cluster.finish_move(slot, last)
        last("CONFIG", "SET", "repl-diskless-sync-delay", 0)
        assert f"slot {slot}: moved while" in job.communicate()[1] and job.returncode == 1
    assert not Path("backup.rdb").exists()
    run(*backup)
    assert contents_of(start("redis-7.0", "backup.rdb")) == expected

    # A migration that is given up strands its keys.
    cluster.begin_move(slot, last, first)
    for node in (first, last):
        node("CLUSTER", "SETSLOT", slot, "STABLE")
    assert f"slot {slot}, which it does not own" in failure(*backup, *ONCE)


def test_a_shard_that_is_down_fails_the_job_and_replicas_can_serve(start):
    cluster = Cluster(start, replicas=True)
    expected = sorted(key for _, key in cluster.fill())
    for options in ([], ["--scan"]):
        assert sorted(keys_of(cluster.uri + "?readFrom=replica", *options)) == expected
    assert [node.info("sync_full") for node in cluster.nodes] == ["1"] * 6
    cluster.masters[2].stop()
    assert f"cannot connect to {cluster.masters[2].address}" in failure(
        "rct", "-f", "key", "-s", cluster.uri, *ONCE
    )


def test_announced_names_and_an_address_map_reach_a_node(start):
    node = start("redis-7.0", cluster_enabled="yes", cluster_announce_ip="127.0.0.2")
    node("CLUSTER", "ADDSLOTSRANGE", 0, RANGES[-1][-1] - 1)
    uri = f"redis-cluster://{node.address}"
    mapped = ["--address-map", "127.0.0.2=127.0.0.1"]
    assert "slot 16383: no master owns" in failure("rct", "-f", "key", "-s", uri, *mapped, *ONCE)
    assert "no master covers slot 16383" in failure("rdt", "-s", rdb.write(), "-c", uri, "-o", ".")
    node("CLUSTER", "ADDSLOTS", 16383)
    wait_until(lambda: b"cluster_state:ok" in node("CLUSTER", "INFO"))
    node("SET", "k", "v")

    message = failure("rct", "-f", "key", "-s", uri, *ONCE)
    assert f"cannot connect to 127.0.0.2:{node.port}" in message and "--address-map" in message
    assert (
        keys_of(uri, *mapped)
        == keys_of(uri, "--address-map", f"127.0.0.2:{node.port}={node.address}")
        == [b"k"]
    )
    node("CONFIG", "SET", "cluster-announce-hostname", "localhost")
    assert keys_of(uri) == [b"k"]
