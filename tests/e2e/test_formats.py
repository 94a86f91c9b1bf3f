"""The details of each format, its conf keys, and the faults of redis-rdb-cli that are not reproduced."""

import csv
import io
import struct
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from support import rdb
from support.resp import commands_in
from support.tools import DATA, failure, json_bytes, rct, report_of, run, strict_json

FUTURE = 4_102_444_800_123


def rows(output, **dialect):
    return list(csv.reader(io.StringIO(output.decode("latin-1"), newline=""), **dialect))


def test_rare_encodings_and_opcodes_are_read():
    items = {item["key"]: item for item in strict_json(rct("json", DATA / "rare.rdb"))}
    with_ttls = {"a": {"value": "1", "ttl": 4_102_444_800_000}, "b": {"value": "2", "ttl": 0}}
    del items["module"]
    assert items["seconds"]["expiry"] == 2_000_000_000_000
    assert {name: item["value"] for name, item in items.items()} == {
        **dict.fromkeys(["seconds", "idle", "frequent", "enterprise", "metadata"], "v"),
        "linked": ["a", "256"],
        "text-scores": {"a": 1.5, "b": "-Infinity"},
        "zipmap": {"f": "v"},
        "ziplist": ["a", "7"],
        "bare-node": ["bare", "packed"],
        "rc-table": with_ttls,
        "rc-packed": with_ttls,
    }


def test_valkeys_slot_import_is_passed_over():
    dump = rdb.write(
        b"\xf3" + rdb.string("j" * 40) + b"\x01\x00\x3f", rdb.select(0), rdb.text("k"), version=80
    )
    assert rct("key", dump) == b'"k"\n'


def test_an_unknown_modules_value_is_named_measured_and_copied_unchanged():
    value = rdb.module_id("testmodul") + rdb.MODULE_ITEMS
    dump = rdb.write(rdb.key(7, "m", value), rdb.text("after"))
    payload = b"\x07" + value + b"\x0b\x00"
    payload += rdb.crc64(payload)
    described = strict_json(rct("json", dump))[0]["value"]
    assert json_bytes(described.pop("payload")) == payload
    assert described == {"module": "testmodul", "version": 3, "size": len(value)}
    for format in ("dump", "resp"):
        assert [b"restore", b"m", b"0", payload] in commands_in(rct(format, dump))
    assert report_of("rct", "-f", "count", "-s", dump)["modules"] == {
        "testmodul": {"keys": 1, "bytes": len(value)}
    }
    named = ["rct", "-f", "dump", "-s", dump, "--for", "redis-7.4"]
    assert "--keep-modules" in failure(*named)
    assert report_of(*named, "--keep-modules")["keys"]["written"] == 2
    skipping = report_of("rct", "-f", "dump", "-s", dump, "--for", "redis-3.2", "--allow-loss")
    assert (skipping["keys"]["skipped"], skipping["losses"]) == (1, {"module_values": 1})


@pytest.mark.parametrize("escape", ["json", "raw", "redis"])
def test_json_is_valid_and_keeps_keys_apart_with_every_escape(escape):
    names = [b"\xfe", b"\xff", "\ufffd".encode(), b'q"\\ ,\n', b"data:;base64,/w=="]
    dump = rdb.write(*(rdb.text(name, name) for name in names))
    for lines in (
        rct("jsonl", dump, "-e", escape),
        rct("mem", dump, "-e", escape, "--set", "export_file_format=jsonl"),
    ):
        keys = [strict_json(line)["key"] for line in lines.splitlines()]
        assert len(set(keys)) == len(names)
        assert escape == "redis" or list(map(json_bytes, keys)) == names
    assert strict_json(rct("json", DATA / "listpacks.rdb", "-e", escape))


def test_csv_doubles_quotes_and_follows_the_conf():
    dump = rdb.write(rdb.key(2, 'say "hi";\n', b"\x02" + rdb.strings("it's", b"\xff")))
    expected = ['say "hi";\n', "it's", "\xff"]
    assert rows(rct("keyval", dump)) == [expected]
    other = ["--set", r"delimiter=\t", "quote='"]
    assert rows(rct("keyval", dump, *other), delimiter="\t", quotechar="'") == [expected]
    assert rows(rct("mem", dump, *other), delimiter="\t", quotechar="'")[1][2] == expected[0]
    assert rct("count", dump, *other) == b"set\tsummary\n1\t1\n"


def test_mem_keeps_a_key_from_running_as_a_formula_unless_raw_is_given():
    names = ["=1+1", "+cmd", "-2+3", "@x", "\t=1", "-inf", "-7", "+1.5", "a=b"]
    dump = rdb.write(*map(rdb.text, names))
    assert [row[2] for row in rows(rct("mem", dump))[1:]] == ["'" + name for name in names[:6]] + names[6:]
    assert [row[2] for row in rows(rct("mem", dump, "-e", "raw"))[1:]] == names
    assert rows(rct("mem", dump, "-e", "redis"))[1][2] == "'=1+1"


@pytest.mark.parametrize(
    "format, expected",
    [("json", b"[]"), ("jsonl", b""), ("key", b""), ("count", b"summary\n0\n"), ("dump", b"")],
)
def test_an_empty_dump(format, expected):
    done = run("rct", "-f", format, "-s", rdb.write())
    assert (done.stdout, done.stderr) == (expected, "")


