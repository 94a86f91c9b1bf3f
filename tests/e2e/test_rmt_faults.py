"""rmt against targets that lack commands, refuse for a while, lose their link or change their masters."""

import signal
from pathlib import Path

import pytest

from support import datasets, rdb
from support.cluster import Cluster
from support.contents import contents_of, libraries_of, without_counters
from support.relay import without
from support.servers import wait_until
from support.tools import failure, report_of, run

QUICK = ["--set", "retry_interval=20"]


@pytest.fixture
def many(start):
    """A dump of 20,000 keys, of which some expire and some are lists."""
    source = start("redis-7.0")
    source("DEBUG", "POPULATE", 18_000, "key", 50)
    source.pipeline(["RPUSH", f"list:{n}", 1, 2, 3] for n in range(2000))
    source.pipeline(["PEXPIREAT", f"key:{n}", datasets.FUTURE] for n in range(2000))
    source("FUNCTION", "LOAD", datasets.LIBRARY)
    return source.save("many.rdb")


@pytest.fixture
def long_list(start):
    source = start("redis-7.0", rdbcompression="no")
    source("RPUSH", "long", *(f"{n:040}" for n in range(100_000)))
    source("PEXPIREAT", "long", datasets.FUTURE)
    return source.save("long.rdb")


@pytest.mark.parametrize("name", ["redis-6.2", "redis-8.8", "valkey-9.1"])
@pytest.mark.parametrize(
    "missing",
    [
        ["RESTORE"],
        ["INFO", "CLUSTER", "CONFIG"],
        ["INFO", "CLUSTER", "CONFIG", "MULTI", "MODULE", "RESTORE", "MSETNX"],
    ],
    ids=["no restore", "no info", "hardly anything"],
)
def test_a_proxy_gets_the_same_data(name, missing, start, relay):
    source, target = datasets.fill(start(name), size=40), start(name)
    proxy = relay(target, censor=without(*missing))
    named = ["--for", name] if "MULTI" in missing else []
    run("rmt", "-s", source.save(), "-m", proxy.uri, *named)
    assert without_counters(contents_of(target)) == without_counters(contents_of(source))
    assert libraries_of(target) == libraries_of(source)


def test_a_proxy_may_hang_up_on_what_it_lacks(start, relay):
    source, target = datasets.fill(start("redis-6.2"), size=40), start("redis-7.0")
    proxy = relay(
        target, censor=without("INFO", "CLUSTER", "CONFIG", "MULTI", "MODULE", "DBSIZE", hangs_up=True)
    )
    run("rmt", "-s", source.save(), "-m", proxy.uri, *QUICK)
    run("rvt", source.uri, target.uri)


@pytest.mark.parametrize("options", [["-l"], []])
def test_a_target_whose_restore_takes_no_options(options, start, relay):
    def as_redis_2_8(words):
        is_newer = len(words) > 4 if words[0].lower() == b"restore" else b"pxat" in words
        assert not (is_newer and options)
        return b"-ERR wrong number of arguments\r\n" if is_newer else words

    source, target = datasets.fill(start("redis-7.0"), size=40), start("redis-7.0")
    target("SET", "list", "old")
    run("rmt", "-s", source.save(), "-m", relay(target, censor=as_redis_2_8).uri, "-r", *options)
    assert contents_of(target) == contents_of(source)


@pytest.mark.parametrize(
    "code", ["LOADING", "BUSY", "CLUSTERDOWN", "TRYAGAIN", "NOREPLICAS", "MASTERDOWN", "MISCONF", "OOM"]
)
def test_temporary_refusals_are_waited_out(code, start, relay):
    left = {b"restore": 9, b"SELECT": 3, b"set": 3, b"msetnx": 1}

    def refuse_at_first(words):
        left[words[0]] = left.get(words[0], 0) - 1
        return f"-{code} not now\r\n".encode() if left[words[0]] >= 0 else words

    source, target = datasets.fill(start("redis-7.0"), size=40), start("redis-7.0")
    said = run("rmt", "-s", source.save(), "-m", relay(target, censor=refuse_at_first).uri).stderr
    assert contents_of(target) == contents_of(source) and ("out of memory" in said) == (code == "OOM")


def test_a_refusal_that_lasts_fails_the_job(start):
    target = start("redis-7.0", min_replicas_to_write=1)
    message = failure("rmt", "-s", rdb.write(rdb.text("k")), "-m", target.uri, "--set", "timeout=300")
    assert 'key "k"' in message and "NOREPLICAS" in message


@pytest.mark.parametrize("options", [[], ["-r"]])
@pytest.mark.parametrize("acl", [[], ["-restore"], ["-dump"]])
def test_lost_links_neither_lose_nor_repeat_a_key(options, acl, many, start, relay):
    target = start("redis-7.0")
    target("ACL", "SETUSER", "default", *acl)
    link = relay(target, cut_every=700_000)
    report = report_of("rmt", "-s", many, "-m", link.uri, *options, *QUICK)
    assert link.cuts > 1 and report["keys"]["written"] == 20_000
    run("rvt", many, target.uri)


