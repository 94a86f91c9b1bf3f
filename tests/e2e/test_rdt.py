"""Backing up, merging and splitting files."""

import gzip
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from support import datasets, rdb
from support.contents import contents_of, libraries_of, without_counters
from support.losses import losses_between, what_is_left
from support.servers import MATRIX, VERSIONS
from support.tools import (
    DATA,
    command,
    corpus,
    corpus_names,
    failure,
    keys_of,
    rct,
    report_of,
    run,
    strict_json,
)

SAMPLE = DATA / "listpacks.rdb"


def values_in(dump):
    return [(item["db"], item["key"], item["value"]) for item in strict_json(rct("json", dump))]


def library(name, function, body="1"):
    code = f"#!lua name={name}\nredis.register_function('{function}', function() return {body} end)"
    return b"\xf5" + rdb.string(code)


@pytest.mark.parametrize("name", ["shop", "ziplists", "listpacks", "valkey", "rare"])
def test_an_unfiltered_backup_is_byte_identical(name):
    data = (DATA / f"{name}.rdb").read_bytes()
    run("rdt", "-b", DATA / f"{name}.rdb", "-o", "copy.rdb.gz")
    assert gzip.decompress(Path("copy.rdb.gz").read_bytes()) == data
    assert run("rdt", "-b", "-", "-o", "-", input=data).stdout == data


def test_so_is_a_backup_of_each_file_of_the_corpus():
    for path in map(corpus, corpus_names("**/*.rdb")):
        if "replicator/module.rdb" not in str(path):
            assert run("rdt", "-b", path, "-o", "-").stdout == path.read_bytes(), path


def test_kept_values_are_copied_raw_and_the_file_no_longer_claims_a_master():
    kept = b"\xf9\x07" + rdb.expiry(5) + rdb.key(0, "keep", rdb.repeated(b"x", 265))
    frame = [rdb.aux("ctime", 1), library("l", "f"), rdb.select(2), b"\xfb\x02\x01"]
    dump = rdb.write(rdb.aux("repl-id", "a" * 40), *frame, rdb.text("drop"), kept)
    assert run("rdt", "-b", dump, "-o", "-", "-k", "keep").stdout == rdb.dump(*frame, kept)


def test_a_dump_before_version_5_gets_no_checksum():
    dump = rdb.write(rdb.select(0), rdb.text("a"), rdb.text("b"), version=3)
    expected = rdb.dump(rdb.select(0), rdb.text("a"), version=3)
    assert run("rdt", "-b", dump, "-o", "-", "-k", "a").stdout == expected
    older = rdb.write(rdb.text("c"), path="older.rdb", version=2)
    assert (
        run("rdt", "-m", dump, older, "-o", "-", "-k", "a").stdout == expected[:-1] + rdb.select(0) + b"\xff"
    )


def test_writing_over_the_input_is_safe():
    shutil.copy(SAMPLE, "x.rdb")
    run("rdt", "-b", "x.rdb", "-o", "x.rdb")
    assert Path("x.rdb").read_bytes() == SAMPLE.read_bytes()
    run("rdt", "-m", "x.rdb", DATA / "shop.rdb", "-o", "x.rdb", "-k", "list", "greeting")
    assert keys_of("x.rdb") == [b"list", b"greeting"] and os.listdir() == ["x.rdb"]


def test_databases_and_names_are_changed(start):
    source = datasets.fill(start("redis-7.0"))
    dump = source.save()
    run("rdt", "-b", dump, "-o", "out.rdb", "-d", 9, "-g", 3, "--rename-prefix", "disputed:=")
    held = contents_of(source)
    moved = {(3, name.removeprefix(b"disputed:")): key for (db, name), key in held.items() if db == 9}
    assert contents_of(start("redis-7.0", "out.rdb")) == moved
    assert 'key "text": duplicate key' in failure("rdt", "-b", dump, "-o", "no.rdb", "-g", 0)
    assert "duplicate key" in failure("rdt", "-b", dump, "-o", "no.rdb", "--rename-prefix", "zset=set")
    assert not Path("no.rdb").exists()