def test_export_settings():
    dump = rdb.write(rdb.select(3), rdb.expiry(FUTURE), rdb.text("k", "x" * 2000))
    assert rct("json", dump, "--set", "export_meta=false").endswith(b'x"}]')
    assert rows(rct("mem", dump))[1] == [
        "3",
        "string",
        "k",
        "2.1kB",
        "string",
        "1",
        "2.0kB",
        "2100-01-01 00:00:00.123",
    ]
    plain = rows(rct("mem", dump, "--set", "export_unit=no", "export_format_date=no"))[1]
    assert plain == ["3", "string", "k", "2144", "string", "1", "2000", str(FUTURE)]
    assert rct("mem", dump, "--set", "export_file_format=jsonl") == (
        b'{"key":"k","type":"string","number_elements":1,"database":3,"used_memory":"2.1kB",'
        b'"expiry":"2100-01-01 00:00:00.123"}\n'
    )
    assert rct("count", dump, "--set", "export_file_format=JSONL") == b'{"string":1,"summary":1}\n'


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_mem_dates_are_local(zone, monkeypatch):
    monkeypatch.setenv("TZ", zone)
    times = [-1001, 0, *range(1_767_225_600_007, 1_798_761_600_000, 3_599_000)]
    dump = rdb.write(*(rdb.expiry(ms) + rdb.text(ms) for ms in times))
    expected = [f"{datetime.fromtimestamp(ms // 1000, ZoneInfo(zone)):%F %T}.{ms % 1000:03}" for ms in times]
    assert [row[7] for row in rows(rct("mem", dump))[1:]] == expected


def test_mem_selects_by_size_and_rank():
    sizes = [n * 7919 % 5000 for n in range(3000)]
    dump = rdb.write(*(rdb.text(f"k{n}", "x" * size) for n, size in enumerate(sizes)), checksum=False)

    def listed(*options):
        return [
            (row[2], int(row[3])) for row in rows(rct("mem", dump, "--set", "export_unit=no", *options))[1:]
        ]

    everything = listed()
    ranked = sorted(everything, key=lambda row: -row[1])
    assert listed("-b", 4000) == listed("-b", "4kB") == [row for row in everything if row[1] >= 4000]
    for count in (0, 1, 700, 10**7):
        assert listed("-l", count) == ranked[:count]
    assert listed("-l", 2000, "-b", 4000) == [row for row in ranked if row[1] >= 4000]
    counts = report_of("rct", "-f", "mem", "-s", dump, "-l", 5)["keys"]
    assert (counts["written"], counts["filtered"]) == (5, 2995)


def test_mem_counts_a_streams_entries_whatever_their_fields(start):
    source = start("redis-7.0")
    source.pipeline(["XADD", "s", "*", *["f", "v"] * count] for count in (1, 3, 2))
    assert rows(rct("mem", source.save()))[1][5] == "3"


def test_packed_infinities_and_saturated_counts_are_read():
    dump = rdb.write(
        rdb.key(17, "z", rdb.string(rdb.listpack(b"a", b"-inf", b"b", b"inf"))),
        rdb.key(20, "s", rdb.string(rdb.listpack(*range(66_000)))),
        checksum=False,
    )
    scores, members = (item["value"] for item in strict_json(rct("json", dump)))
    assert scores == {"a": "-Infinity", "b": "Infinity"} and len(members) == 66_000
    assert rct("keyval", dump).startswith(b'"z","a",-Infinity,"b",Infinity\n')
    assert rows(rct("mem", dump))[2][5] == "66000"


def test_an_expiry_in_seconds_stays_a_deadline():
    dump = rdb.write(b"\xfd" + struct.pack("<i", 2_100_000_000) + rdb.text("k"), version=9)
    restore = commands_in(rct("dump", dump, "-r"))[1]
    assert (restore[2], restore[4:]) == (b"2100000000000", [b"replace", b"absttl"])
    assert commands_in(rct("resp", dump))[2] == [b"expireat", b"k", b"2100000000"]
    assert rct("diff", dump).startswith(b"k,SECOND,2100000000,")


def test_resp_follows_batch_size_and_replace():
    dump = rdb.write(
        b"\xf5" + rdb.string("code"), rdb.select(2), rdb.key(1, "l", b"\x03" + rdb.strings(*"abc"))
    )
    assert [b" ".join(words) for words in commands_in(rct("resp", dump, "-r", "--set", "batch_size=2"))] == [
        b"function load replace code",
        b"select 2",
        b"del l",
        b"rpush l a b",
        b"rpush l c",
    ]


def test_diff_changes_only_the_version_and_streams_for_dump_rdb_version():
    dump = rdb.write(rdb.key(20, "s", rdb.string(rdb.listpack(b"a"))))
    assert rct("diff", dump, "--set", "dump_rdb_version=9").startswith(
        rb"s,\x14\n\n\x00\x00\x00\x01\x00\x81a\x02\xff\t\x00"
    )
    assert rct("diff", dump, "--for", "redis-6.2").startswith(rb"s,\x02\x01\x01a\t\x00")
