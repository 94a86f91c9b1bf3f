"""Servers that forbid PSYNC."""

import socket
import subprocess

import pytest

from support import datasets, rdb
from support.contents import contents_of, libraries_of
from support.mock import MockSource
from support.resp import encode
from support.servers import MATRIX, free_port, wait_until
from support.tools import command, failure, keys_of, report_of, run


def scanned(source, start, uri=None):
    assert run("rdt", "-b", uri or source.uri, "--scan", "-o", "backup.rdb").stderr == ""
    return start(source.name, "backup.rdb", sanitize_dump_payload="yes")


def calls(server, name):
    return int(server.info(f"cmdstat_{name}").partition(",")[0].removeprefix("calls=") or 0)


@pytest.mark.parametrize("name", MATRIX)
def test_a_scan_holds_what_the_server_holds(name, start):
    assert contents_of(scanned(start(name), start)) == {}
    source = datasets.fill(start(name))
    restored = scanned(source, start, source.uri + "?scanStep=7")
    assert contents_of(restored) == contents_of(source) and libraries_of(restored) == libraries_of(source)
    assert source.info("sync_full") == "0"


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.0", "redis-8.8", "valkey-9.1"])
def test_big_keys_are_read_in_pieces(name, start):
    source = start(name)
    texts = [f"{n:080}" for n in range(70_000)]
    source("SET", "string", "x" * (5 << 20), "PXAT", datasets.FUTURE)
    source("RPUSH", "list", *texts, 7)
    source("SADD", "set", *texts)
    source("ZADD", "zset", "inf", "top", *(word for n, text in enumerate(texts) for word in (n / 3, text)))
    source("HSET", "hash", *(word for text in texts for word in (text, -1)))
    if source.has("field TTLs"):
        source("HPEXPIREAT", "hash", datasets.FUTURE, "FIELDS", 9, *texts[:9])
    for n, text in enumerate(texts):
        fields = ["n", (-3) ** (n % 40), "f", datasets.DISPUTED if n == 500 else text] + ["more", 1] * (
            n % 7 == 0
        )
        texts[n] = ["XADD", "stream", f"{n + 1}-{n % 5}", *fields]
    source.pipeline(texts)
    source("XGROUP", "CREATE", "stream", "g", 0)
    source("XREADGROUP", "GROUP", "g", "c", "COUNT", 100, "STREAMS", "stream", ">")
    source("XDEL", "stream", "2-1")
    source("SET", "small", "v")

    assert contents_of(scanned(source, start)) == contents_of(source)
    # On 6.2, one more tells the RDB version.
    assert calls(source, "dump") == (2 if name == "redis-6.2" else 1)


def test_a_big_list_that_keeps_changing_loses_no_element(start):
    source = start("redis-7.0")
    source("RPUSH", "queue", *(f"{n:080}" for n in range(70_000)))
    with subprocess.Popen(command("rdt", "-b", source.uri, "--scan", "-o", "backup.rdb")) as job:
        while job.poll() is None:
            source("LMOVE", "queue", "queue", "LEFT", "RIGHT")
    elements = start("redis-7.0", "backup.rdb")("LRANGE", "queue", 0, -1)
    assert job.returncode == 0 and sorted(map(int, elements)) == list(range(70_000))


def test_optional_commands_may_be_denied(start):
    source = datasets.fill(start("redis-7.0"))
    source("SADD", "big", *range(50_000))
    allowed = ["+scan", "+dump", "+pttl", "+select", "+type", "+scard", "+sscan"]
    source("ACL", "SETUSER", "reader", "on", ">pw", "~*", *allowed)
    arguments = ["rdt", "-b", f"redis://reader:pw@{source.address}", "--scan", "-o", "backup.rdb"]
    assert "any function libraries are missing" in failure(*arguments)
    arguments.append("--allow-loss")
    assert "any function libraries are missing" in run(*arguments).stderr
    restored, held = contents_of(start("redis-7.0", "backup.rdb")), contents_of(source)
    assert {name: key.value for name, key in restored.items()} == {
        name: key.value for name, key in held.items()
    }
    assert (
        restored[0, b"12345"].expiry == pytest.approx(datasets.FUTURE, abs=5000)
        and calls(source, "sscan") > 1
    )

    source("ACL", "SETUSER", "reader", "resetkeys", "~[^l]*", "~")
    assert 'of "list": NOPERM' in failure(*arguments)


def test_keys_that_come_twice_or_vanish():
    payload = b"\x00" + rdb.string("v") + b"\x09\x00"
    payload += rdb.crc64(payload)

    def answer(words):
        if words[0] == b"SCAN":
            return [b"*2\r\n$1\r\n%b\r\n" % (b"7" if words[1] == b"0" else b"0"), encode("twice", "gone")]
        if words[0] == b"DUMP":
            return [b"$-1\r\n" if words[1] == b"gone" else encode(payload)[4:]]
        if words[0] == b"PTTL":
            return [b":-2\r\n" if words[1] == b"gone" else b":-1\r\n"]
        return [b"-ERR unknown command\r\n"]

    with MockSource(answer) as source:
        assert keys_of(source.uri, "--scan") == [b"twice"]


def test_the_key_rate_holds_a_scan_back(start):
    source = start("redis-7.0")
    source("DEBUG", "POPULATE", 500)
    report = report_of("rct", "-f", "count", "-s", source.uri, "--scan", "--max-keys-per-sec", 1000)
    assert report["keys"]["read"] == 500 and report["seconds"] > 0.4


def test_libraries_that_are_known_to_be_missing_are_a_loss(start):
    source = start("redis-7.0")
    source.pipeline([["SET", "k", 1], ["ACL", "SETUSER", "default", "-function|dump"]])
    arguments = ["rdt", "-b", source.uri, "--scan", "-o", "backup.rdb"]
    assert run(*arguments).stderr == ""
    source("FUNCTION", "LOAD", datasets.LIBRARY)
    assert "libraries (1) are missing" in failure(*arguments)
    assert "libraries (1) are missing" in run(*arguments, "--allow-loss").stderr
    assert keys_of(source.uri, "--scan") == [b"k"]


def test_a_server_that_is_loading_is_waited_for(start):
    source = start("redis-7.0", key_load_delay=500, loading_process_events_interval_bytes=1024)
    source.pipeline([["DEBUG", "POPULATE", 2000], ["SELECT", 3], ["SET", "last", 1]])
    with socket.create_connection(("127.0.0.1", source.port)) as link:
        link.sendall(encode("DEBUG", "RELOAD"))
        wait_until(lambda: source.info("loading") == "1")
        assert len(keys_of(source.uri, "--scan")) == 2001


def test_a_replica_without_its_master(start):
    source = start("redis-7.0")
    source("REPLICAOF", "127.0.0.1", free_port())
    arguments = ["rct", "-f", "key", "-s", source.uri, "--scan", "--set", "retries=1"]
    assert "nothing from its master" in failure(*arguments)
    source.pipeline([["CONFIG", "SET", "replica-read-only", "no"], ["SET", "k", 1]])
    assert "may be stale" in run(*arguments).stderr


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.2"])
def test_a_server_above_its_maxmemory(name, start):
    source = start(name)
    source.pipeline([["SET", "k", 1], ["CONFIG", "SET", "maxmemory", 1]])
    assert keys_of(source.uri, "--scan") == [b"k"]
