"""The memory of rst and ret does not grow with the number of tracked keys or the size of a command."""

import json
import os
import re
from pathlib import Path

import pytest

from support.replication import wait_for_ack
from support.servers import wait_until
from support.tools import command

pytestmark = pytest.mark.heavy

MAX_RSS_MIB = 128
RENAME_OPTIONS = ["--rename-prefix", "old:=new:"]
VALUE_SIZE = 200_000_000


def send_encoded_command(server, argument_count, encoded_arguments):
    """Avoids encoding millions of arguments one at a time."""
    Path("command.resp").write_bytes(b"*%d\r\n%b" % (argument_count, encoded_arguments))
    server.load(["cat", "command.resp"])


def send_large_command(source, command_name):
    """Returns the number of keys, elements or bytes in the command."""
    if command_name == "DEL":
        source.pipeline([["SET", "old:0000000", 1], ["SET", "old:0999999", 1]])
        names = b"".join(b"$11\r\nold:%07d\r\n" % index for index in range(1_000_000))
        send_encoded_command(source, 1_000_001, b"$3\r\nDEL\r\n" + names)
        return 1_000_000
    if command_name == "RPUSH":
        elements = b"$1\r\nx\r\n" * 3_000_000
        send_encoded_command(source, 3_000_002, b"$5\r\nRPUSH\r\n$5\r\nold:k\r\n" + elements)
        return 3_000_000
    source("SET", "old:k", b"x" * VALUE_SIZE)
    return VALUE_SIZE


def test_preexisting_keys_spill_to_disk(start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    prefix = "k" * 193
    # DEBUG POPULATE truncates names to 127 bytes.
    script = "for i = 1, 300000 do redis.call('set', ARGV[1] .. ':' .. i, 'value:' .. i) end"
    target("EVAL", script, 0, prefix)
    job = wait_for_ack(rst(source, target, "--skip-existing"), source)
    assert job.peak_mib() < MAX_RSS_MIB
    job.kill()
    source("MSET", f"{prefix}:7", "new", "added", 1)
    job = wait_for_ack(rst(source, target, "--skip-existing"), source)
    assert job.peak_mib() < MAX_RSS_MIB
    job.finish()
    assert target("GET", f"{prefix}:7") == b"value:7" and target("DBSIZE") == 300_001


def test_dirty_keys_spill_to_disk(start, rst):
    source, target = start("redis-7.0", repl_backlog_size="64mb"), start("redis-7.0")
    job = wait_for_ack(rst(source, target, "-t", "hash"), source)
    # A transaction makes all its keys dirty at once.
    source("EVAL", "for i = 1, 250000 do redis.call('set', 'k' .. i, 1) end redis.call('hset', 'h', 1, 1)", 0)
    assert wait_for_ack(job, source).peak_mib() < MAX_RSS_MIB
    job.finish()
    assert target("KEYS", "*") == [b"h"]


@pytest.mark.parametrize("command_name", ["DEL", "RPUSH", "SET"])
def test_rst_streams_a_large_command(command_name, start, rst):
    source, target = start("redis-7.0"), start("redis-7.0")
    job = wait_for_ack(rst(source, target, *RENAME_OPTIONS), source)
    size = send_large_command(source, command_name)
    assert wait_for_ack(job, source).peak_mib() < MAX_RSS_MIB
    job.finish()
    if command_name == "DEL":
        assert target("KEYS", "*") == []
    else:
        assert target("KEYS", "*") == [b"new:k"]
        assert target("LLEN" if command_name == "RPUSH" else "STRLEN", "new:k") == size


@pytest.mark.parametrize("command_name", ["DEL", "RPUSH", "SET"])
def test_ret_streams_a_large_command(command_name, start, start_process):
    source, path = start("redis-7.0"), Path("events.jsonl")
    with path.open("wb+") as output:
        argv = command("ret", "-s", source.uri, "-n", "jsonl", "--spool-dir", ".", *RENAME_OPTIONS)
        process = start_process(argv, stdout=output)

        def has_written(text):
            assert process.poll() is None
            return text in os.pread(output.fileno(), 256, max(path.stat().st_size - 256, 0))

        wait_until(lambda: has_written(b"snapshot_end"))
        size = send_large_command(source, command_name)
        source("INCR", "end-marker")
        wait_until(lambda: has_written(b"end-marker"))
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    assert peak_kib / 1024 < MAX_RSS_MIB

    with path.open("rb") as lines:
        commands = [json.loads(line).get("command", [""]) for line in lines if line.endswith(b"\n")]
    parts = [arguments for arguments in commands if arguments[0] == command_name]
    assert all(arguments[1].startswith("new:") for arguments in parts)
    if command_name == "SET":
        assert [len(arguments[2]) for arguments in parts] == [size]
    else:
        assert sum(len(arguments) - (1 if command_name == "DEL" else 2) for arguments in parts) == size
