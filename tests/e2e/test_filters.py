"""Selecting and renaming keys."""

import pytest

from support import rdb
from support.resp import commands_in
from support.tools import DATA, command, failure, keys_of, rct, report_of, run, strict_json


@pytest.fixture
def dump():
    return rdb.write(
        rdb.aux("ctime", 1_500_000_000),
        rdb.select(0),
        rdb.text("user:1"),
        rdb.text(b"user:\n\xff"),
        rdb.key(4, "ab1", b"\x01" + rdb.strings("f", "v")),
        rdb.select(15),
        rdb.expiry(1_400_000_000_000) + rdb.text("due-then"),
        rdb.expiry(1_600_000_000_000) + rdb.text("due-now"),
        rdb.expiry(4_102_444_800_000) + rdb.text("later"),
    )


FIRST = [b"user:1", b"user:\n\xff", b"ab1"]
LAST = [b"due-then", b"due-now", b"later"]


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], FIRST + LAST),
        (["-d15"], LAST),
        (["-d", 3, 0, "--db", 4], FIRST),
        (["-t", "hash", "list"], [b"ab1"]),
        (["-t", "hash", "all"], FIRST + LAST),
        (["-k", "user.*"], FIRST[:2]),
        (["-k", "user", "later", "-k", "ab."], [b"ab1", b"later"]),
        (["-k", "[a-z]{1,3}[0-9]"], [b"ab1"]),
        (["-k", "due.*", "-d", 0], []),
        (["-k", ""], []),
        (["--exclude", "due.*", "user.*"], [b"ab1", b"later"]),
        (["-ri"], FIRST),
        (["--drop-expired"], FIRST + LAST[2:]),
        (["--drop-expired=now"], FIRST + LAST[2:]),
        (["--drop-expired=dump"], FIRST + LAST[1:]),
        (["-k", "user:1|ab1", "--rename-prefix", "=x:", "user:=u="], [b"u=1", b"x:ab1"]),
    ],
)
def test_filters(dump, options, expected):
    assert keys_of(dump, *options) == expected


def test_hash_includes_field_ttls_and_module_includes_vector_sets():
    def types(*names):
        return {item["type"] for item in strict_json(rct("json", DATA / "listpacks.rdb", "-t", *names))}

    assert types("hash") == {"hash", "ttlhash"}
    assert types("ttlhash", "array") == {"ttlhash", "array"}
    assert types("module") == {"vectorset"}


def test_slots_are_the_servers(start):
    server = start("redis-7.0", cluster_enabled="yes")
    names = [f"k{n}".encode() for n in range(300)] + [b"{a}1", b"x{a}", b"{}a", b"{a", b"\xff"]
    slots = server.pipeline(["CLUSTER", "KEYSLOT", name] for name in names)
    expected = [name for name, slot in zip(names, slots) if slot <= 5460 or slot == 15495]
    assert keys_of(rdb.write(*map(rdb.text, names)), "--slots", "0-5460", 15495) == expected


def test_databases_are_mapped_after_the_filters(dump):
    options = ["-d", 15, "--map-db", "15=2", "*=7"]
    assert {item["db"] for item in strict_json(rct("json", dump, *options))} == {2}
    selects = [words[1] for words in commands_in(rct("resp", dump, *options)) if words[0] == b"select"]
    assert selects == [b"7", b"2"]


@pytest.mark.parametrize("format", ["dump", "resp"])
def test_two_keys_brought_to_one_name_are_not_joined(format, start):
    lists = [rdb.key(1, "l", b"\x01" + rdb.string(element)) for element in "ab"]
    dump = rdb.write(rdb.select(0), lists[0], rdb.select(1), lists[1], version=10)
    target = start("redis-7.0")
    for options in (["--map-db", "*=0"], [dump]):
        *codes, said = target.pipe(command("rct", "-f", format, "-s", dump, *options))
        assert codes == [1, 1] and 'key "l": duplicate key' in said and target("DBSIZE") == 0
    target.load(command("rct", "-f", format, "-s", dump, "--map-db", "*=0", "-r"))
    assert target("LRANGE", "l", 0, -1) == [b"b"]


def test_every_key_is_accounted_for(dump):
    report = report_of("rct", "-f", "dump", "-s", dump, "--exclude", "ab1")
    assert report["keys"] == {"read": 6, "written": 3, "filtered": 1, "expired": 2, "skipped": 0, "failed": 0}


def test_a_filter_that_matches_nothing_draws_a_warning(dump):
    assert "match no key" in run("rct", "-f", "key", "-s", dump, "-k", "user:*", "-q").stderr


def test_a_dump_without_a_time_cannot_be_judged_by_it():
    dump = rdb.write(rdb.expiry(5) + rdb.text("k"))
    assert "when it was made" in failure("rct", "-f", "key", "-s", dump, "--drop-expired=dump")
