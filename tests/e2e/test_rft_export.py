"""rft file-export and dump-import."""

import base64
import csv
import gzip
import json
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import rdb
from support.contents import contents_of
from support.datasets import fill, fill_past_one_piece
from support.records import commands, hashes, rft, save
from support.servers import MATRIX, wait_until
from support.tools import corpus, failure, run, strict_json

LATER = 4_102_444_800_123


def records(*words):
    return [json.loads(line) for line in run("rft", *words, "-t", "jsonl").stdout.splitlines()]


def lines(*items):
    return save("in.jsonl", "\n".join(map(json.dumps, items)))


@pytest.mark.parametrize("name", MATRIX)
@pytest.mark.parametrize("type", ["json", "jsonl.gz", "xml"])
def test_the_round_trip_loses_nothing(name, type, start):
    source, target = start(name), start(name)
    fill(source)
    source.pipeline(
        [
            ["HSET", "odd", "entry", "", "a b", "\r\n\t", "1", '<&">', "", "x"],
            ["SET", "prefix", "data:;base64,AA=="],
            ["SET", "", ""],
            ["RPUSH", "one", " "],
        ]
    )
    target("SET", "odd", "in the way")
    rft(source, "file-export", f"a.{type}")
    rft(target, "dump-import", f"a.{type}")
    assert contents_of(target, [0]) == contents_of(source, [0])
    run("rft", "file-export", f"b.{type}", "--source", source.save())
    target("FLUSHALL")
    rft(target, "file-import", f"b.{type}")
    assert contents_of(target) == contents_of(source)
    if type != "jsonl.gz":
        strict_json(Path("b.json").read_bytes()) if type == "json" else ElementTree.parse("b.xml")


@pytest.mark.heavy
@pytest.mark.parametrize("name, type", [("redis-8.8", "jsonl"), ("valkey-9.1", "xml")])
def test_big_keys_take_several_records(name, type, start):
    source, target = fill_past_one_piece(start(name)), start(name)
    source.pipeline(["PEXPIREAT", key, LATER] for key in source("KEYS", "string:*"))
    rft(source, "file-export", f"a.{type}")
    assert max(map(len, Path(f"a.{type}").read_bytes().splitlines())) < 3_000_000
    rft(target, "dump-import", f"a.{type}")
    assert contents_of(target, [0]) == contents_of(source, [0])


def test_a_big_key_that_breaks_off_leaves_the_old_value(start):
    source, target = start("redis-7.0"), start("redis-7.0")
    source("RPUSH", "l", *["x" * 1000] * 1500)
    target("SET", "l", "old")
    parts = records("-u", source.uri, "file-export")
    assert [part.get("continued") for part in parts] == [None, True, True]
    assert "the rest of the key" in rft(target, "dump-import", lines(*parts[:-1]), code=1).stderr
    assert "has not begun" in rft(target, "dump-import", lines(*parts[1:]), code=1).stderr
    assert target("GET", "l") == b"old" and all(target("TTL", key) > 0 for key in target("KEYS", "rdbkit:*"))
    rft(target, "dump-import", lines(*parts))
    assert target("KEYS", "*") == [b"l"] and target("LLEN", "l") == 1500 and target("TTL", "l") == -1
    rft(
        target,
        "dump-import",
        lines(*({name: value for name, value in part.items() if name != "more"} for part in parts)),
    )
    assert target("LLEN", "l") == 1500


