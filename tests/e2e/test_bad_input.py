"""Damage and failures: exit 1, one line, and nothing left that looks complete."""

import gzip
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support import rdb
from support.resp import commands_in, encode
from support.servers import wait_until
from support.tools import DATA, FORMATS, bytes_written_by, command, failure, rct, report_of, run

SAMPLE = (DATA / "listpacks.rdb").read_bytes()
# The first entry's back-length is wrong.
DAMAGED_HASH = rdb.key(16, "cart:17", rdb.string(rdb.listpack(b"f", b"v" * 40).replace(b"f\x02", b"f\x00")))


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


BAD = {
    "empty": (b"", "offset 0: the input is empty"),
    "text": (b"key,value\n1,2\n", "not an RDB file"),
    "cut": (SAMPLE[:700], "offset 700: "),
    "no checksum left": (SAMPLE[:-3], "truncated"),
    "changed": (flipped(SAMPLE, SAMPLE.index(b"quoted")), "wrong checksum"),
    "newer version": (rdb.dump(version=15), "unknown RDB version 15"),
    "newer Valkey": (b"VALKEY081\xff", "unknown RDB version 81"),
    "newer type": (
        rdb.dump(rdb.key(29, "k", b""), version=14),
        "offset 9: unknown type or opcode 29 in a Redis dump of RDB version 14",
    ),
    "the other family's type": (rdb.dump(rdb.key(24, "k", b""), version=80), "24 in a Valkey dump"),
    "version turned old": (SAMPLE.replace(b"0014", b"0004"), "data follows the end"),
    "zero checksum inside": (rdb.dump(checksum=False) + b"more", "data follows the end"),
    "two dumps": (SAMPLE + SAMPLE, "a second dump"),
    "huge length": (rdb.dump(rdb.key(0, "k", rdb.length(2**62))), 'db 0, key "k": the dump ends too soon'),
    "huge count": (rdb.dump(rdb.key(2, "k", rdb.length(2**62) + b"\x01a")), 'key "k"'),
    "packed hash": (
        rdb.dump(rdb.select(4), DAMAGED_HASH, checksum=False),
        'offset 20: db 4, key "cart:17": a listpack',
    ),
    "compressed string": (
        rdb.dump(rdb.key(0, "k", b"\xc3\x02\x09\x20\x05"), checksum=False),
        "before its start",
    ),
    "score": (rdb.dump(rdb.key(3, "z", b"\x01\x01a\xfd")), "not a number"),
    "control bytes": (rdb.dump(rdb.key(0, b"a\n\x1b", b"\xc9")), r'key "a\x0a\x1b"'),
    "cut gzip": (gzip.compress(SAMPLE)[:-4], "encoded data is cut off"),
    "changed gzip": (flipped(gzip.compress(SAMPLE), -6), "gzip data fails its checksum"),
    "cut zstd": (zstd(SAMPLE)[:-2], "encoded data is cut off"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_fails_in_every_format_and_keeps_the_old_output(name):
    data, cause = BAD[name]
    Path("bad.rdb").write_bytes(data)
    Path("old").write_text("last night")
    for format in FORMATS:
        message = failure("rct", "-f", format, "-s", "bad.rdb", "-o", "old")
        assert message.startswith("rct: bad.rdb: offset ") and cause in message
        assert cause in failure("rct", "-f", format, "-s", "-", "-o", "new", input=data)
    assert sorted(os.listdir()) == ["bad.rdb", "old"]
    assert Path("old").read_text() == "last night"


@pytest.mark.parametrize("format", ["json", "keyval", "mem", "resp", "dump"])
def test_a_damaged_packed_hash_is_not_passed_on_under_a_valid_checksum(format):
    dump = rdb.write(DAMAGED_HASH, version=10)
    assert subprocess.run(["redis-check-rdb", dump], capture_output=True).returncode != 0
    assert 'offset 18: db 0, key "cart:17"' in failure("rct", "-f", format, "-s", dump, "-o", "out")
    assert not Path("out").exists()


def test_keys_that_are_filtered_out_are_checked_too_without_a_checksum():
    dump = rdb.write(DAMAGED_HASH, rdb.text("k"), checksum=False)
    assert "cart:17" in failure("rct", "-f", "json", "-s", dump, "-k", "k")


@pytest.mark.parametrize(
    "data, warning",
    [
        (rdb.dump(rdb.text("k"), checksum=False), "has no checksum"),
        (rdb.dump(rdb.text("k"), checksum=False) + b"0f" * 20, "has no checksum"),
        (rdb.dump(rdb.text("k"), version=4), "has no checksum"),
        (rdb.dump(rdb.text("k"), version=4) + rdb.crc64(rdb.dump(rdb.text("k"), version=4)), ""),
        (rdb.dump(rdb.text("k")) + b"0f" * 20, ""),
        (rdb.dump(rdb.text("k")) + b"\n", "ignored the bytes after the checksum"),
    ],
)
def test_endings_that_servers_accept(data, warning):
    done = run("rct", "-f", "key", "-s", "-", input=data)
    assert done.stdout == b'"k"\n'
    assert warning in done.stderr and bool(warning) == bool(done.stderr)


def test_commands_after_a_dump_are_not_dropped():
    assert "AOF" in failure("rct", "-f", "json", "-s", "-", input=SAMPLE + encode("SET", "a", "b"))


def test_a_missing_file_or_folder_is_named():
    assert "cannot open no such.rdb: No such file" in failure("rct", "-f", "json", "-s", "no such.rdb")
    assert "cannot create no/out" in failure("rct", "-f", "json", "-s", DATA / "shop.rdb", "-o", "no/out")


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_fails_even_on_the_last_write(format):
    arguments = ["rct", "-f", format, "-s", DATA / "listpacks.rdb", "-o"]
    assert "cannot write /dev/full: No space left" in failure(*arguments, "/dev/full")
    for name in ("out", "out.gz", "out.zst"):
        run(*arguments, name)
        size = Path(name).stat().st_size - 1
        Path(name).unlink()
        message = failure(
            *arguments, name, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        )
        assert f"cannot write {name}" in message
    assert os.listdir() == []


@pytest.mark.parametrize("format", ["dump", "resp"])
def test_a_damaged_file_sends_a_server_nothing_but_the_failure(format, start):
    data = rdb.dump(*(rdb.text(n, "x" * 1000) for n in range(2000)), checksum=False)
    Path("bad.rdb").write_bytes(data[:-1] + b"\x01")
    target = start("redis-7.0")
    for arguments, code in ((["bad.rdb"], 1), (["missing.rdb"], 1), (["bad.rdb", "--typo"], 2)):
        *codes, said = target.pipe(command("rct", "-f", format, "-s", *arguments))
        assert codes == [code, 1] and "RDBKIT-FAILED" in said
    assert target("DBSIZE") == 0


def test_commands_from_a_pipe_end_with_the_failure_between_two_commands():
    data = rdb.dump(*(rdb.key(0, n, rdb.repeated(b"x", 264 * 9000 + 1)) for n in range(5)), DAMAGED_HASH)
    commands = commands_in(run("rct", "-f", "resp", "-s", "-", input=data, code=1).stdout)
    assert [words[0] for words in commands] == [b"select"] + [b"set"] * 5 + [b"RDBKIT-FAILED"]


def test_the_report_is_written_on_failure():
    report = report_of("rct", "-f", "json", "-s", rdb.write(DAMAGED_HASH), "-o", "out", code=1)
    assert (report["status"], report["exit_code"], report["keys"]["failed"]) == ("failed", 1, 1)
    assert {"kind": "corrupt", "offset": 18, "db": 0, "key": "cart:17"}.items() <= report["failures"][
        0
    ].items()
    assert report_of("rct", "-f", "nonsense", "-s", "dump.rdb", code=2)["failures"][0]["kind"] == "usage"


@pytest.mark.parametrize("number, code", [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_leaves_the_old_output_and_nothing_else(number, code):
    Path("out").write_text("last night")
    words = command("rct", "-f", "json", "-s", "-", "-o", "out")
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    ) as job:
        job.stdin.write(SAMPLE[:-9])
        job.stdin.flush()
        wait_until(lambda: bytes_written_by(job) > 2000)
        job.send_signal(number)
        assert job.wait(timeout=20) == code
    assert os.listdir() == ["out"] and Path("out").read_text() == "last night"


def test_a_failure_does_not_wait_for_input_that_never_comes():
    with subprocess.Popen(command("rct", "-f", "json", "-s", "-"), stdin=subprocess.PIPE) as job:
        job.stdin.write(rdb.dump(DAMAGED_HASH)[:-9])
        job.stdin.flush()
        assert job.wait(timeout=20) == 1


def test_a_closed_pipe_ends_the_run_without_a_message():
    reader, writer = os.pipe()
    os.close(reader)
    assert run("rct", "-f", "json", "-s", DATA / "shop.rdb", stdout=writer, code=141).stderr == ""
    os.close(writer)


def test_the_input_is_never_overwritten():
    dump = rdb.write(rdb.text("k"))
    os.symlink(dump, "link")
    for source in (dump, ".", f"redis://{Path(dump).resolve()}"):
        for options in (["-o", dump], ["-o", "link"], ["--report", dump], ["--report", dump, "--typo"]):
            failure("rct", "-f", "json", "-s", source, *options, code=2)
    assert rct("key", dump) == b'"k"\n'
