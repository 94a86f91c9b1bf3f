"""Snapshots and restores are complete or fail: partial sources, unsafe outputs, unreliable targets."""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest

from support import datasets, rdb
from support.cluster import Cluster
from support.contents import contents_of, libraries_of
from support.mock import MockSource
from support.records import rft, save
from support.resp import encode
from support.servers import free_port, wait_until
from support.tools import command, failure, keys_of, rct, report_of, run

ONCE = ["--set", "retries=1"]
QUICK = ["--set", "retry_interval=20"]
HSET = ["hset", "-p", "u", "-k", "id"]
FUTURE = datasets.FUTURE


def get_overwrite_counts(*arguments):
    tool, *options = arguments
    run(tool, "--report", "report.json", *options)
    report = json.loads(Path("report.json").read_text())
    return report["keys_replaced"], report["keys_deleted"]


def make_string(expire_at_ms):
    return [["SET", "k", "v", "PXAT", expire_at_ms]]


def make_hash(expire_at_ms):
    return [["HSET", "k", "f", "v", "g", "w"], ["HPEXPIREAT", "k", expire_at_ms, "FIELDS", 1, "f"]]


def make_stream(consumer):
    return [
        ["XADD", "k", "1-1", "f", "v"],
        ["XGROUP", "CREATE", "k", "g", 0],
        ["XREADGROUP", "GROUP", "g", consumer, "STREAMS", "k", ">"],
    ]


@pytest.mark.parametrize("is_equal", [True, False])
@pytest.mark.parametrize(
    "name, commands, other_commands",
    [
        ("redis-6.2", make_string(FUTURE), make_string(FUTURE + 1000)),
        ("redis-7.0", make_string(FUTURE), make_string(FUTURE + 1)),
        ("redis-7.4", make_hash(FUTURE), make_hash(FUTURE + 1)),
        ("redis-7.0", make_stream("first"), make_stream("second")),
    ],
    ids=["relative expiry", "absolute expiry", "field TTL", "consumer"],
)
def test_only_an_equal_key_counts_as_written_after_a_disconnect(
    name, commands, other_commands, is_equal, start, relay
):
    source, target = start(name), start(name)
    source.pipeline(commands)

    def write_concurrently(arguments):
        if arguments[:2] in ([b"set", b"k"], [b"restore", b"k"]) and not target("EXISTS", "k"):
            target.pipeline(commands if is_equal else other_commands)
            return None
        return arguments

    uri = relay(target, censor=write_concurrently).uri
    report = report_of("rmt", "-s", source.save(), "-m", uri, *QUICK, code=0 if is_equal else 1)
    assert report["existing"]["keys"] == (0 if is_equal else 1)
    assert is_equal or contents_of(target) != contents_of(source)


def test_one_shard_of_several_needs_single_shard(start, rst):
    cluster, target = Cluster(start), start("redis-7.0")
    cluster.fill()
    node = cluster.masters[0]
    for message in (failure("rmt", "-s", node.uri, "-m", target.uri), rst(node, target).end(1)):
        assert "redis-cluster://" in message and "--single-shard" in message
    assert target("DBSIZE") == 0
    assert run("rmt", "-s", node.uri, "-m", target.uri, "--single-shard", "--verify").stderr == ""
    assert contents_of(target, [0]) == contents_of(node, [0])
    run("rvt", node.uri, target.uri, "--single-shard")

    # This address reaches the node, but is neither a loopback address nor one that the node announces.
    shared_uri = f"redis://0.0.0.0:{node.port}"
    assert "--single-shard" in failure("rdt", "-b", shared_uri, "-o", "backup.rdb")
    assert "--single-shard" in failure("ret", "-s", shared_uri, "-n", "jsonl")
    assert len(keys_of(shared_uri, "--single-shard")) == len(keys_of(node.uri)) == node("DBSIZE")
    node("ACL", "SETUSER", "default", "-info")
    assert "--single-shard" in failure("rmt", "-s", node.uri, "-m", target.uri, "-r")