def test_records_have_riots_form(start):
    server = start("redis-7.0")
    server.pipeline(
        [
            ["SET", "s", "v/é", "PXAT", LATER],
            ["ZADD", "z", 1, "m", "inf", "n"],
            ["XADD", "x", "1-0", "f", "v"],
            ["HSET", b"\xff", "f", "v"],
        ]
    )
    found = {record.pop("key"): record for record in records("-u", server.uri, "file-export")}
    assert found["s"] == {"type": "string", "ttl": LATER, "value": "v/é"}
    assert found["z"]["value"] == [{"value": "m", "score": 1.0}, {"value": "n", "score": "Infinity"}]
    assert found["x"]["value"] == [{"stream": "x", "id": "1-0", "body": {"f": "v"}}]
    assert found["/w=="] == {"type": "hash", "ttl": -1, "value": {"Zg==": "dg=="}, "encoding": "base64"}
    server("HSET", "h", "1", "v")
    xml = rft(
        server, "file-export", "-t", "xml", "--scan-match", "h", "--root", "keys", "--element", "k"
    ).stdout.decode()
    assert xml.splitlines()[1:] == [
        "<keys>",
        '<k><key>h</key><type>hash</type><ttl>-1</ttl><value><entry name="1">v</entry></value></k>',
        "</keys>",
    ]
    assert rft(server, "file-export", "-t", "json", "--scan-match", "none").stdout == b"[\n]\n"


def test_module_values_go_as_payloads():
    document = rdb.key(7, "j", rdb.module_id("ReJSON-RL") + b"\x05" + rdb.string('{"a":1}') + b"\x00")
    value = rdb.module_id("testmodul") + rdb.MODULE_ITEMS
    exported = records("file-export", "--source", rdb.write(document, rdb.key(7, "m", value), version=14))
    assert [record["type"] for record in exported] == ["ReJSON-RL", "testmodul"]
    payload = base64.b64decode(exported[1]["payload"])
    assert payload[1:-10] == value
    sent = run("rft", "dump-import", lines(*exported), "-o", "-").stdout
    assert b'JSON.SET\r\n$1\r\nj\r\n$1\r\n$\r\n$7\r\n{"a":1}' in sent and payload in sent


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--scan-match", "a.[12]*"], "a.1 a.2"),
        (["--key-type", "HASH"], "h"),
        (["--key-include", "a.*", "h", "--key-exclude", ".*2"], "a.1 ax1 h"),
        (["--key-include-glob", "a.?", "--key-exclude-glob", "*1", "--scan-count", 1], "a.2"),
        (["--key-slots", "11694:11694", "0-1"], "h"),
        (["-n", 1], "other"),
    ],
)
def test_keys_are_chosen_alike_from_a_server_and_a_dump(options, expected, start):
    server = start("redis-7.0")
    server.pipeline(
        [["MSET", "a.1", 1, "a.2", 1, "ax1", 1], ["HSET", "h", "f", 1], ["SELECT", 1], ["SET", "other", 1]]
    )
    for source in (["-u", server.uri, "--read-threads", 2, "--read-batch", 5], ["--source", server.save()]):
        assert (
            sorted(record["key"] for record in records("file-export", *options, *source)) == expected.split()
        )


def test_reads_from_a_replica(start):
    master = start("redis-7.0")
    master("SET", "k", 1)
    assert len(records("-u", master.uri, "file-export", "--read-from", "replica_preferred")) == 1
    replica = start("redis-7.0", replicaof=f"127.0.0.1 {master.port}")
    wait_until(lambda: "online" in master.info("slave0") and replica.info("master_link_status") == "up")
    assert len(records("-u", master.uri, "file-export", "--read-from", "replica_preferred")) == 1
    assert replica.calls("scan") == 1


def test_a_key_without_its_value_deletes_nothing(start):
    server = start("redis-7.0")
    server("SET", "big", "x" * 2_000_000)
    assert "1 keys above --mem-limit" in rft(server, "file-export", "a.json", "--mem-limit", 1).stderr
    assert json.loads(Path("a.json").read_text())[0]["memoryUsage"] > 2_000_000
    others = [
        {"type": "string", "ttl": -2, "value": "v"},
        {"type": "none"},
        {"type": "list", "value": []},
        {"type": "hash", "value": {}},
    ]
    said = rft(server, "dump-import", "a.json", lines(*({"key": "big", **other} for other in others))).stderr
    assert "1 records" in said and "4 records" in said and server("STRLEN", "big") == 2_000_000
    for other, cause in [
        ({"type": "ReJSON-RL", "value": "{}"}, "unknown command"),
        ({"type": "bloom", "value": "x"}, '"bloom" is unknown'),
        ({"type": "zset", "value": [{"value": "m", "score": "x"}]}, "not a number"),
        ({"type": "string", "value": "v", "rftVersion": 2}, "newer rft"),
    ]:
        assert cause in rft(server, "dump-import", lines({"key": "big", **other}), code=1).stderr
    assert server("STRLEN", "big") == 2_000_000


