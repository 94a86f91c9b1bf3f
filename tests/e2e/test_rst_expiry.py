"""No key is lost or changed by expiry on the target, however far rst lags."""

import signal
import time

import pytest

from support.contents import contents_of
from support.datasets import FUTURE
from support.traffic import now_ms


def make_keys(source, at):
    for name in ("renewed", "persisted", "renamed", "counter", "left"):
        source("SET", name, 5, "PXAT", at)
    if source.has("field TTLs"):
        source("HSET", "hash", "renewed", 1, "counter", 5, "lasting", 1)
        source("HPEXPIREAT", "hash", at, "FIELDS", 2, "renewed", "counter")


def renew(source):
    source.pipeline(
        [
            ["PEXPIREAT", "renewed", FUTURE],
            ["PERSIST", "persisted"],
            ["INCR", "counter"],
            ["PERSIST", "counter"],
        ]
    )
    source.pipeline([["RENAME", "renamed", "new name"], ["PERSIST", "new name"], ["INCR", "fresh"]])
    if source.has("field TTLs"):
        source("HINCRBY", "hash", "counter", 1)
        source("HPEXPIREAT", "hash", FUTURE, "FIELDS", 2, "renewed", "counter")
    assert source("GET", "counter") == b"6", "the test was too slow"


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.4", "valkey-9.1"])
@pytest.mark.parametrize("grace", ["55s", "200ms"], ids=["within the grace", "beyond it"])
@pytest.mark.parametrize("delay", ["slow snapshot", "killed", "frozen", "stalled target"])
def test_a_key_that_is_renewed_in_time_survives(name, grace, delay, start, rst):
    source, target = start(name), start(name)
    options = ["--ttl-grace", grace]
    if delay == "slow snapshot":
        source("DEBUG", "POPULATE", 2200)
        make_keys(source, at := now_ms() + 1500)
        job = rst(source, target, *options, "--max-keys-per-sec", 1000)
        job.until(lambda: target("DBSIZE") > 0)
    else:
        job = rst(source, target, *options).streams(source, target)
        make_keys(source, at := now_ms() + 1500)
        job.sees(source, target)
    if delay == "stalled target":
        target.signal(signal.SIGSTOP)
    elif delay != "slow snapshot":
        job.signal(signal.SIGKILL if delay == "killed" else signal.SIGSTOP)
    renew(source)
    time.sleep((at + 500 - now_ms()) / 1000)
    target.signal(signal.SIGCONT)
    job = rst(source, target, *options) if delay == "killed" else job.signal(signal.SIGCONT)
    job.sees(source, target).finish()
    assert contents_of(target) == contents_of(source) and not target("EXISTS", "left")


def test_an_abandoned_job_leaves_deadlines_less_than_a_minute_late(start, rst):
    source, target = start("redis-7.4"), start("redis-7.4")
    source.pipeline(
        [
            ["SET", "loaded", 1, "PXAT", FUTURE],
            ["HSET", "h", "f", 1],
            ["HPEXPIREAT", "h", FUTURE, "FIELDS", 1, "f"],
        ]
    )
    job = rst(source, target).streams(source, target)
    source("SET", "streamed", 1, "PXAT", FUTURE)
    job.sees(source, target).kill()
    deadlines = [
        target("PEXPIRETIME", "loaded"),
        target("PEXPIRETIME", "streamed"),
        *target("HPEXPIRETIME", "h", "FIELDS", 1, "f"),
    ]
    assert all(FUTURE < at < FUTURE + 60_000 for at in deadlines)


def test_a_finish_that_is_cut_short_takes_the_grace_off_only_once(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    source.pipeline(["SET", n, 1, "PXAT", FUTURE + n] for n in range(3000))
    job = rst(source, target, "--max-bytes-per-sec", "150kB").streams(source, target)
    job.signal(signal.SIGINT).until(lambda: target.calls("pexpireat") > 0)
    job.kill()
    source("RENAME", 7, "seven")
    rst(source, target).sees(source, target).finish()
    assert contents_of(target) == contents_of(source)