@pytest.mark.parametrize("target_name", MATRIX)
@pytest.mark.parametrize("source_name", MATRIX)
def test_every_server_loads_what_is_written_for_it(source_name, target_name, start):
    source = datasets.fill(start(source_name, maxmemory_policy="allkeys-lfu"))
    arguments = ["rdt", "-b", source.save(), "-o", "out.rdb", "--for", target_name]
    if losses := losses_between(source, target_name):
        assert f"{target_name} cannot hold" in failure(*arguments) and not Path("out.rdb").exists()
        arguments.append("--allow-loss")
    assert report_of(*arguments)["losses"] == losses
    assert int(Path("out.rdb").read_bytes()[6:9]) == VERSIONS[target_name]
    target = start(target_name, "out.rdb", sanitize_dump_payload="yes")
    assert without_counters(contents_of(target)) == what_is_left(contents_of(source), target)
    assert libraries_of(target) == (libraries_of(source) if target.has("functions") else [])


@pytest.mark.parametrize("name", ["redis-6.2", "redis-8.8", "valkey-9.1"])
def test_each_file_of_the_corpus_can_be_written_for_a_server(name, start):
    for path in map(corpus, corpus_names("[ps]*/**/*.rdb")):
        if "replicator/module.rdb" not in str(path):
            run("rdt", "-b", path, "-o", "out.rdb", "--for", name, "--allow-loss", "--min-keys", 0)
            target = start(name, "out.rdb", sanitize_dump_payload="yes")
            live = keys_of("out.rdb", "--drop-expired", "--exclude", ".*[eE]xpire.*|.*hfe.*|myhash")
            assert set(live) <= {key for _, key in contents_of(target)}, path
            target.stop()


def test_big_values_are_converted_and_split(start):
    source = datasets.fill_past_one_piece(start("redis-8.8"))
    Path("parts").mkdir()
    run("rdt", "-s", source.save(), "--shards", 2, "-o", "parts", "--for", "valkey-9.1", "--allow-loss")
    run("rdt", "-m", "parts", "-o", "out.rdb")
    target = start("valkey-9.1", "out.rdb", sanitize_dump_payload="yes")
    assert without_counters(contents_of(target)) == what_is_left(contents_of(source), target)


def test_modules_data_goes_only_where_the_user_says_that_it_loads(start):
    arguments = ["rdt", "-b", DATA / "rare.rdb", "-o", "out.rdb", "--for", "redis-8.8"]
    assert "--keep-modules" in failure(*arguments)
    losses = report_of(*arguments, "--allow-loss")["losses"]
    assert losses == {"module_values": 1, "module_aux": 1, "key_metadata": 1}
    assert start("redis-8.8", "out.rdb")("DBSIZE") == 12
    run(*arguments, "--keep-modules")
    assert rdb.METADATA in Path("out.rdb").read_bytes() and b"module" in keys_of("out.rdb")


@pytest.mark.parametrize(
    "names", [("redis-8.8", "redis-6.2"), ("redis-7.2", "redis-7.4"), ("redis-7.4", "valkey-9.1")]
)
def test_a_merge_of_versions_loads_on_the_newest(names, start):
    expected = {}
    for name in names:
        source = datasets.fill(start(name))
        run("rdt", "-b", source.save(), "-o", name, "--rename-prefix", f"={name}:")
        expected.update(
            {(db, name.encode() + b":" + key): held for (db, key), held in contents_of(source).items()}
        )
    run("rdt", "-m", *names, "-o", "out.rdb")
    target = start(max(names, key=VERSIONS.get), "out.rdb", sanitize_dump_payload="yes")
    assert without_counters(contents_of(target)) == without_counters(expected)
    assert libraries_of(target) == [datasets.LIBRARY]


def test_duplicate_keys_follow_the_policy(start):
    rdb.write(rdb.text("a", 1), rdb.text("b", 1), rdb.select(1), rdb.text("c", 1), path="1.rdb", version=9)
    rdb.write(rdb.text("c", 2), rdb.text("a", "2" * 2_000_000), path="2.rdb", version=10, checksum=False)
    third = rdb.dump(rdb.text("a", 3), version=10)
    arguments = ["rdt", "-m", "1.rdb", "2.rdb", "-", "-o", "out.rdb"]
    assert '2.rdb: offset 14: db 0, key "a": duplicate key' in failure(*arguments, input=third)
    assert not Path("out.rdb").exists()
    others = [(0, "b", "1"), (1, "c", "1"), (0, "c", "2")]
    for policy, expected in (("first", [(0, "a", "1"), *others]), ("last", [*others, (0, "a", "3")])):
        report = report_of(*arguments, "--on-duplicate", policy, input=third)
        assert values_in("out.rdb") == expected
        assert (report["keys"]["read"], report["keys"]["skipped"], report["duplicates"]["keys"]) == (6, 2, 2)
        assert len(contents_of(start("redis-7.0", "out.rdb"))) == 4


