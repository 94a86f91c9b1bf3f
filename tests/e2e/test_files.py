"""Sources and outputs: pipes, compression, folders, and how files are replaced."""

import gzip
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support import rdb
from support.resp import commands_in
from support.tools import DATA, command, failure, keys_of, rct, run

SAMPLE = DATA / "listpacks.rdb"


def through(words, data):
    return subprocess.run(words.split(), input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("packer", ["cat", "gzip -c", "zstd -c", "pzstd -c"])
def test_input_is_recognised_by_content(packer):
    data = SAMPLE.read_bytes()
    packed = through(packer, data[:1000]) + through(packer, data[1000:])
    Path("my backup [1]").write_bytes(packed)
    expected = rct("json", SAMPLE)
    assert rct("json", "my backup [1]") == expected
    assert rct("json", "redis://" + str(Path("my%20backup [1]").resolve())) == expected
    assert rct("json", "-", input=packed) == expected
    with open("my backup [1]") as file:
        assert rct("dump", "-", stdin=file) == rct("dump", SAMPLE)


@pytest.mark.parametrize("packer", ["gzip -c shop.rdb", "zstd -c shop.rdb"])
def test_compressed_input_may_arrive_a_byte_at_a_time(packer):
    shutil.copy(DATA / "shop.rdb", ".")
    words = command("rct", "-f", "json", "-s", "-")
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        for byte in through(packer, b"") + through(packer.split()[0] + " -c", b""):
            job.stdin.write(bytes([byte]))
            time.sleep(0.001)
        assert job.communicate()[0] == rct("json", "shop.rdb") and job.returncode == 0


@pytest.mark.parametrize("name, unpacker", [("out.json.gz", "gzip -dc"), ("out.ZST", "zstd -dc")])
def test_output_is_compressed_by_its_name(name, unpacker):
    large = rdb.write(*(rdb.text(n, os.urandom(500)) for n in range(5000)), checksum=False)
    for dump in (large, rdb.write(path="empty.rdb")):
        rct("jsonl", dump, "-o", name)
        assert through(unpacker, Path(name).read_bytes()) == rct("jsonl", dump)


def test_several_dumps_or_a_folder_are_one_source():
    Path("shards").mkdir()
    rdb.write(rdb.select(5), rdb.text("a"), path="shards/1.rdb", version=9)
    Path("shards/2.bak").write_bytes(gzip.compress(rdb.dump(rdb.text("b"), version=80)))
    Path("shards/nodes.conf").write_text("vars currentEpoch 0\n")
    assert keys_of("shards/2.bak", "shards/1.rdb") == [b"b", b"a"]
    Path("plain").mkdir()
    rdb.write(rdb.text("c"), path="plain/dump.old")
    assert keys_of("plain") == [b"c"]
    done = run("rct", "-f", "dump", "-s", "shards")
    assert "passed over shards/nodes.conf" in done.stderr
    select_5, first, select_0, second = commands_in(done.stdout)
    assert (select_5[1], first[3][-10], select_0[1], second[3][-10]) == (b"5", 9, b"0", 80)

    Path("shards/3.rdb").touch()
    assert "shards/3.rdb: offset 0" in failure("rct", "-f", "count", "-s", "shards")
    Path("nothing").mkdir()
    assert "holds no dump" in failure("rct", "-f", "count", "-s", "nothing")


def test_a_replaced_file_keeps_its_mode_and_its_links():
    Path("real").write_text("old")
    os.chmod("real", 0o640)
    os.symlink("real", "link")
    rct("count", SAMPLE, "-o", "link")
    assert Path("link").is_symlink() and Path("real").read_bytes() == rct("count", SAMPLE)
    assert Path("real").stat().st_mode & 0o777 == 0o640
    rct("count", SAMPLE, "-o", "new", umask=0o027)
    assert Path("new").stat().st_mode & 0o777 == 0o640


def test_fifos_and_descriptors_are_written_in_place():
    expected = rct("count", SAMPLE)
    os.mkfifo("fifo")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("fifo").read_bytes()))
    reader.start()
    rct("count", SAMPLE, "-o", "fifo")
    reader.join()
    assert received == [expected] and Path("fifo").is_fifo()

    Path("log").write_bytes(b"before\n")
    with open("log", "ab") as log:
        rct("count", SAMPLE, "-o", "/dev/stdout", stdout=log)
    assert Path("log").read_bytes() == b"before\n" + expected


def test_a_big_value_from_a_pipe_needs_the_spool_and_obeys_its_cap():
    data = rdb.dump(*(rdb.text(n, "x" * 3_000_000) for n in range(6)), checksum=False)
    arguments = ["rct", "-f", "jsonl", "-s", "-", "--spool-dir"]
    assert len(run(*arguments, ".", "--spool-max", "4MB", input=data).stdout) > 18_000_000
    assert "--spool-max" in failure(*arguments, ".", "--spool-max", "2MB", input=data)
    assert "temporary file in missing" in failure(*arguments, "missing", input=data)
    assert os.listdir() == []
