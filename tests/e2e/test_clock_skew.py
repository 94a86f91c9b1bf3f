"""Expiry is judged by the servers' clocks, whatever the clock of the host that runs the tool."""

import json

import pytest

from support import rdb
from support.contents import contents_of
from support.records import rft
from support.tools import failure, keys_of, rct, report_of, run

HOUR = 3600


@pytest.fixture
def source(start):
    server = start("redis-7.4")
    server("SET", "short", 1, "EX", 600)
    server("SET", "permanent", 1)
    server("HSET", "hash", "short", 1, "permanent", 2)
    server("HEXPIRE", "hash", 600, "FIELDS", 1, "short")
    return server


@pytest.mark.parametrize("denied", [[], ["-time"], ["-info"]])
@pytest.mark.parametrize("is_live", [True, False])
def test_rmt_keeps_live_keys_on_a_host_that_is_ahead(is_live, denied, source, start, preload):
    target = start("redis-7.4")
    target("ACL", "SETUSER", "default", *denied)
    origin = source.uri if is_live else source.save()
    with preload(CLOCK_OFFSET_SECONDS=HOUR):
        assert run("rmt", "-s", origin, "-m", target.uri, "--verify", "--drop-expired").stderr == ""
    assert contents_of(target) == contents_of(source)


def test_rmt_skips_expired_keys_on_a_host_that_is_behind(start, preload):
    target = start("redis-7.0")
    target("SET", "expired", "pre-existing")
    expired_at_ms = (int(target("TIME")[0]) - 60) * 1000
    dump = rdb.write(rdb.expiry(expired_at_ms) + rdb.text("expired"), rdb.text("live"))
    with preload(CLOCK_OFFSET_SECONDS=-HOUR):
        assert report_of("rmt", "-s", dump, "-m", target.uri, "-r")["keys"]["expired"] == 1
    assert target("GET", "expired") == b"pre-existing"


def test_rst_loads_live_keys_on_a_host_that_is_ahead(source, start, preload, rst):
    target = start("redis-7.4")
    with preload(CLOCK_OFFSET_SECONDS=HOUR):
        job = rst(source, target)
    job.until(lambda: target("EXISTS", "short", "permanent", "hash") == 3)
    assert target("HLEN", "hash") == 2


def test_rvt_reports_missing_live_keys_on_a_host_that_is_ahead(source, start, preload):
    target = start("redis-7.4", source.save())
    target("DEL", "short")
    target("HDEL", "hash", "short")
    with preload(CLOCK_OFFSET_SECONDS=HOUR):
        for origin in (source.uri, "dump.rdb"):
            assert b"2 differences" in run("rvt", origin, target.uri, code=1).stdout


def test_rft_and_rct_keep_live_keys_on_a_host_that_is_ahead(source, start, preload):
    target = start("redis-7.4")
    with preload(CLOCK_OFFSET_SECONDS=HOUR):
        rft(source, "file-export", "keys.jsonl")
        rft(target, "dump-import", "keys.jsonl")
        assert len(keys_of(source.uri, "--drop-expired")) == 3
        assert rct("dump", source.uri).count(b"restore") == 3
        source("ACL", "SETUSER", "default", "-time", "-pexpiretime")
        scanned = json.loads(rct("jsonl", source.uri, "--scan", "-k", "short"))
    source("ACL", "SETUSER", "default", "+@all")
    assert contents_of(target) == contents_of(source)
    assert scanned["expiry"] == pytest.approx(source("PEXPIRETIME", "short"), abs=5000)


def test_a_target_that_is_ahead_of_the_source_is_reported_before_the_first_write(source, start, preload):
    with preload(CLOCK_OFFSET_SECONDS=HOUR):
        target = start("redis-7.4")
    arguments = ["rmt", "-s", source.uri, "-m", target.uri]
    message = failure(*arguments)
    assert 'key "short": clock skew' in message and "3600 s ahead" in message and target("DBSIZE") == 0
    assert "3600 s ahead of" in run(*arguments, "-k", "permanent").stderr
    assert target("KEYS", "*") == [b"permanent"]
