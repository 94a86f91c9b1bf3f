"""What rct writes rebuilds the data, on the same server version and on every other."""

import pytest

from support import datasets, rdb
from support.contents import Key, contents_in, contents_of, libraries_of, without_counters
from support.losses import losses_between, what_is_left
from support.resp import commands_in
from support.servers import MATRIX, VERSIONS
from support.tools import DATA, command, failure, rct, report_of, strict_json


@pytest.mark.parametrize("name", MATRIX)
def test_json_says_what_the_server_holds(name, start):
    source = datasets.fill(start(name, maxmemory_policy="allkeys-lfu" if "7" in name else "allkeys-lru"))
    assert contents_in(strict_json(rct("json", source.save()))) == contents_of(source)


@pytest.mark.parametrize("format", ["dump", "resp"])
@pytest.mark.parametrize("name", MATRIX)
def test_commands_rebuild_identical_data(name, format, start):
    source, target = datasets.fill(start(name)), start(name)
    dump = source.save()
    for options in ([], ["-r"]):
        target.load(command("rct", "-f", format, "-s", dump, *options))
        assert contents_of(target) == contents_of(source)
        assert libraries_of(target) == libraries_of(source)
        assert target("DEBUG", "DIGEST") == source("DEBUG", "DIGEST")


@pytest.mark.parametrize("target_name", MATRIX)
@pytest.mark.parametrize("source_name", MATRIX)
def test_every_server_loads_what_is_written_for_it(source_name, target_name, start):
    source = datasets.fill(start(source_name))
    dump = source.save()
    losses = losses_between(source, target_name)

    for format in ("dump", "resp"):
        arguments = ["rct", "-f", format, "-s", dump, "--for", target_name]
        if losses:
            assert f"{target_name} cannot hold" in failure(*arguments)
            arguments.append("--allow-loss")
        assert report_of(*arguments)["losses"] == losses
        target = start(target_name, sanitize_dump_payload="yes")
        target.load(command(*arguments))
        assert without_counters(contents_of(target)) == what_is_left(contents_of(source), target)
        assert libraries_of(target) == (libraries_of(source) if target.has("functions") else [])


@pytest.mark.parametrize("name", MATRIX)
def test_dump_rdb_version_stamps_and_converts(name, start):
    version = VERSIONS[name]
    arguments = ["--set", f"dump_rdb_version={version}", "--allow-loss"]
    restores = [c for c in commands_in(rct("dump", DATA / "listpacks.rdb", *arguments)) if c[0] == b"restore"]
    assert {words[3][-10] for words in restores} == {version}
    target = start(name, sanitize_dump_payload="yes")
    target.load(command("rct", "-f", "dump", "-s", DATA / "listpacks.rdb", *arguments))
    assert len(contents_of(target)) == len(restores) > 15


def test_versions_before_absttl_still_get_absolute_deadlines(start):
    arguments = [DATA / "ziplists.rdb", "--for", "redis-3.0", "--allow-loss"]
    commands = commands_in(rct("dump", *arguments))
    assert {words[3][0] for words in commands if words[0] == b"restore"} <= {0, 1, 2, 3, 4, 11, 12, 13}
    assert not any(b"absttl" in words for words in commands)
    target = start("redis-7.0")
    target.load(command("rct", "-f", "dump", "-s", *arguments))
    whole = contents_of(start("redis-7.0", DATA / "ziplists.rdb"))
    assert contents_of(target) == {name: key for name, key in whole.items() if key.type != "stream"}


@pytest.mark.parametrize("format", ["dump", "resp"])
def test_a_field_that_is_due_is_not_made_to_last_for_ever(format, start):
    packed = rdb.listpack(b"due", b"1", 1000, b"later", b"2", datasets.FUTURE, b"never", b"3", 0)
    dump = rdb.write(
        rdb.key(25, "some", bytes(8) + rdb.string(packed)),
        rdb.key(25, "all", bytes(8) + rdb.string(rdb.listpack(b"due", b"1", 1000))),
        version=12,
    )
    target = start("redis-7.0")
    target.load(command("rct", "-f", format, "-s", dump, "--for", "redis-7.0", "--allow-loss"))
    assert contents_of(target) == {(0, b"some"): Key("hash", {b"later": (b"2", 0), b"never": (b"3", 0)})}


def test_a_field_deadline_that_only_valkey_takes_is_a_loss():
    field = rdb.strings("f", "v") + (2**50).to_bytes(8, "little")
    dump = rdb.write(rdb.key(22, "far", b"\x01" + field), version=80)
    assert "after the year 4199" in failure("rct", "-f", "dump", "-s", dump, "--for", "redis-8.8")


@pytest.mark.parametrize("format", ["dump", "resp"])
def test_key_metadata_goes_where_it_can(format, start):
    dump = rdb.write(rdb.METADATA + rdb.text("k"), version=13)
    assert commands_in(rct(format, dump))[1][3].startswith(rdb.METADATA)
    assert "key metadata" in failure("rct", "-f", format, "-s", dump, "--for", "redis-7.4")
    for name in ("redis-8.6", "redis-7.4"):
        target = start(name)
        target.load(command("rct", "-f", format, "-s", dump, "--for", name, "--keep-modules", "--allow-loss"))
        assert target("GET", "k") == b"v"


@pytest.mark.parametrize("format", ["dump", "resp"])
def test_collections_without_elements_are_skipped_as_a_server_skips_them(format, start):
    dump = rdb.write(
        rdb.key(1, "a", b"\x00"), rdb.key(16, "b", rdb.string(rdb.listpack())), rdb.text("c"), version=10
    )
    start("redis-7.0").load(command("rct", "-f", format, "-s", dump))
    counts = report_of("rct", "-f", format, "-s", dump)["keys"]
    assert (counts["written"], counts["skipped"]) == (1, 2)


def test_array_numbers_keep_their_text(start):
    source = start("redis-8.8")
    texts = [
        f"{sign}{2.0**power * odd:.{max(1, -power)}f}"
        for power in range(-30, 70)
        for odd in (1, 3, 1001)
        for sign in ("", "-")
    ]
    source(
        "ARINSERT",
        "numbers",
        *texts,
        *(repr(n / 1024) for n in range(1, 3000, 7)),
        2**61 - 1,
        -(2**61),
        2**61,
    )
    source("ARSET", "numbers", 2**64 - 2, "last")
    dump = source.save()
    assert contents_in(strict_json(rct("json", dump))) == contents_of(source)
    target = start("redis-8.8")
    target.load(command("rct", "-f", "resp", "-s", dump))
    assert contents_of(target) == contents_of(source)