@pytest.mark.parametrize(
    "members, deadline",
    [
        ({"ttl": LATER}, LATER),
        ({"absoluteTTL": LATER}, LATER),
        ({"ttl": 5, "time": LATER}, LATER + 5),
        ({"ttl": 5, "timestamp": LATER}, LATER + 5),
        ({"ttl": LATER, "timestamp": 5}, LATER),
        ({"ttl": 1000}, None),
    ],
)
def test_each_of_riots_ttls(members, deadline):
    sent = commands("dump-import", lines({"key": "k", "value": "v", "type": "STRING", **members}))
    assert int(sent[2].removeprefix("PEXPIREAT k ")) == (
        deadline or pytest.approx(time.time() * 1000 + 1e6, abs=30_000)
    )


def test_merging_and_new_stream_ids(start):
    server = start("redis-7.0")
    stream = {"key": "x", "type": "stream", "value": [{"id": "5-0", "body": {"f": "v"}}]}
    name = lines({"key": "l", "type": "list", "value": ["a"]}, stream)
    rft(server, "dump-import", name)
    rft(server, "dump-import", name, "--merge-policy", "merge", "--stream-id", "drop")
    assert (server("LLEN", "l"), server("XLEN", "x")) == (2, 2)
    name = lines({**stream, "groups": [{"name": "g", "lastId": "0-0"}]})
    assert "--allow-loss" in rft(server, "dump-import", name, "--merge", code=1).stderr
    assert (
        commands(
            "dump-import", lines({"key": "t", "type": "TSDB-TYPE", "value": [{"timestamp": 1, "value": 2.5}]})
        )[2]
        == "TS.ADD t 1 2.5 ON_DUPLICATE LAST"
    )


def test_what_the_target_cannot_hold_needs_consent(start):
    server = start("redis-7.0")
    name = lines(
        {"key": "h", "type": "hash", "value": {"a": "1", "b": "2"}, "fieldTtls": {"a": LATER, "b": 1}}
    )
    assert "cannot hold hash field TTLs" in rft(server, "dump-import", name, code=1).stderr
    assert "lost hash field TTLs: 1" in rft(server, "dump-import", name, "--allow-loss").stderr
    assert hashes(server) == {"h": {"a": "1"}}


def test_flat_csv_has_every_field_and_no_formula(start):
    server = start("redis-7.0")
    server.pipeline(
        [
            ["HSET", "u:1", "a", "=1+1", "b", -5],
            ["HSET", "u:2", "c", 'x"\n,', "key", "own"],
            ["SET", "text", 1],
        ]
    )

    def table(*options):
        assert "left out 1 keys that are not hashes" in rft(server, "file-export", "a.csv", *options).stderr
        rows = [
            {name: cell for name, cell in row.items() if cell}
            for row in csv.DictReader(open("a.csv", newline=""))
        ]
        return sorted(rows, key=lambda row: "c" in row)

    assert table() == [{"key": "u:1", "a": "'=1+1", "b": "-5"}, {"_key": "u:2", "c": 'x"\n,', "key": "own"}]
    assert table("--key-regex", "u:(?<id>.+)", "--fields", "id", "a", "c", "-e", "raw") == [
        {"id": "1", "a": "=1+1"},
        {"id": "2", "c": 'x"\n,'},
    ]
    assert len(table("--append", "--fields", "id", "a", "c")) == 4
    assert records("-u", server.uri, "file-export", "--content-type", "map", "--scan-match", "u:1") == [
        {"key": "u:1", "a": "=1+1", "b": "-5"}
    ]


