"""Random writes of every kind, on few keys, so that they keep meeting each other."""

import random
import time

from .datasets import FUTURE


class Traffic:
    def __init__(self, server, seed, keys=12, dbs=(0,), tag=""):
        self._random = random.Random(seed)
        self._server, self._keys, self._dbs, self._tag = server, keys, dbs, tag

    def key(self, kind):
        return f"{self._tag}{kind}:{self._random.randrange(self._keys)}"

    def commands(self, count):
        commands = []
        while len(commands) < count:
            if len(self._dbs) > 1 and self._random.random() < 0.05:
                commands.append(["SELECT", self._random.choice(self._dbs)])
            if self._random.random() < 0.05:
                commands += [
                    ["MULTI"],
                    *(c for c in [self.command() for _ in range(4)] if c[0] != "XGROUP"),
                    ["EXEC"],
                ]
            commands.append(self.command())
            if commands[-1][0] == "XGROUP":
                # Some servers do not replicate a consumer that a read without a result has made.
                commands += [
                    ["XGROUP", "CREATECONSUMER", commands[-1][2], "g", name] for name in ("c0", "c1")
                ]
        return commands + [["SELECT", 0]] * (len(self._dbs) > 1)

    def send(self, count, server=None):
        """Errors, such as that of a RENAME without its key, are part of the traffic."""
        (server or self._server).pipeline(self.commands(count), check=False)

    def command(self):
        key, n, has = self.key, self._random.randrange(20), self._server.has
        kind = self._random.choice("string number list set zset hash stream".split())
        choices = [
            ["SET", key("string"), n],
            ["SET", key("string"), n, "PXAT", FUTURE + n],
            ["SET", key("string"), n, "XX", "KEEPTTL"],
            ["APPEND", key("string"), n],
            ["SETRANGE", key("string"), n, "x"],
            ["GETDEL", key("string")],
            ["BITOP", "XOR", key("string"), key("string"), key("string")],
            ["MSET", key("string"), n, key("string"), n + 1, key("number"), n],
            ["MSETNX", key("string"), n, key("number"), n],
            *[["INCRBY", key("number"), n]] * 3,
            ["PFADD", key("hll"), n],
            *[["RPUSH", key("list"), n, n + 1]] * 3,
            ["LPOP", key("list")],
            ["LTRIM", key("list"), -30, -1],
            ["LMOVE", key("list"), key("list"), "LEFT", "RIGHT"],
            ["SORT", key("list"), "LIMIT", 0, 5, "STORE", key("list")],
            *[["SADD", key("set"), n, n * 2]] * 2,
            ["SPOP", key("set")],
            ["SMOVE", key("set"), key("set"), n],
            ["SUNIONSTORE", key("set"), key("set"), key("set")],
            *[["ZINCRBY", key("zset"), n / 4, n]] * 2,
            ["ZPOPMIN", key("zset")],
            ["ZUNIONSTORE", key("zset"), 2, key("zset"), key("set"), "AGGREGATE", "MAX"],
            ["ZRANGESTORE", key("zset"), key("zset"), 0, 3],
            ["HINCRBY", key("hash"), n, 1],
            ["HINCRBYFLOAT", key("hash"), "float", 0.5],
            ["HDEL", key("hash"), n],
            ["XADD", key("stream"), "MAXLEN", "~", 200, "*", "n", n],
            ["XGROUP", "CREATE", key("stream"), "g", 0, "MKSTREAM"],
            ["XREADGROUP", "GROUP", "g", f"c{n % 2}", "COUNT", 2, "STREAMS", key("stream"), ">"],
            ["DEL", key(kind), key(kind)],
            ["RENAME", key(kind), key(kind)],
            ["COPY", key(kind), key(kind), "REPLACE"],
            ["PEXPIREAT", key(kind), FUTURE + n],
            ["PERSIST", key(kind)],
            [
                "EVAL",
                "redis.call('rpush', KEYS[1], redis.call('incr', KEYS[2]))",
                2,
                key("list"),
                key("number"),
            ],
        ]
        if len(self._dbs) > 1:
            choices += [
                ["MOVE", key(kind), self._random.choice(self._dbs)],
                ["COPY", key(kind), key(kind), "DB", self._dbs[0]],
            ]
        if has("field TTLs"):
            choices += [
                ["HPEXPIREAT", key("hash"), FUTURE + n, "FIELDS", 1, n],
                ["HPERSIST", key("hash"), "FIELDS", 1, n],
            ]
        return self._random.choice(choices)


def now_ms():
    return int(time.time() * 1000)


def without_times(keys):
    """A claim on the target cannot be dated after its clock."""
    for key in keys.values():
        for group in key.value["groups"] if key.type == "stream" else []:
            group["pending"] = [(id, owner, count) for id, owner, _, count in group["pending"]]
    return keys
