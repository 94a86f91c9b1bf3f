"""Append-only files as sources."""

import gzip
import time
from pathlib import Path

import pytest

from support import datasets, rdb
from support.cluster import Cluster
from support.contents import contents_of, libraries_of, without_counters
from support.resp import commands_in, encode
from support.servers import MATRIX, wait_until
from support.tools import FORMATS, command, failure, keys_of, rct, report_of, run
from support.traffic import Traffic


def logging_server(start, name, preamble="yes"):
    options = {} if name == "redis-6.2" else {"aof_timestamp_enabled": "yes"}
    return start(name, appendonly="yes", appendfsync="always", aof_use_rdb_preamble=preamble, **options)


def rewrite(server):
    server("BGREWRITEAOF")
    wait_until(lambda: server.info("aof_rewrite_in_progress") == server.info("aof_rewrite_scheduled") == "0")
    assert server.info("aof_last_bgrewrite_status") == "ok"


def aof_of(server):
    return server.folder / ("appendonly.aof" if server.name == "redis-6.2" else "appendonlydir")


def write_commands(*lines, path="log.aof"):
    Path(path).write_bytes(b"".join(encode(*line.split()) for line in lines))
    return path


def passed_on(*arguments):
    return [b" ".join(words).decode() for words in commands_in(rct("resp", *arguments))]


