"""rmt into one server: versions, existing keys, libraries, and what it checks before it writes."""

import random
import time
from pathlib import Path

import pytest

from support import datasets, rdb
from support.contents import Key, contents_of, libraries_of, without_counters
from support.losses import losses_between, what_is_left
from support.servers import MATRIX, free_port
from support.tools import failure, report_of, run

OTHER_LIBRARY = datasets.LIBRARY.replace(b"'hi'", b"'ho'")


def texts(count, prefix="k"):
    return [rdb.text(f"{prefix}{n}", n) for n in range(count)]


@pytest.mark.parametrize("target_name", MATRIX)
@pytest.mark.parametrize("source_name", MATRIX)
def test_every_version_migrates_into_every_other(source_name, target_name, start):
    source, target = datasets.fill(start(source_name)), start(target_name, sanitize_dump_payload="yes")
    losses = losses_between(source, target_name)
    arguments = ["rmt", "-s", source.uri, "-m", target.uri, "--verify"]
    if losses:
        assert f"{target_name} cannot hold" in failure(*arguments)
        assert contents_of(target) == {}
        arguments.append("--allow-loss")
    report = report_of(*arguments)

    assert report["losses"] == losses and report["comparison"]["differences"] == 0
    assert without_counters(contents_of(target)) == what_is_left(contents_of(source), target)
    assert libraries_of(target) == (libraries_of(source) if target.has("functions") else [])
    run("rvt", source.uri, target.uri, code=1 if set(losses) - {"idempotency"} else 0)


@pytest.mark.parametrize(
    "policy, field, command", [("lru", b"\xf8" + rdb.length(5000), "IDLETIME"), ("lfu", b"\xf9\x64", "FREQ")]
)
def test_usage_data_carries_over(policy, field, command, start):
    target = start("redis-7.0", maxmemory_policy=f"allkeys-{policy}", lfu_decay_time=0)
    run("rmt", "-s", rdb.write(field, rdb.text("k")), "-m", target.uri)
    assert target("OBJECT", command, "k") in ([100] if policy == "lfu" else range(4999, 5100))


def test_every_key_is_accounted_for(start):
    target = start("redis-7.0")
    dump = rdb.write(
        *texts(3), rdb.expiry(5), rdb.text("due"), rdb.text("other"), rdb.key(1, "k-empty", b"\x00")
    )
    keys = report_of("rmt", "-s", dump, "-m", target.uri, "--exclude", "other", "--verify")["keys"]
    assert keys == {"read": 6, "written": 3, "filtered": 1, "expired": 1, "skipped": 1, "failed": 0}


@pytest.mark.parametrize("acl", [[], ["-restore"], ["-set", "-mset", "-msetnx"], ["-restore", "-multi"]])
def test_existing_keys_fail_or_are_skipped_or_replaced(acl, start):
    source = datasets.fill_small_and_big(start("redis-7.0"))
    dump, wanted = source.save(), without_counters(contents_of(source))
    target = start("redis-7.0", proto_max_bulk_len="3mb")
    target("ACL", "SETUSER", "loader", "on", ">secret", "~*", "+@all", *acl)
    own = {
        (0, name): Key("set", {b"own"}) for name in (b"text", b"12345", b"hash:small", b"stream", b"big:list")
    }
    target.pipeline(["SADD", name, "own"] for _, name in own)
    kept = wanted | contents_of(target)
    arguments = ["rmt", "-s", dump, "-m", f"redis://loader:secret@{target.address}"]

    report = report_of(*arguments, code=1)
    assert report["existing"]["keys"] == report["keys"]["skipped"] == len(own)
    assert all(f'"{name.decode()}"' in report["failures"][0]["message"] for _, name in own)
    assert without_counters(contents_of(target)) == kept
    target("DEL", "big:zset")
    assert report_of(*arguments, "--skip-existing", "--verify")["keys"]["written"] == 1
    assert without_counters(contents_of(target)) == kept
    for _ in range(2):
        run(*arguments, "-r", "--verify")
        assert without_counters(contents_of(target)) == wanted