@pytest.mark.heavy
def test_duplicates_are_found_among_more_keys_than_memory_holds():
    for path, numbers in (("1.rdb", range(700_000)), ("2.rdb", range(699_000, 1_400_000))):
        rdb.write(
            *(b"\x00\x07%07d\x01%b" % (n, path[:1].encode()) for n in numbers), path=path, checksum=False
        )
    report = report_of("rdt", "-m", "1.rdb", "2.rdb", "-o", "out.rdb", "--on-duplicate", "last")
    assert (report["keys"]["written"], report["duplicates"]["keys"]) == (1_400_000, 1000)
    assert rct("keyval", "out.rdb", "-k", "0698999|0699000") == b'"0698999","1"\n"0699000","2"\n'


def test_duplicate_libraries_follow_the_policy(start):
    rdb.write(library("same", "s"), library("other", "f", 1), path="1.rdb", version=10)
    rdb.write(library("same", "s"), library("other", "f", 2), path="2.rdb", version=10)
    arguments = ["rdt", "-m", "1.rdb", "2.rdb", "-o", "out.rdb"]
    assert 'duplicate function library "other"' in failure(*arguments)
    for policy, expected in (("first", 1), ("last", 2)):
        assert report_of(*arguments, "--on-duplicate", policy)["duplicates"]["libraries"] == 1
        assert start("redis-7.0", "out.rdb").pipeline([["FCALL", "f", 0], ["FCALL", "s", 0]]) == [expected, 1]
    rdb.write(library("third", "F"), path="2.rdb", version=10)
    assert 'both register the function "f"' in failure(*arguments, "--on-duplicate", "last")


def test_too_few_keys_leave_the_old_backup():
    Path("backup.rdb").write_text("last night")
    arguments = ["rdt", "-b", DATA / "shop.rdb", "-o", "backup.rdb", "--min-keys"]
    assert "only 7 keys" in failure(*arguments, 8)
    assert os.listdir() == ["backup.rdb"] and Path("backup.rdb").read_text() == "last night"
    run(*arguments, 7)
    assert len(keys_of("backup.rdb")) == 7


def test_damage_is_not_given_a_fresh_checksum():
    Path("bad.rdb").write_bytes(SAMPLE.read_bytes().replace(b"quoted", b"qUoted"))
    Path("parts").mkdir()
    for job in (["-b", "-o", "out"], ["-m", SAMPLE, "-o", "out"], ["-s", "--shards", 2, "-o", "parts"]):
        assert "wrong checksum" in failure("rdt", job[0], "bad.rdb", *job[1:], "-d", 0)
    assert sorted(os.listdir()) == ["bad.rdb", "parts"] and os.listdir("parts") == []


@pytest.mark.parametrize("name", ["redis-7.0", "redis-8.8", "valkey-9.1"])
def test_a_split_puts_each_key_in_its_slots_file_and_merges_back(name, start):
    source = datasets.fill(start(name))
    source.pipeline(["RPUSH", f"{{tag}}:{n}", n] for n in range(20))
    Path("parts").mkdir()
    arguments = ["rdt", "-s", source.save(), "--shards", 3, "-o", "parts"]
    assert "-d 0" in failure(*arguments) and os.listdir("parts") == []
    run(*arguments, "-d", 0)

    assert sorted(os.listdir("parts")) == [
        f"slots-{s}.rdb" for s in ("00000-05460", "05461-10922", "10923-16383")
    ]
    expected = {key: held for key, held in contents_of(source).items() if key[0] == 0}
    for path in Path("parts").iterdir():
        first, last = map(int, path.stem.split("-")[1:])
        node = start(name, path, cluster_enabled="yes")
        counts = node.pipeline(["CLUSTER", "COUNTKEYSINSLOT", slot] for slot in range(first, last + 1))
        assert sum(counts) == node("DBSIZE") > 0 and libraries_of(node) == [datasets.LIBRARY]
    run("rdt", "-m", "parts", "-o", "out.rdb")
    merged = start(name, "out.rdb")
    assert contents_of(merged) == expected and libraries_of(merged) == [datasets.LIBRARY]


