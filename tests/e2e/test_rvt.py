"""rvt finds every difference, and nothing else."""

import json
import time
from pathlib import Path

import pytest

from support import datasets, rdb
from support.cluster import Cluster
from support.datasets import FUTURE
from support.relay import without
from support.tools import corpus, corpus_names, failure, json_bytes, report_of, run


def differences(*arguments):
    """The kind of each, by the name of its key or library."""
    *lines, totals = map(json.loads, run("rvt", *arguments, "-f", "jsonl", code=1).stdout.splitlines())
    assert totals["totals"]["differences"] == len(lines)
    return {json_bytes(line.get("key", line.get("library"))): line["difference"] for line in lines}


CHANGES = {
    (b"text", "value"): [["SETRANGE", "text", 0, "C"]],
    (b"bin\xff\x00", "only_in_a"): [["DEL", b"bin\xff\x00"]],
    (b"new\n", "only_in_b"): [["SET", "new\n", 1]],
    (b"", "type"): [["DEL", ""], ["RPUSH", "", ""]],
    (b"12345", "deadline"): [["PEXPIREAT", 12345, FUTURE + 1001]],
    (b"hash:table", "deadline"): [["PERSIST", "hash:table"]],
    (b"list", "value"): [["LMOVE", "list", "list", "LEFT", "RIGHT"]],
    (b"set:int", "value"): [["SREM", "set:int", 1], ["SADD", "set:int", "01"]],
    (b"zset:small", "value"): [["ZADD", "zset:small", "0.10000000000000002", "a"]],
    (b"hash:small", "value"): [["HSET", "hash:small", "f", 7, b"\xfe", "v"]],
    (b"ttl:small", "field_ttls"): [["HPEXPIREAT", "ttl:small", FUTURE + 5000, "FIELDS", 1, "a"]],
    (b"ttl:table", "field_ttls"): [["HPERSIST", "ttl:table", "FIELDS", 1, "c"]],
    (b"stream", "stream_groups"): [["XCLAIM", "stream", "workers", b"w\xff", 0, "1-1", "JUSTID"]],
    (b"stream:empty", "value"): [["XSETID", "stream:empty", "5-5"]],
    (b"stream:nack", "stream_groups"): [["XACK", "stream:nack", "g", "2-1"]],
    (b"array", "value"): [["ARSET", "array", 1, "other"]],
    (b"vectors:Q8", "value"): [["VSETATTR", "vectors:Q8", "two", "{}"]],
    (b"greetings", "library"): [["FUNCTION", "LOAD", "REPLACE", datasets.LIBRARY + b" "]],
}


@pytest.mark.parametrize("live", [False, True])
def test_each_kind_of_difference_is_found(live, start):
    dump = datasets.fill(start("redis-8.8")).save("a.rdb")
    other = start("redis-8.8", dump=dump)
    run("rvt", dump, other.uri, "--scan")
    other.pipeline(command for commands in CHANGES.values() for command in commands)
    second = other.uri if live else other.save("b.rdb")

    assert differences(dump, second) == dict(CHANGES.keys())
    assert differences(dump, second, "--subset").keys() == dict(CHANGES.keys()).keys() - {b"new\n"}
    assert differences(dump, second, "--ttl-tolerance", "5s").keys() == dict(CHANGES.keys()).keys() - {
        b"12345",
        b"ttl:small",
    }
    text = run("rvt", dump, second, code=1).stdout.decode()
    assert 'db 0, key "bin\\xff\\x00": only in A' in text and text.count("\n") == len(CHANGES) + 1


def test_big_values_are_compared_whatever_their_pieces(start):
    source = datasets.fill_past_one_piece(start("redis-7.4"))
    dump = source.save()
    run("rdt", "-b", dump, "-o", "valkey.rdb", "--for", "valkey-9.1")
    run("rvt", dump, "valkey.rdb")
    source("LSET", "list", 20_000, "other")
    source("HPEXPIREAT", "hash", FUTURE + 2000, "FIELDS", 1, "0 ")
    source("SETRANGE", "string:text", 2_000_000, "x")
    assert differences("valkey.rdb", source.uri) == {
        b"list": "value",
        b"hash": "field_ttls",
        b"string:text": "value",
    }


@pytest.mark.parametrize("name", corpus_names("servers/**/*.rdb"))
def test_a_dump_equals_itself_without_its_compression_and_packing(name):
    run("rdt", "-b", corpus(name), "-o", "kept.rdb", "--for", "redis-6.2", "--allow-loss", "--keep-modules")
    run("rvt", "kept.rdb", corpus(name), "-t", "string", "list", "set", "sortedset", "--subset")