def test_a_lost_link_does_not_make_an_existing_key_ours(many, start, relay):
    target = start("redis-7.0")
    target.pipeline(["SET", f"key:{n}", "own"] for n in range(0, 18_000, 100))
    report = report_of("rmt", "-s", many, "-m", relay(target, cut_every=700_000).uri, *QUICK, code=1)
    assert report["existing"]["keys"] == 180 and target("GET", "key:500") == b"own"


def test_a_limit_that_the_target_keeps_to_itself_is_found(long_list, start):
    target = start("redis-7.0", proto_max_bulk_len="1mb", conf='rename-command CONFIG ""')
    run("rmt", "-s", long_list, "-m", target.uri, "--verify", *QUICK)
    assert target("KEYS", "*") == [b"long"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_half_a_value_is_never_shown_and_never_stays(number, long_list, start, launch):
    target = start("redis-7.0", proto_max_bulk_len="1mb")
    arguments = ["rmt", "-s", long_list, "-m", target.uri]
    job = launch(*arguments, "--max-bytes-per-sec", "500kB")
    (staging,) = job.until(lambda: target("KEYS", "*"))
    assert staging.startswith(b"rdbkit:staging:") and target("TTL", staging) > 0
    job.signal(number).end(130 if number == signal.SIGINT else -9)
    assert target("TTL", staging) > 0 if number == signal.SIGKILL else target("DBSIZE") == 0

    run(*arguments, "-r", "--verify")
    assert target("KEYS", "*") == [b"long"] and target("PEXPIRETIME", "long") == datasets.FUTURE


@pytest.mark.parametrize("fault", ["link", "expiry"])
def test_a_staged_value_starts_again(fault, long_list, start, launch, relay):
    target = start("redis-7.0", proto_max_bulk_len="1mb")
    link = relay(target)
    job = launch("rmt", "-s", long_list, "-m", link.uri, "--max-bytes-per-sec", "5MB", "--verify", *QUICK)
    (staging,) = job.until(lambda: target("KEYS", "*"))
    link.cut() if fault == "link" else target("DEL", staging)
    job.end()
    assert target("KEYS", "*") == [b"long"] and target("LLEN", "long") == 100_000


def test_a_target_that_restarts_gets_everything_again(many, start, launch):
    target = start("redis-7.0")
    job = launch("rmt", "-s", many, "-m", target.uri, "--max-keys-per-sec", 20_000, "--verify")
    job.until(lambda: target("DBSIZE") > 2000)
    target.crash()
    target.start()
    assert "restarted" in job.end() and target("DBSIZE") == 20_000


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.0", "redis-8.8", "valkey-9.1"])
def test_a_cluster_is_found_from_one_address_or_its_nodes_conf(name, start, monkeypatch):
    source = datasets.fill_small_and_big(start(name))
    cluster = Cluster(start, name, proto_max_bulk_len="3mb")
    for node in cluster.nodes:
        node("CONFIG", "SET", "requirepass", "secret")
    monkeypatch.setenv("RDBKIT_TARGET_PASSWORD", "secret")
    dump = source.save()
    assert "database 9" in failure("rmt", "-s", dump, "-m", cluster.nodes[1].uri) and cluster.size() == 0

    run("rmt", "-s", dump, "-m", cluster.nodes[1].uri, "-d", 0, "--verify")
    run("rmt", "-s", dump, "-c", cluster.nodes[2].folder / "nodes.conf", "-d", 0, "-r")
    assert without_counters(cluster.contents()) == without_counters(contents_of(source, dbs=[0]))
    assert all(libraries_of(node) == libraries_of(source) for node in cluster.nodes)
    run("rvt", dump, cluster.nodes[0].uri, "-d", 0)


def test_a_node_that_cannot_be_reached_is_named_and_can_be_mapped(start):
    node = start("redis-7.0", cluster_enabled="yes", cluster_announce_ip="127.0.0.2")
    node("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    wait_until(lambda: b"cluster_state:ok" in node("CLUSTER", "INFO"))
    arguments = ["rmt", "-s", rdb.write(rdb.text("k")), "-m", node.uri, "-r", *QUICK]
    assert f"127.0.0.2:{node.port}" in failure(*arguments)
    run(*arguments, "--address-map", "127.0.0.2=127.0.0.1")
    node("CONFIG", "SET", "cluster-announce-hostname", "localhost")
    run(*arguments, "--verify")


@pytest.mark.parametrize("acl", [[], ["-restore"]])
def test_slots_may_move_during_the_run(acl, start, launch):
    cluster = Cluster(start)
    for node in cluster.nodes:
        node("ACL", "SETUSER", "loader", "on", ">secret", "~*", "+@all", *acl)
    records = [rdb.key(1, f"{{{n % 8}}}:{n}", b"\x02" + rdb.strings("a", n)) for n in range(6000)]
    slots = [cluster("CLUSTER", "KEYSLOT", tag) for tag in range(8)]
    # This one stays half moved.
    halted = next(node for node in cluster.masters if node is not cluster.owner(slots[0]))
    cluster.begin_move(slots[0], cluster.owner(slots[0]), halted)
    uri = f"redis://loader:secret@{cluster.nodes[0].address}"
    job = launch("rmt", "-s", rdb.write(*records), "-m", uri, "--max-keys-per-sec", 12_000)
    for turn in range(1000):
        cluster.move(slots[1 + turn % 7], cluster.masters[turn % 3])
        if job.process.poll() is not None:
            break
    job.end()
    cluster.finish_move(slots[0], halted)
    assert turn > 3 and cluster.size() == 6000
    run("rvt", "dump.rdb", cluster.uri)


def test_a_failover_that_loses_writes_loses_no_key(many, start, launch):
    cluster = Cluster(start, replicas=True)
    job = launch(
        "rmt", "-s", many, "-m", cluster.uri, "--max-keys-per-sec", 15_000, "--report", "report.json"
    )
    job.until(lambda: cluster.size() > 1000)
    # From now on, the replica misses what its master confirms.
    cluster.masters[1]("ACL", "SETUSER", "default", "-psync", "-sync")
    cluster.masters[1]("CLIENT", "KILL", "TYPE", "replica")
    job.until(lambda: cluster.masters[1]("DBSIZE") > cluster.replicas[1]("DBSIZE"))
    cluster.fail_over(1)
    job.end()
    assert cluster.size() == 20_000 and '"written": 20000' in Path("report.json").read_text()
    assert libraries_of(cluster.masters[1]) == [datasets.LIBRARY]


def test_a_stalled_node_does_not_hold_the_others_up(many, start, launch):
    cluster = Cluster(start)
    cluster.masters[0]("CLIENT", "PAUSE", 60_000, "WRITE")
    source = start("redis-7.0", dump=many)
    source("FUNCTION", "FLUSH")
    cluster.masters[0]("ACL", "SETUSER", "default", "-multi")
    job = launch("rmt", "-s", source.uri, "-m", cluster.uri)
    job.until(lambda: cluster.size() > 13_000)
    cluster.masters[0]("CLIENT", "UNPAUSE")
    job.end()
    assert cluster.size() == 20_000


def test_a_target_behind_sentinel_may_fail_over(many, start, launch):
    master = start("redis-7.0")
    replica = start("redis-7.0", conf=f"replicaof 127.0.0.1 {master.port}")
    wait_until(lambda: "state=online" in master.info("slave0"))
    sentinel = start("redis-7.0", conf=f"sentinel monitor main 127.0.0.1 {master.port} 1", sentinel=None)
    wait_until(
        lambda: b"master-link-status', b'ok" in repr(sentinel("SENTINEL", "REPLICAS", "main")).encode()
    )
    job = launch(
        "rmt",
        "-s",
        many,
        "-m",
        f"redis-sentinel://{sentinel.address}?master=main",
        "--max-keys-per-sec",
        6000,
    )
    job.until(lambda: master("DBSIZE") > 0)
    sentinel("SENTINEL", "FAILOVER", "main")
    job.end()
    replica.reconnect()
    assert replica.info("role") == "master" and replica("DBSIZE") == 20_000


def test_a_target_that_refuses_info_is_asked_for_the_keys(many, start):
    target = start("redis-7.0", maxmemory="2mb", maxmemory_policy="allkeys-random")
    target("ACL", "SETUSER", "default", "-info", "-config")
    assert "that the target had confirmed are gone" in failure("rmt", "-s", many, "-m", target.uri)
    report = report_of("rmt", "-s", many, "-m", target.uri, "-r", "--allow-loss")
    assert 0 < report["losses"]["evicted_keys"] <= 20_000 - target("DBSIZE")


def test_a_user_who_can_only_write_needs_exists_or_allow_loss(many, start):
    target = start("redis-7.0")
    target("ACL", "SETUSER", "copy", "on", ">secret", "~*", "+@write", "+select")
    arguments = ["rmt", "-s", many, "-m", f"redis://copy:secret@{target.address}"]
    assert "refuses both INFO and EXISTS" in failure(*arguments) and target("DBSIZE") == 0
    assert "cannot be seen" in run(*arguments, "--allow-loss").stderr
    assert len(libraries_of(target)) == 1
    target.pipeline([["FLUSHALL"], ["FUNCTION", "FLUSH"], ["ACL", "SETUSER", "copy", "+exists"]])
    assert run(*arguments).stderr == "" and target("DBSIZE") == 20_000