def test_libraries_are_replaced_only_when_that_is_meant(start):
    source, target = datasets.fill(start("redis-7.0")), start("redis-7.0")
    target("FUNCTION", "LOAD", OTHER_LIBRARY)
    arguments = ["rmt", "-s", source.save(), "-m", target.uri, "--verify"]

    assert "greetings" in failure(*arguments)
    for options in (["--skip-existing"], ["-r", "-k", "text"], ["-r", "-t", "hash"]):
        assert "greetings" in run(*arguments, *options).stderr
        assert libraries_of(target) == [OTHER_LIBRARY]
    for options in (["-r"], ["-r", "-k", "text", "--functions"]):
        target("FUNCTION", "LOAD", "REPLACE", OTHER_LIBRARY)
        run(*arguments, *options)
        assert libraries_of(target) == [datasets.LIBRARY]


def test_databases_and_names_are_mapped_and_collisions_refused(start):
    target = start("redis-7.0")
    dump = rdb.write(
        rdb.select(2), rdb.text("a", "two"), rdb.select(20), rdb.text("a", "twenty"), rdb.text("b")
    )
    arguments = ["rmt", "-s", dump, "-m", target.uri]
    assert "database 20" in failure(*arguments) and "--map-db" in failure(*arguments)
    for options in ([], ["-r"]):
        assert 'key "a": duplicate' in failure(*arguments, "--map-db", "20=2", *options)
    assert contents_of(target) == {}

    run(*arguments, "--map-db", "20=2", "--rename-prefix", "=x:", "--on-duplicate", "last", "--verify")
    assert contents_of(target) == {(2, b"x:a"): Key("string", b"twenty"), (2, b"x:b"): Key("string", b"v")}


def test_a_dump_that_another_tool_merged_is_searched_for_duplicates(start):
    dump = rdb.write(rdb.select(0), rdb.text("a", 1), rdb.select(0), rdb.text("a", 2))
    assert "duplicate" in failure("rmt", "-s", dump, "-m", start("redis-7.0").uri, "-r")


@pytest.mark.parametrize("damage", ["cut", "flipped", "inside a value"])
@pytest.mark.parametrize("options", [["-s", "dump.rdb"], ["-s", "-"], ["-s", "dump.rdb", "--bulk"]])
def test_a_damaged_dump_writes_nothing(damage, options, start):
    target = start("redis-7.0")
    bad = rdb.key(16, "h", rdb.string(rdb.listpack(b"f", b"v")[:-1] + b"\x00"))
    data = rdb.dump(*texts(9000), *([bad] if damage == "inside a value" else []))
    data = {"cut": data[:-20], "flipped": data[:-12] + b"x" + data[-11:]}.get(damage, data)
    Path("dump.rdb").write_bytes(data)
    assert "offset" in failure("rmt", *options, "-m", target.uri, input=data)
    assert target("DBSIZE") == target.calls("replicaof") == 0


def test_a_dry_run_lists_the_losses_and_writes_nothing(start):
    source, target = datasets.fill(start("redis-7.4")), start("redis-6.2")
    arguments = ["rmt", "-s", source.save(), "-m", target.uri, "--dry-run"]
    done = run(*arguments, code=1)
    assert b'db 0, key "ttl:small": would lose hash field TTLs: 2\n' in done.stdout
    assert "hash field TTLs (4), function libraries (1)" in done.stderr
    assert b"would lose function libraries: 1" in run(*arguments, "--allow-loss").stdout
    assert target.info("rdb_changes_since_last_save") == "0" and target.calls("restore") == 0


@pytest.mark.parametrize(
    "rules, cause",
    [
        (["~*", "+@read", "+@connection", "+multi", "+exec", "+discard"], "NOPERM"),
        (["~other:*", "+@all"], "NOPERM"),
    ],
)
def test_permissions_are_checked_first(rules, cause, start):
    target = start("redis-7.0")
    target("ACL", "SETUSER", "loader", "on", ">secret", *rules)
    for options in ([], ["--dry-run"]):
        message = failure(
            "rmt", "-s", rdb.write(*texts(5)), "-m", f"redis://loader:secret@{target.address}", *options
        )
        assert cause in message and 'key "k0"' in message and "secret" not in message


def test_a_refusal_names_the_key_in_the_words_of_the_server(start):
    target = start("redis-7.0")
    target("ACL", "SETUSER", "default", "resetkeys", "~k*")
    report = report_of("rmt", "-s", rdb.write(*texts(500), rdb.text("denied")), "-m", target.uri, code=1)
    assert report["failures"][0]["key"] == "denied" and "NOPERM" in report["failures"][0]["message"]
    assert report["keys"]["failed"] >= 1 and 2 * report["keys"]["read"] == sum(report["keys"].values())


