"""rft against clusters, TLS, and targets in trouble."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import datasets
from support.cluster import Cluster
from support.records import hashes, rft, save
from support.relay import without
from support.servers import free_port
from support.tools import command, failure, run

COUNT = 30_000
HSET = ["hset", "-p", "u", "-k", "id"]
RPUSH = ["rpush", "-p", "l", "-k", "group", "-m", "id"]


@pytest.fixture
def rows():
    return [
        "file-import",
        save("a.csv", "id,group\n" + "".join(f"{n},{n % 100}\n" for n in range(COUNT))),
        "--header",
    ]


def test_a_cluster_takes_each_push_once_while_slots_move(rows, start, launch):
    cluster = Cluster(start)
    job = launch(
        "rft", "-u", cluster.nodes[0].uri, *rows, "--max-keys-per-sec", 30_000, *RPUSH, *HSET, "--replace"
    )
    job.until(lambda: cluster.size() > 100)
    for group in range(12):
        cluster.move(cluster("CLUSTER", "KEYSLOT", f"l:{group}"), cluster.masters[group % 3])
    job.end()
    assert cluster.size() == COUNT + 100
    for group in range(100):
        assert cluster("LRANGE", f"l:{group}", 0, -1) == [b"%d" % n for n in range(group, COUNT, 100)]
    exported = run("rft", "-u", cluster.nodes[1].uri, "file-export", "-t", "jsonl").stdout
    assert exported.count(b"\n") == COUNT + 100
    run(
        "rft",
        "-c",
        "-p",
        cluster.nodes[0].port,
        *rows,
        "--max",
        99,
        "--multi-exec",
        "del",
        "-p",
        "l",
        "-k",
        "id",
    )
    assert cluster.size() == COUNT + 1


def test_a_lost_link_is_mended_only_where_that_is_safe(rows, start, relay):
    server = start("redis-7.0")
    link = relay(server, cut_every=900_000)
    rft(link, *rows, "--set", "retry_interval=1", *HSET)
    assert link.cuts > 0 and server("DBSIZE") == COUNT
    said = rft(relay(server, cut_every=300_000), *rows, *RPUSH, code=1).stderr
    assert "would add their data twice" in said and "; between " in said
    pushed = server("LRANGE", "l:0", 0, -1)
    assert len(set(pushed)) == len(pushed)


def test_a_refused_command_is_a_bad_record(start):
    server = start("redis-7.0")
    server("SET", "u:2", "text")
    words = ["file-import", save("a.csv", "id\n1\n2\n3"), "--header"]
    said = rft(server, *words, *HSET, "expire", "-p", "u", "-k", "id", code=1).stderr
    assert 'a.csv: line 3: 127.0.0.1:%d refused HSET of "u:2": WRONGTYPE' % server.port in said
    assert said.endswith("; 2 records were written\n")
    assert "skipped" in rft(server, *words, "--skip-limit", 1, *HSET).stderr


def test_waits_for_memory_and_keeps_the_order(start, launch):
    server = start("redis-7.0", maxmemory=1)
    job = launch(
        "rft",
        "-u",
        server.uri,
        "file-import",
        save("a.csv", "id\n1\n2"),
        "--header",
        *HSET,
        "expire",
        "-p",
        "u",
        "-k",
        "id",
    )
    job.until(lambda: "out of memory" in job.said)
    server("CONFIG", "SET", "maxmemory", 0)
    job.end()
    assert server("TTL", "u:1") > 0 and server("TTL", "u:2") > 0


def test_evictions_fail_the_job(rows, start):
    server = start("redis-7.0", maxmemory="2mb", maxmemory_policy="allkeys-random")
    assert "evicted" in rft(server, *rows, *HSET, code=1).stderr


def test_a_proxy_without_transactions_or_info(start, relay):
    server = start("redis-7.0")
    done = rft(
        relay(server, without("MULTI", "EXEC", "INFO", "CONFIG")),
        "file-import",
        save("a.csv", "id\n1"),
        "--header",
        *HSET,
    )
    assert hashes(server) == {"u:1": {"id": "1"}} and done.stderr == ""


def without_info(server, *rules):
    server("ACL", "SETUSER", "default", "-info", *rules)
    return server


def test_a_target_that_cannot_tell_of_evictions_is_asked_for_the_keys(rows, start):
    server = without_info(start("redis-7.0", maxmemory="2mb", maxmemory_policy="allkeys-random"))
    for lasting in ([], ["expire", "-p", "u", "-k", "id", "--ttl", 3_600_000]):
        assert "had confirmed are gone" in rft(server, *rows, *HSET, *lasting, code=1).stderr

    server("FLUSHALL")
    rft(server, *rows, "--allow-loss", "--report", "report.json", *HSET)
    evicted = json.loads(Path("report.json").read_text())["losses"]["evicted_keys"]
    # Asking takes memory too, and so evicts some keys that were found.
    gone = COUNT - server("DBSIZE")
    assert gone / 2 <= evicted <= gone

    without_info(server, "-exists")
    server("FLUSHALL")
    assert "evictions and restarts cannot be seen" in rft(server, *rows, *HSET, code=1).stderr
    assert server("DBSIZE") == 0


@pytest.mark.parametrize("ending", [["del"], ["expire", "--ttl", 1]], ids=lambda words: words[0])
def test_keys_that_the_import_itself_ends_are_not_missed(ending, rows, start):
    server = without_info(start("redis-7.0"))
    assert rft(server, *rows, *HSET, *ending, "-p", "u", "-k", "id", *RPUSH).stderr == ""
    assert len(server("KEYS", "l:*")) == 100


def test_a_consumed_queue_cannot_be_told_from_an_evicted_one_without_info(start, launch):
    server = without_info(start("redis-7.0"))
    words = ["file-import", save("a.csv", "id,group\n1,a"), "--header", "--sleep", 500, *RPUSH]
    job = launch("rft", "-u", server.uri, *words)
    job.until(lambda: server("LPOP", "l:a"))
    assert "--allow-loss" in job.end(1)


def test_restored_keys_are_asked_for_in_their_databases(start):
    source, target = start("redis-8.8"), without_info(start("redis-8.8"))
    run("rft", "file-export", "keys.jsonl", "--source", datasets.fill_small_and_big(source).save())
    assert rft(target, "dump-import", "keys.jsonl").stderr == ""
    target("ACL", "SETUSER", "default", "+info")
    lookups = ["exists", "strlen", "llen", "scard", "zcard", "hlen", "xlen"]
    assert sum(map(target.calls, lookups)) > target("DBSIZE") > 0


def test_batches_wait(start):
    server = start("redis-7.0")
    words = ["file-import", save("a.csv", "id\n1\n2\n3\n4"), "--header", "-b", 2]
    began = time.monotonic()
    rft(server, *words, "--sleep", 100, "--multi-exec", *HSET)
    assert time.monotonic() - began > 0.2 and server.calls("hset") == 4
    assert (
        "only 0 of 1 replicas"
        in rft(server, *words, "--wait-replicas", 1, "--wait-timeout", 10, *HSET, code=1).stderr
    )


def test_tls_with_an_encrypted_key(start, certs):
    port = free_port()
    server = start(
        "redis-7.0",
        tls_port=port,
        tls_ca_cert_file=certs / "ca.crt",
        tls_cert_file=certs / "server.crt",
        tls_key_file=certs / "server.key",
    )
    subprocess.run(
        ["openssl", "pkey", "-in", certs / "client.key", "-aes128", "-passout", "pass:word", "-out", "key"],
        check=True,
    )
    words = [
        "-p",
        port,
        "--tls",
        "--cert",
        certs / "client.crt",
        "--key",
        "key",
        "--key-pwd",
        "word",
        "file-import",
        save("a.csv", "id\n1"),
        "--header",
    ]
    assert "certificate" in failure("rft", *words, *HSET)
    for trust in (["--cacert", certs / "ca.crt"], ["--insecure"], ["--tls-verify", "NONE"]):
        run("rft", *words, *trust, *HSET)
    assert server.calls("hset") == 3


@pytest.mark.parametrize("typed, code", [(b"se cret\n", 0), (b"\x03", 130)])
def test_the_password_is_asked_for(typed, code, start):
    server = start("redis-7.0")
    server("CONFIG", "SET", "requirepass", "se cret")
    words = command(
        "rft", "-u", server.uri, "--pass=", "file-import", save("a.jsonl", '{"a":1}'), "set", "-p", "k"
    )
    child, screen = pty.fork()
    if child == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.alarm(60)
        os.execv(words[0], words)
    assert os.read(screen, 99) == f"Password for {server.address}: ".encode()
    os.write(screen, typed)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == code and b"cret" not in os.read(screen, 999)
    os.close(screen)
    assert server("EXISTS", "k") == (code == 0)