NODES = """\
aa 10.0.0.1:7000 myself,master - 0 0 1 connected 0-99 101-4000 [100-<-bb]
bb 10.0.0.2:7000@17000 master - 0 1 2 connected 100 4001-8000 [100->-aa]
cc ::1:7000@17000,node.example master,nofailover - 0 1 3 connected 8001-12000
dd 10.0.0.4:7000@17000,,tls-port=0,shard-id=dd master - 0 1 4 connected 12001-16383
ee 10.0.0.5:7000@17000,host,tls-port=7001,shard-id=dd slave dd 0 1 4 connected
ff :0@0 master,fail,noaddr - 0 1 5 disconnected
vars currentEpoch 5 lastVoteEpoch 0
"""


@pytest.mark.parametrize("text", [NODES, "\ufeff\r\n" + NODES.replace("\n", " \r\n").replace(" 0 ", "\t0  ")])
def test_a_split_by_nodes_conf(text):
    Path("nodes.conf").write_bytes(text.encode())
    dump = rdb.write(*map(rdb.text, range(2000)))
    run("rdt", "-s", dump, "-c", "nodes.conf", "-o", ".")
    slots = {
        "aa": ["0-99", "101-4000"],
        "bb": [100, "4001-8000"],
        "cc": ["8001-12000"],
        "dd": ["12001-16383"],
    }
    assert {path.stem for path in Path().glob("??.rdb")} == set(slots)
    for node, ranges in slots.items():
        assert keys_of(f"{node}.rdb") == keys_of(dump, "--slots", *ranges)


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        (" 8001-12000", " 8001-11000", "no master covers slots 11001-12000; assign them"),
        ("master,nofailover", "master,fail", "slots 8001-12000; their master is marked as failed"),
        (" 100 ", " 99-100 ", "two masters claim slot 99"),
        ("bb 10", "../bb 10", 'nodes.conf:2: "../bb" is not a node id'),
        (NODES, "", "nodes.conf lists no node"),
        ("-16383", "-16384", "nodes.conf:4: "),
    ],
)
def test_a_wrong_nodes_conf(old, new, complaint):
    Path("nodes.conf").write_text(NODES.replace(old, new))
    assert complaint in failure("rdt", "-s", DATA / "shop.rdb", "-c", "nodes.conf", "-o", ".")
    assert os.listdir() == ["nodes.conf"]


def test_a_split_gives_all_its_files_or_none():
    dump = rdb.write(rdb.text("b"), rdb.text("a", "x" * 5000))
    Path("parts").mkdir()
    Path("parts/slots-00000-08191.rdb").write_text("last night")
    arguments = ["rdt", "-s", dump, "--shards", 2, "-o", "parts"]
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))}
    assert "cannot write parts/slots-08192-16383.rdb" in failure(*arguments, **limit)

    # The second file's place is taken while the job runs, so the first is put back.
    with subprocess.Popen(command("rdt", "-s", "-", *arguments[3:]), stdin=subprocess.PIPE, bufsize=0) as job:
        job.stdin.write(rdb.dump(*[rdb.aux("pad", "x" * 1000)] * 2000, checksum=False)[:-1])
        Path("parts/slots-08192-16383.rdb").mkdir()
        job.communicate(b"\0")
    assert job.returncode == 1 and len(os.listdir("parts")) == 2
    assert Path("parts/slots-00000-08191.rdb").read_text() == "last night"


def test_a_file_that_a_killed_job_left_is_removed():
    Path(".rdbkit-1-00000000.tmp").write_text("half a backup")
    run("rdt", "-b", SAMPLE, "-o", "backup.rdb")
    assert os.listdir() == ["backup.rdb"]


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["-o", "out"], "exactly one of"),
        (["-b", "a", "-m", "b", "-o", "out"], "exactly one of"),
        (["-b", "a"], "--out is required"),
        (["-s", "a", "-o", "."], "--config or --shards"),
        (["-b", "a", "-o", "out", "--shards", 2], "belong to --split"),
        (["-s", "a", "-o", ".", "--shards", 0], "from 1 to 1000"),
        (["-b", "a", "-o", "out", "--on-duplicate", "both"], "fail, first, last"),
        (["-b", "a", "-o", "out", "-g", 1, "--map-db", "0=2"], "exclude each other"),
        (["-b", "redis://127.0.0.1:1/5", "-o", "out"], "--map-db"),
        (["-b", "redis-sentinel://127.0.0.1:1", "-o", "out"], "master=NAME"),
        (["-b", "redis://127.0.0.1:1?cacert=ca.pem", "-o", "out"], "rediss"),
    ],
)
def test_a_wrong_command_line_is_explained(options, complaint):
    assert complaint in failure("rdt", *options, code=2)