def test_a_replica_is_refused(start):
    target = start("redis-7.0", conf=f"replicaof 127.0.0.1 {free_port()}")
    assert "READONLY" in failure("rmt", "-s", rdb.write(*texts(1)), "-m", target.uri)


def test_a_string_above_the_bulk_limit_is_refused_first(start):
    target = start("redis-7.0", proto_max_bulk_len="1mb")
    dump = rdb.write(rdb.text("k"), rdb.text("long", random.Random(1).randbytes(2 << 20)), checksum=False)
    message = failure("rmt", "-s", dump, "-m", target.uri)
    assert 'key "long"' in message and "proto-max-bulk-len" in message and target("DBSIZE") == 0


def test_too_little_memory_is_refused_and_eviction_is_a_failure(start):
    source = start("redis-7.0")
    source("DEBUG", "POPULATE", 60_000, "key", 100)
    target = start("redis-7.0", maxmemory="4mb", maxmemory_policy="allkeys-random")
    arguments = ["rmt", "-s", source.save(), "-m", target.uri]
    assert "lacks memory" in failure(*arguments) and target("DBSIZE") == 0

    report = report_of(*arguments, "--allow-loss")
    assert report["losses"]["evicted_keys"] == int(target.info("evicted_keys")) > 0
    assert "evicted" in failure(*arguments, "-r", "-k", "key:.*[12]")


@pytest.mark.parametrize("option, rate", [("--max-keys-per-sec", 4000), ("--max-bytes-per-sec", 30_000)])
def test_rate_limits_hold_for_the_target(option, rate, start):
    target = start("redis-7.0")
    began = time.monotonic()
    run("rmt", "-s", rdb.write(*texts(2000)), "-m", target.uri, option, rate)
    assert time.monotonic() - began > 0.4 and target("DBSIZE") == 2000


def test_a_limited_target_never_holds_the_source_back(start, launch):
    source, target = start("redis-7.0"), start("redis-7.0")
    source("DEBUG", "POPULATE", 200_000)
    job = launch("rmt", "-s", source.uri, "-m", target.uri, "--max-bytes-per-sec", 1000)
    job.until(lambda: source.info("sync_full") == "1" and source.info("connected_slaves") == "0")
    assert target("DBSIZE") < 200_000


def test_a_managed_source_is_scanned(start):
    source, target = start(
        "redis-7.0", conf='rename-command PSYNC ""\nrename-command SYNC ""\nrename-command CONFIG ""'
    ), start("redis-7.2")
    datasets.fill(source)
    assert "--scan" in failure("rmt", "-s", source.uri, "-m", target.uri)
    run("rmt", "-s", source.uri, "-m", target.uri, "--scan")
    run("rvt", source.uri, target.uri)


def test_tls_with_a_private_ca_and_a_client_certificate(start, certs):
    port = free_port()
    files = {"tls_cert_file": certs / "server.crt", "tls_key_file": certs / "server.key"}
    target = start("redis-7.0", tls_port=port, tls_ca_cert_file=certs / "ca.crt", **files)
    arguments = ["rmt", "-s", rdb.write(*texts(5000)), "--verify", "-m"]
    assert "not trusted" in failure(*arguments, f"rediss://127.0.0.1:{port}")
    uri = f"rediss://127.0.0.1:{port}?cacert={certs}/ca.crt&cert={certs}/client.crt&key={certs}/client.key"
    assert "TLS" in failure(*arguments, uri, "--bulk")
    run(*arguments, uri)
    assert target("DBSIZE") == 5000


def test_verify_finds_a_key_that_was_changed(start, relay):
    def spoil(words):
        return [b"bad" if word == b"good" else word for word in words]

    proxy = relay(start("redis-7.0"), censor=spoil)
    done = run("rmt", "-s", rdb.write(rdb.text("k", "good")), "-m", proxy.uri, "--verify", code=1)
    assert done.stdout.startswith(b'db 0, key "k": the value differs')


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["-m", "redis://h", "-c", "nodes.conf"],
        ["-c", "missing.conf"],
        ["-m", "dump.rdb"],
        ["-m", "redis://h", "-r", "--skip-existing"],
    ],
)
def test_a_wrong_command_line_exits_2(arguments):
    failure("rmt", "-s", rdb.write(), *arguments, code=2)
