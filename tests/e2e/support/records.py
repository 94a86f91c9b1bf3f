"""Runs rft."""

from pathlib import Path

from .resp import commands_in, pairs
from .tools import run


def save(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def rft(server, *words, **options):
    return run("rft", "-u", server.uri, *words, **options)


def commands(*words, **options):
    """What an import would send, each command as one text."""
    output = run("rft", *words, "-o", "-", **options).stdout
    return [b" ".join(command).decode() for command in commands_in(output)]


def hashes(server, pattern="*"):
    return {
        key.decode(): {name.decode(): value.decode() for name, value in pairs(server("HGETALL", key))}
        for key in server("KEYS", pattern)
    }


def members(server, key):
    return sorted(member.decode() for member in server("SMEMBERS", key))
