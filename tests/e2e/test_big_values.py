"""Values that are cut into pieces, sent as commands, or larger than the memory allowed."""

import os
import resource
import subprocess
from pathlib import Path

import pytest

from support import datasets, rdb
from support.contents import contents_in, contents_of
from support.servers import MATRIX
from support.tools import FORMATS, command, rct, report_of, run, strict_json

MIB = 1 << 20


@pytest.mark.parametrize("name", ["redis-6.2", "redis-8.8", "valkey-9.1"])
def test_pieces_add_up_to_the_value(name, start):
    source = datasets.fill_past_one_piece(start(name))
    dump, expected = source.save(), contents_of(source)
    assert contents_in(strict_json(rct("json", dump))) == expected
    for format in ("dump", "resp"):
        target = start(name)
        target.load(command("rct", "-f", format, "-s", dump))
        assert contents_of(target) == expected
    assert b'"set",' in rct("mem", dump, "-l", 9) and b",hash,30000," in rct("mem", dump)
    for format in FORMATS:
        assert rct(format, dump, "--threads", 1) == rct(format, "-", "--threads", 7, input=dump.read_bytes())
        assert report_of("rct", "-f", format, "-s", dump)["keys"]["written"] == len(expected)


def test_big_values_are_filtered_renamed_and_converted(start):
    source = datasets.fill_past_one_piece(start("redis-8.8"))
    options = [
        "--exclude",
        "array",
        "set",
        "--rename-prefix",
        "=new:",
        "--map-db",
        "0=1",
        "--for",
        "valkey-9.1",
    ]
    target = start("valkey-9.1", sanitize_dump_payload="yes")
    target.load(command("rct", "-f", "dump", "-s", source.save(), *options))
    kept = {
        (1, b"new:" + name): key
        for (_, name), key in contents_of(source).items()
        if name not in (b"array", b"set")
    }
    assert contents_of(target) == kept


def test_pieces_without_elements_leave_no_stray_comma():
    empty_nodes = (b"\x02" + rdb.string(rdb.listpack())) * 150_000
    node = b"\x02" + rdb.string(rdb.listpack(b"a"))
    dump = rdb.write(
        rdb.key(18, "none", rdb.length(150_000) + empty_nodes),
        rdb.key(18, "late", rdb.length(300_002) + empty_nodes + node + empty_nodes + node),
        checksum=False,
    )
    assert [item["value"] for item in strict_json(rct("json", dump))] == [[], ["a", "a"]]


def verbs_in(path):
    """Which of the commands that build a value occur in the file."""
    data = Path(path).read_bytes()
    return {verb for verb in (b"rpush", b"hmset", b"xadd", b"set", b"vadd") if b"\r\n%b\r\n" % verb in data}


@pytest.mark.heavy
@pytest.mark.parametrize("name", MATRIX)
def test_a_stream_above_64_mib_goes_as_commands_with_all_its_state(name, start):
    source = datasets.fill(start(name, rdbcompression="no"))
    streams = [
        key for (db, key), content in contents_of(source).items() if content.type == "stream" and db == 0
    ]
    for key in streams:
        source.pipeline(["XADD", key, "*", "ballast", bytes(13 * MIB)] for _ in range(5))
    rct("dump", source.save(), "-o", "commands")
    # A list whose listpack only some versions accept is written as commands too.
    assert verbs_in("commands") - {b"rpush"} == {b"xadd"}
    target = start(name)
    target.load(["cat", "commands"])
    assert contents_of(target) == contents_of(source)


@pytest.mark.heavy
def test_a_value_above_64_mib_goes_as_commands_and_spares_an_existing_key(start):
    source = start("redis-7.0", rdbcompression="no")
    source("SET", "string", bytes(65 * MIB))
    source.pipeline(["RPUSH", "list", *[bytes(1000)] * 1000] for _ in range(68))
    source("PEXPIREAT", "list", datasets.FUTURE)
    source("SET", "just below", bytes(63 * MIB))
    dump = source.save()
    rct("dump", dump, "-o", "commands")
    assert verbs_in("commands") == {b"rpush", b"set"}

    target = start("redis-7.0")
    target("RPUSH", "list", "mine")
    *codes, said = target.pipe(["cat", "commands"])
    assert codes == [0, 1] and said.count("BUSYKEY") == 1
    assert (target("LRANGE", "list", 0, -1), target("PTTL", "list"), target("DBSIZE")) == ([b"mine"], -1, 3)
    target.load(command("rct", "-f", "dump", "-s", dump, "-r"))
    assert target("DEBUG", "DIGEST") == source("DEBUG", "DIGEST")
    assert target("PEXPIRETIME", "list") == datasets.FUTURE


@pytest.mark.heavy
def test_a_vector_set_above_64_mib_goes_as_commands(start):
    source = start("redis-8.8", rdbcompression="no")
    attributes = '{"a":"%s"}' % ("x" * 13 * MIB)
    for n in range(5):
        source("VADD", "v", "VALUES", 3, n, -2, 0.5, f"e{n}", "M", 20, "SETATTR", attributes)
    source("VADD", "v", "VALUES", 3, 1, 2, 3, "bare", "M", 20)
    rct("dump", source.save(), "-o", "commands")
    assert verbs_in("commands") == {b"vadd"}
    target = start("redis-8.8")
    target.load(["cat", "commands"])
    assert contents_in(strict_json(rct("json", target.save("copy.rdb")))) == contents_of(source)


def write_huge(kind):
    """One key of 1 GB, or a string of 512 MB, without a checksum: Python would take minutes over it."""
    with open("huge.rdb", "wb") as file:
        file.write(b"REDIS0010")
        if kind == "compressed string":
            file.write(rdb.key(0, "k", rdb.repeated(b'"', 264 * 2_030_000 + 1)))
        elif kind == "string":
            file.write(rdb.key(0, "k", rdb.length(512 * MIB)))
            file.writelines([os.urandom(MIB)] * 512)
        else:
            type, item = {
                "hash": (4, rdb.strings("f" * 20, "v" * 77)),
                "sorted set": (5, rdb.string("m" * 90) + bytes(8)),
                "list": (18, b"\x02" + rdb.string(rdb.listpack(b"a" * 44, b"b" * 44))),
            }[kind]
            file.write(rdb.key(type, "k", rdb.length(10_000_000)))
            file.writelines([item * 10_000] * 1000)
        file.write(b"\xff" + bytes(8))
    return "huge.rdb"


def cap_memory():
    # Counts every private page that may be written, so it is stricter than a cap on those in use.
    resource.setrlimit(resource.RLIMIT_DATA, (128 * MIB, 128 * MIB))


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["hash", "list", "sorted set", "string", "compressed string"])
def test_a_huge_key_converts_under_a_128_mib_cap(kind):
    dump = write_huge(kind)
    capped = {"preexec_fn": cap_memory, "stdout": subprocess.DEVNULL}
    for format in FORMATS:
        report = report_of("rct", "-f", format, "-s", dump, "--threads", 2, "--for", "redis-6.2", **capped)
        assert report["keys"]["written"] == 1
    for options in (["-b"], ["--rename-prefix", "=x", "--for", "redis-6.2", "-b"]):
        run("rdt", *options, dump, "-o", "/dev/null", "--threads", 2, **capped)
    with subprocess.Popen(["cat", dump], stdout=subprocess.PIPE) as cat:
        arguments = ["-f", "mem", "-l", 1, "-s", "-", "--threads", 2, "--spool-dir", "."]
        assert b'"k"' in run("rct", *arguments, stdin=cat.stdout, preexec_fn=cap_memory).stdout
