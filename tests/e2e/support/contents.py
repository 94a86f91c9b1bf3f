"""What a server holds, and what rct's JSON says, in one form that does not depend on encodings."""

import re
import time
from dataclasses import dataclass

import pytest

from .resp import pairs
from .tools import json_bytes

FINISHED_MARKER = re.compile(rb"rdbkit:sync:[0-9a-f]{16}:finished")


@dataclass
class Key:
    type: str
    value: object
    expiry: object = None


def read_hash(server, key):
    fields = dict(pairs(server("HGETALL", key)))
    deadlines = [-1] * len(fields)
    if server.has("field TTLs"):
        deadlines = server("HPEXPIRETIME", key, "FIELDS", len(fields), *fields)
    return {name: (value, max(at, 0)) for (name, value), at in zip(fields.items(), deadlines)}


def read_group(flat):
    group = dict(pairs(flat))
    return {
        "name": group[b"name"],
        "last_delivered_id": group[b"last-delivered-id"].decode(),
        "entries_read": group.get(b"entries-read"),
        "pending": [(id.decode(), owner, at, count) for id, owner, at, count in group[b"pending"]],
        "consumers": [dict(pairs(consumer))[b"name"] for consumer in group[b"consumers"]],
    }


def read_stream(server, key):
    info = dict(pairs(server("XINFO", "STREAM", key, "FULL", "COUNT", 0)))
    idempotency = [b"idmp-duration", b"idmp-maxsize", b"iids-tracked"]
    return {
        "entries": [(id.decode(), pairs(fields)) for id, fields in info[b"entries"]],
        "last_id": info[b"last-generated-id"].decode(),
        "counters": (info.get(b"entries-added"), info.get(b"max-deleted-entry-id", b"").decode()),
        "idempotency": [info.get(name, default) for name, default in zip(idempotency, (100, 100, 0))],
        "groups": [read_group(group) for group in info[b"groups"]],
    }


def read_array(server, key):
    return {int(index): value for index, value in server("ARSCAN", key, 0, 2**64 - 2)}, server(
        "ARNEXT", key
    )


class Vector(list):
    """Equal to another within the precision of 32-bit floats."""

    def __eq__(self, other):
        return list(self) == pytest.approx(list(other), rel=1e-5, abs=1e-6)


def read_vector_set(server, key):
    return {
        name: (
            Vector(map(float, server("VEMB", key, name))),
            server("VGETATTR", key, name),
        )
        for name in server("VRANDMEMBER", key, 10**7)
    }


READERS = {
    "string": lambda server, key: server("GET", key),
    "list": lambda server, key: server("LRANGE", key, 0, -1),
    "set": lambda server, key: set(server("SMEMBERS", key)),
    "zset": lambda server, key: {m: float(s) for m, s in pairs(server("ZRANGE", key, 0, -1, "WITHSCORES"))},
    "hash": read_hash,
    "stream": read_stream,
    "array": read_array,
    "vectorset": read_vector_set,
}


def read_expiry(server, key):
    if server.name != "redis-6.2":
        at = server("PEXPIRETIME", key)
        return None if at < 0 else at
    before = time.time() * 1000
    left = server("PTTL", key)
    return None if left < 0 else Around(before + left - 2, time.time() * 1000 + left + 2)


@dataclass
class Around:
    """A deadline on a server that tells only the time left."""

    low: float
    high: float

    def __eq__(self, other):
        other = other if isinstance(other, Around) else Around(other or 0, other or 0)
        return self.low <= other.high and other.low <= self.high


def contents_of(server, dbs=range(16)):
    """Maps (db, name) to Key. Omits the marker that a finished job leaves on its target."""
    keys = {}
    for db in dbs:
        server("SELECT", db)
        for key in server("KEYS", "*"):
            if FINISHED_MARKER.fullmatch(key):
                continue
            kind = server("TYPE", key).decode()
            keys[db, key] = Key(kind, READERS[kind](server, key), read_expiry(server, key))
    server("SELECT", 0)
    return keys


def libraries_of(server):
    listed = server("FUNCTION", "LIST", "WITHCODE") if server.has("functions") else []
    return sorted(dict(pairs(library))[b"library_code"] for library in listed)


def without_counters(keys):
    """Leaves out the stream counters, which older versions lack and newer ones estimate."""
    for key in keys.values():
        if key.type == "stream":
            key.value["counters"] = None
            for group in key.value["groups"]:
                group["entries_read"] = None
    return keys


def json_group(group):
    owners = {id: json_bytes(c["name"]) for c in group["consumers"] for id in c["pending"]}
    return {
        "name": json_bytes(group["name"]),
        "last_delivered_id": group["last_delivered_id"],
        "entries_read": group.get("entries_read"),
        "pending": [
            (p["id"], owners.get(p["id"], b""), p["delivery_time"], p["delivery_count"])
            for p in group["pending"]
        ],
        "consumers": [json_bytes(consumer["name"]) for consumer in group["consumers"]],
    }


def json_stream(stream):
    idempotency = stream.get("idempotency", {"duration": 100, "max_size": 100, "producers": []})
    messages = sum(len(producer["messages"]) for producer in idempotency["producers"])
    return {
        "entries": [
            (entry["id"], [tuple(map(json_bytes, pair)) for pair in entry["fields"]])
            for entry in stream["entries"]
        ],
        "last_id": stream["last_id"],
        "counters": (stream.get("entries_added"), stream.get("max_deleted_id", "")),
        "idempotency": [idempotency["duration"], idempotency["max_size"], messages],
        "groups": [json_group(group) for group in stream["groups"]],
    }


def json_array(array):
    slots = {int(index): json_bytes(value) for index, value in array["elements"].items()}
    return slots, 0 if array["cursor"] is None else array["cursor"] + 1


def json_vector_set(vectors):
    return {
        json_bytes(e["name"]): (e["vector"], json_bytes(e["attributes"]) if "attributes" in e else None)
        for e in vectors["elements"]
    }


FROM_JSON = {
    "string": ("string", json_bytes),
    "list": ("list", lambda value: list(map(json_bytes, value))),
    "set": ("set", lambda value: set(map(json_bytes, value))),
    "sortedset": ("zset", lambda value: {json_bytes(m): float(s) for m, s in value.items()}),
    "hash": ("hash", lambda value: {json_bytes(f): (json_bytes(v), 0) for f, v in value.items()}),
    "ttlhash": (
        "hash",
        lambda value: {json_bytes(f): (json_bytes(v["value"]), v["ttl"]) for f, v in value.items()},
    ),
    "stream": ("stream", json_stream),
    "array": ("array", json_array),
    "vectorset": ("vectorset", json_vector_set),
}


def contents_in(items):
    """The same for parsed JSON, without the keys and fields that a server would expire."""
    now = time.time() * 1000
    keys = {}
    for item in items:
        kind, decode = FROM_JSON[item["type"]]
        value = decode(item["value"])
        if kind == "hash":
            value = {name: field for name, field in value.items() if not 0 < field[1] < now}
        if item.get("expiry", now) >= now and (value or kind == "string"):
            keys[item["db"], json_bytes(item["key"])] = Key(kind, value, item.get("expiry"))
    return keys