def test_append_compression_and_charsets():
    source = ["--source", rdb.write(rdb.text("é"))]
    line = '{"key":"é","type":"string","ttl":-1,"value":"v"}\n'
    for _ in range(2):
        run("rft", "file-export", "a.jsonl", "-z", "--append", *source)
    assert gzip.decompress(Path("a.jsonl").read_bytes()).decode() == line * 2
    assert "use jsonl" in failure("rft", "file-export", "a.json", "--append", *source, code=2)
    assert run(
        "rft", "file-export", "-t", "jsonl", "--encoding", "latin1", "--line-sep", "\\r\\n", *source
    ).stdout == line.replace("\n", "\r\n").encode("latin-1")
    assert "ASCII lacks" in failure("rft", "file-export", "b.jsonl", "--encoding", "ASCII", *source)


def test_a_failed_export_leaves_the_old_file(tmp_path):
    save("cut.rdb", rdb.dump(*(rdb.text(n, "v" * 99) for n in range(9999)))[:-20])
    for options in ([], ["--append"]):
        failure("rft", "file-export", save("a.jsonl", "old\n"), *options, "--source", "cut.rdb")
        assert {path.name for path in tmp_path.iterdir()} == {"a.jsonl", "cut.rdb"} and Path(
            "a.jsonl"
        ).read_text() == "old\n"


def test_riots_own_exports(start):
    server, other = start("redis-7.0"), start("redis-7.0")
    rft(server, "dump-import", corpus("records/riot/redis.json"))
    rft(other, "dump-import", corpus("records/dump.xml"))
    assert contents_of(server) == contents_of(other)
    assert sorted(key.type for key in contents_of(server).values()) == [
        "hash",
        "list",
        "set",
        "stream",
        "string",
        "zset",
    ]
    export = corpus("records/riot/redis-export.json")
    assert sum(command.startswith("JSON.SET") for command in commands("dump-import", export)) == 15
    server("FLUSHALL")
    assert (
        rft(server, "dump-import", export, "--skip-limit", 15).stderr.count("unknown command 'JSON.SET'")
        == 15
    )
    types = [key.type for key in contents_of(server).values()]
    assert {type: types.count(type) for type in types} == {
        "list": 15,
        **dict.fromkeys(["string", "hash", "set", "zset", "stream"], 14),
    }


@pytest.mark.parametrize("deadline, expected", [(10**12, {}), (LATER, {"h": {"b": "2"}})])
def test_a_big_hash_whose_fields_have_expired(start, deadline, expected):
    target = start("redis-7.4")
    target("HSET", "h", "old", 1)
    first = {"key": "h", "type": "hash", "value": {"a": "1"}, "fieldTtls": {"a": 10**12}, "more": True}
    last = {**first, "value": {"b": "2"}, "fieldTtls": {"b": deadline}, "continued": True, "more": False}
    rft(target, "dump-import", lines(first, last))
    assert hashes(target) == expected


def test_an_export_tells_of_the_libraries_that_it_leaves_out(start):
    done = run("rft", "file-export", "out.json", "--source", fill(start("redis-7.0")).save())
    assert "left out 1 function libraries" in done.stderr


@pytest.mark.parametrize("encoding, pack", [("UTF-16", bytes), ("cp1252", bytes), ("UTF-8", gzip.compress)])
def test_an_append_joins_no_two_lines(encoding, pack):
    name = save("a.jsonl" + ".gz" * (pack is not bytes), pack('{"key":"é"}'.encode(encoding)))
    run("rft", "file-export", name, "--append", "--encoding", encoding, "--source", rdb.write(rdb.text("k")))
    written = Path(name).read_bytes()
    text = (written if pack is bytes else gzip.decompress(written)).decode(encoding)
    assert [json.loads(line)["key"] for line in text.splitlines()] == ["é", "k"]