def test_what_is_due_is_no_difference():
    def fields(*triples):
        return rdb.key(23, "h", rdb.string(rdb.listpack(*triples)))

    rdb.write(
        rdb.expiry(5),
        rdb.text("due"),
        rdb.expiry(5),
        rdb.text("both", 1),
        fields(b"f", b"v", 5),
        path="a.rdb",
        version=12,
    )
    rdb.write(rdb.expiry(9999), rdb.text("both", 2), path="b.rdb")
    run("rvt", "a.rdb", "b.rdb")
    run("rvt", "b.rdb", "a.rdb")
    rdb.write(fields(b"f", b"v", FUTURE), rdb.text("due"), path="c.rdb", version=12)
    assert differences("a.rdb", "c.rdb") == {b"h": "value", b"due": "deadline"}
    assert differences("c.rdb", "b.rdb") == {b"h": "only_in_a", b"due": "only_in_a"}


def test_a_counted_hyperloglog_and_our_own_keys_are_no_difference(start):
    server = start("redis-7.0")
    server("PFADD", "visitors", 1, 2, 3)
    dump = server.save()
    server.pipeline([["PFCOUNT", "visitors"], ["SET", "rdbkit:sync:jobs", 1]])
    run("rvt", dump, server.uri)


def test_filters_apply_to_both_sides_and_renames_to_the_first(start):
    first, second = start("redis-7.0"), start("redis-7.0")
    first.pipeline([["SELECT", 4], ["MSET", "user:1", "a", "user:2", "b", "other", 1]])
    second("MSET", "u:1", "a", "u:2", "b", "else", 1)
    arguments = [first.uri, second.uri, "-k", "user:.*", "--rename-prefix", "user:=u:", "--map-db", "*=0"]
    run("rvt", *arguments)
    second("MSET", "u:2", "c", "u:3", "d")
    assert differences(*arguments) == {b"u:2": "value", b"u:3": "only_in_b"}


def test_a_key_in_another_database_and_a_key_twice_differ():
    rdb.write(rdb.text("k"), rdb.text("twice"), rdb.text("twice"), path="a.rdb")
    rdb.write(rdb.text("twice"), rdb.select(1), rdb.text("k"), path="b.rdb")
    counts = report_of("rvt", "a.rdb", "b.rdb", code=1)["comparison"]
    assert counts == {
        "keys_in_a": 3,
        "keys_in_b": 2,
        "differences": 3,
        "only_in_a": 1,
        "only_in_b": 1,
        "duplicate": 1,
    }


def test_a_difference_that_passes_is_not_reported(start, relay):
    def catch_up_at_the_recheck(words):
        if words[0] == b"READONLY" and (visits.append(1) or len(visits) == 2):
            server.pipeline([["SET", "late", "v"], ["DEL", "extra"]])
        return words

    server, visits = start("redis-7.0"), []
    server("SET", "extra", 1)
    run("rvt", rdb.write(rdb.text("late")), relay(server, censor=catch_up_at_the_recheck).uri, "--scan")
    assert len(visits) == 2


def test_it_only_reads_and_scans_where_psync_is_forbidden(start, relay):
    server = datasets.fill(start("redis-7.0"))
    dump = server.save()
    server("SET", "new", 1)
    server("ACL", "SETUSER", "reader", "on", ">secret", "~*", "+@all", "-@write", "-psync", "-sync")
    assert differences(dump, f"redis://reader:secret@{server.address}") == {b"new": "only_in_b"}
    assert differences(relay(server, censor=without("PSYNC", "SYNC", "INFO")).uri, dump) == {
        b"new": "only_in_a"
    }
    assert server.info("rdb_changes_since_last_save") == "1"


def test_a_cluster_is_recognised_on_either_side(start):
    cluster = Cluster(start)
    dump = rdb.write(*(rdb.text(key, value.value) for (_, key), value in cluster.fill().items()))
    run("rvt", cluster.nodes[0].uri, dump)
    cluster("SET", "key:7", "other")
    assert differences(dump, cluster.nodes[1].uri) == {b"key:7": "value"}


def test_stdin_and_a_tolerance_of_zero():
    soon = int(time.time() * 1000) + 10**7
    rdb.write(rdb.expiry(soon), rdb.text("k"))
    later = rdb.dump(rdb.expiry(soon + 1), rdb.text("k"))
    assert run("rvt", "-", "dump.rdb", input=later).stdout == b"1 keys in A, 1 in B: equal\n"
    run("rvt", "--ttl-tolerance", 0, "dump.rdb", "-", input=later, code=1)


def test_trouble_exits_2():
    Path("cut.rdb").write_bytes(rdb.dump(rdb.text("k"))[:-3])
    dump = rdb.write()
    for arguments in (
        [dump],
        [dump, "missing"],
        ["cut.rdb", dump],
        [dump, dump, dump],
        [dump, dump, "-o", dump],
        [dump, dump, "--ttl-tolerance", "soon"],
    ):
        failure("rvt", *arguments, code=2)