@pytest.mark.parametrize("preamble", ["yes", "no"])
@pytest.mark.parametrize("name", MATRIX)
def test_an_aof_rebuilds_the_server(name, preamble, start):
    source = logging_server(start, name, preamble)
    source.pipeline(datasets.core_types(300))
    base = contents_of(source)
    rewrite(source)
    if preamble == "yes":
        assert len(keys_of(aof_of(source))) == len(base)
    source.pipeline(
        [*datasets.streams(20), *datasets.newer_types(source, 20), ["SET", "large", "x" * 3_000_000]]
    )
    source.pipeline([["MULTI"], ["DEL", "text"], ["SELECT", 3], ["INCR", "n"], ["EXEC"], ["INCR", "n"]])
    source.pipeline(["XADD", "capped", "MAXLEN", "~", 5, "LIMIT", 1000, "*", "limit", n] for n in range(250))
    source("XTRIM", "capped", "MAXLEN", "~", 0, "LIMIT", 1000)

    for format in ("resp", "dump"):
        target = start(name)
        target.load(command("rct", "-f", format, "-s", aof_of(source)))
        # Up to 7.2, how many entries a group has read is not logged.
        assert without_counters(contents_of(target)) == without_counters(contents_of(source))
        assert libraries_of(target) == libraries_of(source)
    target = start(name)
    for options in ([], ["-r"]):
        run("rmt", "-s", aof_of(source), "-m", target.uri, *options)
        assert without_counters(contents_of(target)) == without_counters(contents_of(source))
        assert libraries_of(target) == libraries_of(source)
    for format in set(FORMATS) - {"resp", "dump"}:
        assert "--base-only" in failure("rct", "-f", format, "-s", aof_of(source), "-o", "out")
    assert "--base-only" in failure("rdt", "-b", aof_of(source), "-o", "out") and not Path("out").exists()
    if preamble == "yes":
        assert "left out the commands" in run("rdt", "-b", aof_of(source), "-o", "out", "--base-only").stderr
        assert contents_of(start(name, "out")) == base
    else:
        assert "AOF" in failure("rdt", "-b", aof_of(source), "-o", "out", "--base-only")


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.0", "redis-8.8", "valkey-9.1"])
def test_a_key_whose_first_deadline_has_passed_is_not_lost(name, start):
    source = logging_server(start, name)
    soon = int(time.time() * 1000) + 2500
    source.pipeline(
        ["SET", key, 1, "PXAT", soon] for key in ("renewed", "persisted", "ended", "moved", "swapped")
    )
    if source.has("field TTLs"):
        source("HSET", "hash", "renewed", 1, "ended", 2)
        source("HPEXPIREAT", "hash", soon, "FIELDS", 2, "renewed", "ended")
    rewrite(source)
    source("PEXPIREAT", "renewed", datasets.FUTURE, *([] if name == "redis-6.2" else ["GT"]))
    source.pipeline(
        [["PERSIST", "persisted"], ["INCR", "ended"], ["RENAME", "moved", "new"], ["MOVE", "new", 2]]
    )
    source.pipeline([["MOVE", "swapped", 4], ["SWAPDB", 4, 5], ["SET", "near", 1, "PX", 200_000]])
    source.pipeline([["SET", "logged", 1, "PXAT", soon], ["INCR", "logged"], ["PERSIST", "logged"]])
    if source.has("field TTLs"):
        source("HPEXPIREAT", "hash", datasets.FUTURE, "FIELDS", 1, "renewed")
    # The log must not get the deletions that would hide a deadline left postponed.
    source("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    wait_until(lambda: time.time() * 1000 > soon)

    targets = {format: start(name) for format in ("resp", "dump")}
    for format, target in targets.items():
        target.load(command("rct", "-f", format, "-s", aof_of(source)))
    targets["rmt"] = start(name)
    run("rmt", "-s", aof_of(source), "-m", targets["rmt"].uri)
    for target in targets.values():
        assert contents_of(target) == contents_of(source)
        assert {key for _, key in contents_of(target)} - {b"hash"} == {
            b"renewed",
            b"persisted",
            b"near",
            b"logged",
        }


def test_commands_are_filtered_and_renamed():
    log = write_commands(
        "SET user:1 a", "SET other b", "MSET other 1 user:2 2", "DEL user:1 other", "RENAME user:2 user:3",
        "MULTI", "SELECT 1", "SET user:4 c", "FLUSHDB", "EXEC", "FUNCTION DELETE lib",
    )  # fmt: skip
    assert passed_on(log, "-d", 0, "-k", "user:.*", "--rename-prefix", "user=u", "--map-db", "0=5") == [
        "select 5", "SET u:1 a", "MSET u:2 2", "DEL u:1", "RENAME u:2 u:3",
        "MULTI", "select 1", "EXEC", "FUNCTION DELETE lib",
    ]  # fmt: skip
    assert report_of("rct", "-f", "resp", "-s", log, "-d", 1)["commands"] == {
        "written": 5,
        "filtered": 5,
        "split": 0,
    }
    assert rct("dump", "-", input=gzip.compress(Path(log).read_bytes())) == rct("resp", log)


@pytest.mark.parametrize(
    "line, options, complaint",
    [
        ("RENAME other user:1", ["-k", "user:.*"], "joins covered keys"),
        ("JSON.SET user:1 . 1", ["-k", "user:.*"], "its keys are not known"),
        ("SORT user:1 BY w* STORE user:2", ["-k", "user:.*"], "its keys are not known"),
        ("FLUSHALL", ["-d", 0], "other databases"),
        ("FLUSHDB", ["--rename-prefix", "=x"], "every key"),
        ("DEL a", ["-t", "list"], "type or expiry"),
        ("XDELEX s IDS 1 1-1", ["--for", "redis-6.2"], "lacks this command"),
        ("FUNCTION FLUSH", ["-k", "user:.*"], "other libraries"),
    ],
)
def test_a_command_that_can_be_neither_sent_nor_dropped_stops_the_job(line, options, complaint):
    message = failure("rct", "-f", "resp", "-s", write_commands(line), *options, "-o", "out")
    assert complaint in message and "--base-only" in message


def test_an_automatic_message_id_cannot_be_replayed():
    log = write_commands("XADD s IDMPAUTO producer 5-0 a b")
    assert "--allow-loss" in failure("rct", "-f", "resp", "-s", log)
    assert passed_on(log, "--allow-loss") == ["select 0", "XADD s 5-0 a b"]


def test_a_failure_inside_a_transaction_discards_it(start):
    log = write_commands("MULTI", *["SET a " + "x" * 1000] * 600, "NEW.COMMAND a", "EXEC")
    target = start("redis-7.0")
    *codes, said = target.pipe(command("rct", "-f", "resp", "-s", log, "-k", "a"))
    assert codes == [1, 1] and "RDBKIT-FAILED" in said and "No replies" not in said and target("DBSIZE") == 0


def test_a_damaged_aof_fails_with_the_offset():
    base = rdb.dump(rdb.aux("aof-preamble", 1), rdb.text("k"), version=9, checksum=False)
    whole = base + encode("SET", "a", "b")
    assert commands_in(rct("resp", "-", input=whole))[-1] == [b"SET", b"a", b"b"]
    for size in range(len(base) + 1, len(whole)):
        assert f"offset {size}: the AOF is truncated" in failure(
            "rct", "-f", "resp", "-s", "-", input=whole[:size]
        )
    assert "inside a transaction" in failure("rct", "-f", "resp", "-s", write_commands("MULTI", "SET a b"))
    for damaged in (whole + b"junk", whole.replace(b"$1\r\na", b"$2\r\na"), base + b"junk"):
        assert "offset" in failure("rct", "-f", "resp", "-s", "-", input=damaged)


def test_a_manifest_gives_the_order_and_each_file_starts_in_database_0():
    write_commands("SELECT 2", "SET a 1", path="my aof.1")
    write_commands("SET b 2", path="2.incr")
    rdb.write(rdb.text("k"), path="base")
    lines = [
        'file "my\\x20aof.1" seq 1 type i startoffset 0',
        "# note",
        "file gone seq 1 type h",
        "type b seq 2 file base",
    ]
    Path("x.manifest").write_text("\r\n".join([*lines, "file 2.incr seq 2 type i"]))
    expected = ["select 0", "set k v", "select 2", "SET a 1", "select 0", "SET b 2"]
    assert passed_on(".") == passed_on("x.manifest") == expected
    Path("base").write_bytes(rdb.dump(rdb.aux("aof-preamble", 1), rdb.text("k")) + encode("DEL", "k"))
    assert keys_of(".", "--base-only") == [b"k"]
    for line, complaint in (
        ("file 3.incr seq 3 type i", "cannot open"),
        ("file ../x seq 3 type i", "x.manifest:5"),
    ):
        Path("x.manifest").write_text("\n".join([*lines, line]))
        assert complaint in failure("rct", "-f", "resp", "-s", ".")


@pytest.mark.parametrize("target_name", ["redis-6.2", "valkey-9.1", "cluster"])
def test_rmt_replays_commands_into_an_older_server_or_a_cluster(target_name, start):
    source = logging_server(start, "redis-8.8")
    target = Cluster(start) if target_name == "cluster" else start(target_name)
    traffic = Traffic(source, 5, tag="{one slot}")
    traffic.send(500)
    rewrite(source)
    traffic.send(2000)
    source.pipeline([["MSET", "a", 1, "b", 2, "c", 3], ["DEL", "a", "b"], ["SETEX", "d", 1000, 4]])
    run("rmt", "-s", aof_of(source), "-m", target.uri, "--allow-loss")
    run("rdt", "-b", source.uri, "-o", "wanted.rdb", "--for", target.name, "--allow-loss")
    run("rvt", "wanted.rdb", target.uri)
    assert not (target.size() if target_name == "cluster" else target("DBSIZE")) - source("DBSIZE")


def test_rmt_applies_each_command_once_over_a_bad_link(start, relay):
    target = start("redis-7.0")
    link = relay(target, cut_every=200_000)
    run("rmt", "-s", write_commands(*["INCR n"] * 50_000), "-m", link.uri, "--set", "retry_interval=20")
    assert link.cuts > 2 and target("KEYS", "*") == [b"n"] and target("GET", "n") == b"50000"


def test_rmt_lets_no_command_reach_the_own_keys_of_the_target(start):
    target = start("redis-7.0")
    target.pipeline([["RPUSH", "list", "own"], ["SET", "other", "own"]])
    arguments = ["-m", target.uri, "-s", write_commands("RPUSH list a")]
    assert '"list"' in failure("rmt", *arguments) and target("LLEN", "list") == 1
    run("rmt", *arguments, "-r")
    assert target("LRANGE", "list", 0, -1) == [b"a"]

    write_commands("FLUSHALL", "RPUSH list b")
    assert "FLUSHALL" in failure("rmt", *arguments, "-r") and target("DEL", "other") == 1
    run("rmt", *arguments, "-r")
    assert target("LRANGE", "list", 0, -1) == [b"b"]


def test_rmt_stops_at_a_command_that_a_cluster_cannot_run(start):
    cluster = Cluster(start)
    message = failure("rmt", "-s", write_commands("SET a 1", "RENAME a b"), "-m", cluster.uri)
    assert 'key "a": command RENAME' in message and cluster.size() == 0


def test_a_command_that_keeps_a_fields_ttl_does_so_after_the_base(start):
    source, target = logging_server(start, "redis-8.8"), start("redis-8.8")
    source("HSETEX", "h", "PXAT", datasets.FUTURE, "FIELDS", 1, "f", 1)
    rewrite(source)
    source("HINCRBYFLOAT", "h", "f", 0.5)
    run("rmt", "-s", aof_of(source), "-m", target.uri)
    assert target("HPEXPIRETIME", "h", "FIELDS", 1, "f") == [datasets.FUTURE]