def test_the_only_shard_of_a_cluster_is_a_complete_source(start):
    node, target = start("redis-7.0", cluster_enabled="yes"), start("redis-7.0")
    node("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    wait_until(lambda: b"cluster_state:ok" in node("CLUSTER", "INFO"))
    node("SET", "k", "v")
    assert run("rmt", "-s", node.uri, "-m", target.uri).stderr == "" and target("GET", "k") == b"v"


def test_a_seed_that_was_partitioned_and_replaced_is_not_read(start):
    cluster = Cluster(start, replicas=True, cluster_node_timeout=1000)
    cluster.fill()
    old_master, new_master = cluster.masters[0], cluster.replicas[0]
    old_master("SAVE")
    cluster.fail_over(0)
    wait_until(lambda: cluster.owner(0) is new_master)
    # The old master restarts with unused bus ports for itself and its peers, so it hears of no failover.
    nodes_conf = old_master.folder / "nodes.conf"
    nodes_conf.write_text(re.sub(r"@\d+", f"@{free_port()}", nodes_conf.read_text()))
    old_master.options["cluster_port"] = free_port()
    old_master.start()
    assert b"myself,master" in old_master("CLUSTER", "NODES")
    new_master("SET", "{b}after", 1)

    run("rdt", "-b", cluster.uri, "-o", "backup.rdb")
    assert b"{b}after" in keys_of("backup.rdb")
    for node in cluster.nodes[1:]:
        node.crash()
    assert "majority" in failure("rdt", "-b", cluster.uri, "-o", "backup.rdb", *ONCE)


def test_a_cluster_failover_during_a_backup_is_detected(start, launch):
    cluster = Cluster(start, replicas=True)
    cluster.fill()
    master = cluster.masters[0]
    master("CONFIG", "RESETSTAT")
    job = launch("rdt", "-b", cluster.uri, "-o", "backup.rdb", "--max-bytes-per-sec", 2000, *ONCE)
    job.until(lambda: master.info("sync_full") == "1")
    # The job checks the topology once more as the snapshots begin to arrive. The failover follows that.
    time.sleep(1.5)
    cluster.replicas[0]("CLUSTER", "FAILOVER", "TAKEOVER")
    assert "their master was replaced" in job.end(1) and not Path("backup.rdb").exists()


def test_a_backup_restarts_if_the_sentinels_name_another_master_at_its_end(start):
    old_master, new_master = start("redis-7.0"), start("redis-7.0")
    old_master("SET", "old", 1)
    new_master("SET", "new", 1)

    def reply_as_sentinel(arguments):
        master = old_master if old_master.info("sync_full") == "0" else new_master
        return [encode("127.0.0.1", master.port)] if arguments[0] == b"SENTINEL" else None

    with MockSource(reply_as_sentinel) as sentinel:
        done = run("rdt", "-b", f"redis-sentinel://{sentinel.address}?master=main", "-o", "b.rdb", *QUICK)
    assert "replaced the master" in done.stderr and keys_of("b.rdb") == [b"new"]


def test_a_disconnected_replica_fails_a_scan_promptly(start):
    cluster = Cluster(start, replicas=True)
    cluster.masters[1]("ACL", "SETUSER", "default", "-psync", "-sync")
    cluster.masters[1]("CLIENT", "KILL", "TYPE", "replica")
    cluster.fill()
    message = failure("rct", "-f", "key", "-s", f"{cluster.uri}?readFrom=replica", "--scan", timeout=20)
    assert f"{cluster.replicas[1].address} is disconnected from its master" in message


def test_a_scan_without_info_and_select_needs_database_zero(start):
    source = start("redis-7.0")
    source.pipeline([["SET", "zero", 1], ["SELECT", 3], ["SET", "three", 1]])
    source("ACL", "SETUSER", "default", "-info")
    assert keys_of(source.uri, "--scan") == [b"zero", b"three"]
    source("ACL", "SETUSER", "default", "-select")
    assert "-d 0" in failure("rct", "-f", "key", "-s", source.uri, "--scan")
    assert keys_of(source.uri, "--scan", "-d", 0) == [b"zero"]


def test_a_job_that_would_write_no_key_fails(start):
    target = start("redis-7.0")
    dump = rdb.write(rdb.text("cust:7:a"), rdb.text("cust:7:b"))
    expired = rdb.write(rdb.expiry(1000) + rdb.text("k"), path="expired.rdb")
    for tool, flag, output in (("rmt", "-s", ["-m", target.uri]), ("rdt", "-b", ["-o", "backup.rdb"])):
        assert "2 keys do not match the filters" in failure(tool, flag, dump, *output, "-k", "cust:7:*")
        assert "1 keys have expired" in failure(tool, flag, expired, *output, "--drop-expired")
        assert "only 2 keys" in failure(tool, flag, dump, *output, "--min-keys", 3)
        assert target("DBSIZE") == 0 and not Path("backup.rdb").exists()
        run(tool, flag, dump, *output, "-k", "cust:7:*", "--min-keys", 0)
        run(tool, flag, rdb.write(path="empty.rdb"), *output)
    assert report_of("rmt", "-s", expired, "-m", target.uri, code=1)["failures"][0]["kind"] == "too_few_keys"


def test_the_commands_of_an_aof_count_as_written_keys(start):
    target = start("redis-7.0")
    aof = save("appendonly.aof", encode("SELECT", 0) + encode("SET", "a", 1) + encode("DEL", "b"))
    assert "commands do not match" in failure("rmt", "-s", aof, "-m", target.uri, "-k", "b")
    run("rmt", "-s", aof, "-m", target.uri)
    assert target("KEYS", "*") == [b"a"]


@pytest.mark.parametrize("name", ["redis-7.0", "redis-8.8", "valkey-9.1"])
@pytest.mark.parametrize("format", ["json", "jsonl"])
def test_dump_import_restores_the_json_of_rct(name, format, start):
    source, target = datasets.fill(start(name), size=40), start(name)
    source("SET", "data:;base64,AA==", "data:;base64,AA==")
    rft(target, "dump-import", save(f"keys.{format}", rct(format, source.save())))
    assert contents_of(target) == contents_of(source)


@pytest.mark.parametrize("extension", ["gpg", "age", "xz", "tar.gz"])
def test_an_output_name_of_an_unsupported_format_is_refused(extension):
    dump, name = rdb.write(rdb.text("k")), f"out.{extension}"
    for arguments in (
        ["rdt", "-b", dump, "-o", name],
        ["rct", "-f", "json", "-s", dump, "-o", name],
        ["rft", "file-export", name, "-t", "jsonl", "--source", dump],
    ):
        assert f".{extension} is not supported" in failure(*arguments, code=2)
        assert not Path(name).exists()


@pytest.mark.parametrize("names", [("redis-7.0", "redis-8.8"), ("valkey-9.1", "valkey-9.1")])
@pytest.mark.parametrize("options", [["-f", "dump"], ["-f", "dump", "-r"], ["-f", "resp"]])
def test_a_version_dependent_listpack_is_safe_without_for(names, options, start):
    source, target = map(start, names)
    source("XADD", "stream", "1-1", "f", datasets.DISPUTED, "g", "after")
    source("RPUSH", "list", "before", datasets.DISPUTED, "after")
    target.load(command("rct", "-s", source.save(), *options))
    assert target("XREVRANGE", "stream", "+", "-") == source("XREVRANGE", "stream", "+", "-")
    assert contents_of(target) == contents_of(source) and target.calls("xadd") > 0


def test_wait_replicas_covers_a_master_whose_connection_was_lost(start, relay):
    master = start("redis-7.2")
    replica = start("redis-7.2", conf=f"replicaof 127.0.0.1 {master.port}")
    wait_until(lambda: "state=online" in master.info("slave0"))
    proxy = relay(master, censor=lambda arguments: None if arguments[0] == b"WAIT" else arguments)
    arguments = ["file-import", save("a.csv", "id\n1"), "--header", "--wait-replicas"]
    rft(proxy, *arguments, 1, *HSET)
    assert replica("EXISTS", "u:1") == 1
    assert "only 1 of 2 replicas" in rft(proxy, *arguments, 2, *HSET, code=1).stderr


def test_wait_replicas_covers_every_master_after_a_disconnect(start, launch):
    cluster = Cluster(start, replicas=True)
    cluster.replicas[0].crash()
    # The first record is confirmed by the master without a replica; only the second is sent again.
    rows, paused = save("a.csv", "id\n{b}\n{a}"), cluster.masters[2]
    paused("ACL", "SETUSER", "default", "-multi")
    paused("CLIENT", "PAUSE", 60_000, "WRITE")
    options = ["--header", "--wait-replicas", 1, *QUICK]
    job = launch("rft", "-u", cluster.nodes[0].uri, "file-import", rows, *options, *HSET)
    job.until(lambda: b"cmd=hset" in paused("CLIENT", "LIST"))
    paused("CLIENT", "KILL", "TYPE", "normal")
    paused("CLIENT", "UNPAUSE")
    assert f"only 0 of 1 replicas of {cluster.masters[0].address}" in job.end(1)


def test_an_import_reconnects_after_the_server_closes_an_idle_connection(start):
    target = start("redis-7.0")
    arguments = ["rft", "-u", target.uri, "file-import", "-", "-t", "jsonl", "rpush", "-p", "l", "-m", "id"]
    with subprocess.Popen(command(*arguments), stdin=subprocess.PIPE, bufsize=0) as job:
        job.stdin.write(b'{"id":1}\n')
        wait_until(lambda: target("LLEN", "l") == 1)
        target("CONFIG", "SET", "timeout", 1)
        wait_until(lambda: target.info("connected_clients") == "1")
        job.stdin.write(b'{"id":2}\n')
        job.stdin.close()
        assert job.wait() == 0
    assert target("LRANGE", "l", 0, -1) == [b"1", b"2"]


def test_a_split_keeps_the_databases_of_a_valkey_cluster(start):
    cluster, source = Cluster(start, "valkey-9.1", cluster_databases=4), start("valkey-9.1")
    for db in (0, 1, 3):
        source.pipeline([["SELECT", db], *(["SET", f"key:{n}", db] for n in range(20))])
    dump = source.save()
    for layout in (cluster.uri, cluster.nodes[0].folder / "nodes.conf"):
        run("rdt", "-s", dump, "-c", layout, "-o", "shards")
        run("rvt", dump, "shards")
    for master in cluster.masters:
        master.crash()
        Path(master.folder / "dump.rdb").write_bytes(Path(f"shards/{cluster.ids[master]}.rdb").read_bytes())
        master.start()
    wait_until(lambda: all(b"cluster_state:ok" in node("CLUSTER", "INFO") for node in cluster.masters))
    run("rvt", dump, cluster.uri)
    source.pipeline([["SELECT", 4], ["SET", "k", 1]])
    assert "only 4 databases" in failure("rdt", "-s", source.save(), "-c", cluster.uri, "-o", "shards")


def test_a_nearly_full_spool_disk_is_named(start, preload, rst, tmp_path):
    source, target = start("redis-7.0", rdbcompression="no"), start("redis-7.0")
    source("DEBUG", "POPULATE", 2000, "key", 1000)
    with preload(FREE_DISK_BYTES=1 << 20):
        message = rst(source, target).end(1)
    assert f"the disk of {tmp_path} is nearly full" in message and "--spool-max" not in message


def test_delivery_counts_differ_for_rvt_but_not_for_rst(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    source.pipeline(make_stream("consumer"))
    job = rst(source, target, "--verify").streams(source, target)
    source("XREADGROUP", "GROUP", "g", "consumer", "STREAMS", "k", 0)
    job.finish()
    assert b"stream_groups" in run("rvt", source.uri, target.uri, code=1).stdout


@pytest.mark.parametrize(
    "body, is_portable",
    [
        ("server.register_function('f', function() return 1 end)", False),
        ("redis.register_function('f', function() return 'a' .. server.call('ping').ok end)", False),
        ("local server = redis\nserver.register_function('f', function() return 1 end)", True),
        ("redis.register_function('f', function(keys, server) return server[1] end)", True),
        ("--[[ server.x ]] redis.register_function('f', function() return {server='server.x'} end)", True),
    ],
)
def test_a_library_that_needs_the_valkey_api_is_a_loss_on_redis(body, is_portable, start):
    source, target = start("valkey-9.1"), start("redis-8.8")
    source.pipeline([["SET", "k", 1], ["FUNCTION", "LOAD", f"#!lua name=mine\n{body}"]])
    dump = source.save()
    jobs = [
        ["rdt", "-b", dump, "-o", "redis.rdb", "--for", "redis-8.8"],
        ["rct", "-f", "resp", "-s", dump, "-o", "commands", "--for", "redis-8.8"],
        ["rmt", "-s", dump, "-m", target.uri, "--dry-run"],
        ["rmt", "-s", dump, "-m", target.uri, "--verify"],
    ]
    for job in jobs:
        if not is_portable:
            assert "--allow-loss" in failure(*job) and target("DBSIZE") == 0
        assert report_of(*job, "--allow-loss")["losses"] == ({} if is_portable else {"libraries": 1})
    expected = libraries_of(source) if is_portable else []
    assert libraries_of(target) == libraries_of(start("redis-8.8", "redis.rdb")) == expected
    run("rdt", "-b", dump, "-o", "valkey.rdb", "--for", "valkey-8.0")


def test_evictions_of_other_keys_do_not_fail_a_restore(start):
    target = start("redis-7.0", maxmemory="4mb", maxmemory_policy="volatile-lru")
    while target.info("evicted_keys") == "0":
        target.pipeline(["SET", f"cache:{time.time()}:{n}", "x" * 500, "EX", 1000] for n in range(100))
    dump = rdb.write(*(rdb.text(f"key:{n}", "x" * 100) for n in range(2000)))
    assert re.search(r"evicted \d+ other keys", run("rmt", "-s", dump, "-m", target.uri).stderr)
    assert len(target("KEYS", "key:*")) == 2000


@pytest.mark.parametrize("operation", ["rpush", "sadd", "zadd"])
def test_a_key_that_is_evicted_and_written_again_is_detected_without_info(operation, start, relay):
    target = start("redis-7.0")
    target("ACL", "SETUSER", "default", "-info")

    def evict_before_last_record(arguments):
        if arguments[-1] == b"last":
            target("DEL", "k")
        return arguments

    arguments = ["file-import", save("a.csv", "id\na\nb\na\nlast"), "--header", "-b", 1, "--sleep", 1]
    arguments += [operation, "-p", "k", "-m", "id"]
    assert rft(target, *arguments).stderr == ""
    assert "lost elements" in rft(relay(target, evict_before_last_record), *arguments, code=1).stderr


def test_rmt_counts_replaced_keys(start):
    target = start("redis-7.0")
    dump = rdb.write(*(rdb.text(f"key:{n}") for n in range(10)), rdb.expiry(1000) + rdb.text("expired"))
    arguments = ["rmt", "-s", dump, "-m", target.uri, "-r"]
    assert get_overwrite_counts(*arguments) == (0, 0) and target.calls("exists") == 0
    target.pipeline([["DEL", "key:0", "key:1", "key:2"], ["SET", "expired", 1], ["SET", "other", 1]])
    assert get_overwrite_counts(*arguments) == (7, 0)
    assert "10 keys replaced, 0 deleted" in run(*arguments, "-v").stderr


def test_rmt_counts_replaced_keys_in_every_database_without_info(start):
    target = start("redis-7.0")
    target.pipeline([["SELECT", 5], ["SET", "k", "old"], ["ACL", "SETUSER", "default", "-info"]])
    dump = rdb.write(rdb.select(5), rdb.text("k"))
    assert get_overwrite_counts("rmt", "-s", dump, "-m", target.uri, "-r") == (1, 0)


def test_rft_counts_replaced_and_deleted_keys(start):
    target = start("redis-7.0")
    arguments = ["rft", "-u", target.uri, "file-import", save("a.csv", "id\n1\n2\n3"), "--header"]
    assert get_overwrite_counts(*arguments, *HSET, "--replace") == (0, 0) and target.calls("exists") == 0
    assert get_overwrite_counts(*arguments, *HSET) == (0, 0)
    target("DEL", "u:3")
    assert get_overwrite_counts(*arguments, *HSET, "--replace") == (2, 0)
    assert get_overwrite_counts(*arguments, "set", *HSET[1:]) == (3, 0)
    rft(target, "file-export", "keys.jsonl")
    target("DEL", "u:3")
    assert get_overwrite_counts("rft", "-u", target.uri, "dump-import", "keys.jsonl") == (2, 0)
    assert get_overwrite_counts(*arguments, "del", *HSET[1:]) == (0, 3)
    target("MSET", "a", 1, "b", 2)
    assert get_overwrite_counts(*arguments, "key-set", "-p", "s", "-m", "id", "--flush-db") == (0, 2)
