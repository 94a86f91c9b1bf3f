"""The command table agrees with COMMAND of every server."""

import json
import subprocess
from pathlib import Path

import pytest

from support.resp import commands_in, encode
from support.servers import MATRIX
from support.tools import command, run

# These are never logged under their own name, or name no keys.
NOT_KEYED = {b"flushall", b"flushdb", b"swapdb", b"trimslots", b"sflush", b"migrate", b"function", b"cluster"}
BLOCKING = set(b"blmove blpop brpop brpoplpush bzpopmax bzpopmin blmpop bzmpop xreadgroup".split())


def list_write_commands(server):
    """One call of each, in which every argument is 2, so that a count of keys is valid."""
    entries = [sub for entry in server("COMMAND") for sub in [entry, *(entry[9] if entry[9:] else [])]]
    calls = []
    for name, arity, flags, *_ in entries:
        arguments = name.lower().split(b"|")
        if b"write" in flags and arguments[0] not in NOT_KEYED | BLOCKING:
            calls.append(arguments + [b"2"] * ((arity if arity > 0 else 2 - arity) - len(arguments)))
        if arguments[0] in (b"sort", b"georadius", b"georadiusbymember"):
            calls[-1] += [b"STORE", b"2"]
    return calls


@pytest.mark.parametrize("name", MATRIX)
def test_key_positions_equal_those_of_the_server(name, start):
    server = start(name)
    calls = list_write_commands(server)
    Path("log.aof").write_bytes(b"".join(encode(*call) for call in calls))
    output = run("ret", "-s", "log.aof", "-n", "jsonl", "--rename-prefix", "=key").stdout
    renamed = [event["command"] for event in map(json.loads, output.splitlines()) if "command" in event]
    assert len(renamed) == len(calls) > 80
    for call, arguments in zip(calls, renamed):
        assert arguments.count("key2") == len(server("COMMAND", "GETKEYS", *call)), call


@pytest.mark.parametrize("name", MATRIX)
def test_a_server_is_sent_exactly_the_commands_that_it_has(name, start):
    supported = {entry[0].lower() for entry in start(name)("COMMAND")}
    sources = ("redis-8.8", "valkey-9.1")
    calls = {call[0]: call for source in sources for call in list_write_commands(start(source))}
    for call in [call for call in calls.values() if not call[0].startswith(b"restore")]:
        Path("log.aof").write_bytes(encode(*call))
        arguments = command("rct", "-f", "resp", "-s", "log.aof", "--for", name, "--allow-loss")
        result = subprocess.run(arguments, capture_output=True)
        if result.returncode == 0:
            assert {sent[0].lower() for sent in commands_in(result.stdout)} <= supported, call
        elif b"lacks this command" in result.stderr:
            assert call[0] not in supported
        else:
            assert b"the target lacks" in result.stderr, result.stderr
