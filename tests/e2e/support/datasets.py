"""Commands that give a server one of everything that it can hold."""

import random

MIB = 1 << 20
FUTURE = 4_102_444_800_123
LIBRARY = b"#!lua name=greetings\nredis.register_function('hello', function() return 'hi' end)"
# With this, a listpack entry has 16383 bytes, where servers disagree on the back-length.
DISPUTED = b"x" * 16378


def core_types(size):
    numbers = [0, 12, 13, -1, 127, 128, -4096, 4096, 32768, -(2**23), 2**31, -(2**63), "007", "-0"]
    long = "long " * 14
    yield ["SET", "text", 'café "quoted"\n😀']
    yield ["SET", b"bin\xff\x00", bytes(range(0, 256, 256 // min(size, 256)))]
    yield ["SET", "", ""]
    yield ["SET", 12345, -70000, "PXAT", FUTURE]
    yield ["SET", "key" * 30, "ab" * 100]
    yield ["RPUSH", "list", *numbers, *(f"item {n}" * 9 for n in range(size))]
    yield ["SADD", "set:int", 1, 70000, -5]
    yield ["SADD", "set:small", "a", "b", 3]
    yield ["SADD", "set:table", long, *range(size)]
    yield ["ZADD", "zset:small", "-inf", "low", 0.1, "a", 3, 7, "inf", "high"]
    yield ["ZADD", "zset:table", "5e-324", long, *(word for n in range(size) for word in (n / 7, f"m{n}"))]
    yield ["HSET", "hash:small", "f", "v", b"\xfe", 7]
    yield ["HSET", "hash:table", "f", long, *range(2 * size)]
    yield ["PEXPIREAT", "hash:table", FUTURE + 1]


def streams(size):
    for n in range(1, size + 5):
        yield ["XADD", "stream", f"{n}-{n % 3}", "a", n, *(["a", "again"] if n % 4 == 0 else [])]
    yield ["XGROUP", "CREATE", "stream", "workers", 0]
    yield ["XGROUP", "CREATE", "stream", "idle", "$"]
    yield ["XGROUP", "CREATECONSUMER", "stream", "idle", "nobody"]
    for consumer in ("w1", b"w\xff", "w1"):
        yield ["XREADGROUP", "GROUP", "workers", consumer, "COUNT", 1 + size // 4, "STREAMS", "stream", ">"]
    yield ["XDEL", "stream", "2-2"]
    yield ["XGROUP", "CREATE", "stream:empty", "g", "$", "MKSTREAM"]


def newer_types(server, size):
    if server.has("functions"):
        yield ["FUNCTION", "LOAD", LIBRARY]
    if server.has("field TTLs"):
        for key, value in (("ttl:small", "v"), ("ttl:table", "v" * 70)):
            yield ["HSET", key, "a", value, "b", 2, "c", 3]
            yield ["HPEXPIREAT", key, FUTURE + 9, "FIELDS", 1, "a"]
            yield ["HPEXPIREAT", key, FUTURE, "FIELDS", 1, "c"]
    if server.has("vector sets"):
        for quantization in ("NOQUANT", "Q8", "BIN"):
            key = f"vectors:{quantization}"
            yield ["VADD", key, "VALUES", 3, 1, -2, 0.5, "one", quantization, "SETATTR", '{"n":1}']
            yield ["VADD", key, "VALUES", 3, -4, 5, 6, "two", quantization]
    if server.has("idempotency"):
        yield ["XADD", "stream:idmp", "1-1", "a", "b"]
        yield ["XCFGSET", "stream:idmp", "IDMP-DURATION", 86400, "IDMP-MAXSIZE", 50]
        yield ["XADD", "stream:idmp", "IDMP", "producer", "message", "*", "a", "c"]
    if server.has("nack"):
        for n in (1, 2, 3):
            yield ["XADD", "stream:nack", f"{n}-1", "a", "b"]
        yield ["XGROUP", "CREATE", "stream:nack", "g", 0]
        yield ["XREADGROUP", "GROUP", "g", "c", "STREAMS", "stream:nack", ">"]
        yield ["XNACK", "stream:nack", "g", "FAIL", "IDS", 2, "3-1", "1-1"]
    if server.has("arrays"):
        yield ["ARINSERT", "array", "short", "a longer string", -5, 1.5, "-0.0", "1152921504606846976.0"]
        yield ["ARMSET", "array", *(word for n in range(size) for word in (1000 + 7 * n, n / 8))]


def fill(server, size=300, disputed=True):
    """With the default size, collections span several nodes and several commands."""
    server.pipeline([*core_types(size), *streams(size), *newer_types(server, size)])
    server("SELECT", 9)
    server("SET", "text", "in another database")
    if disputed:
        server("XADD", "disputed:stream", "1-1", "f", DISPUTED, "g", "after")
        server("RPUSH", "disputed:list", "before", DISPUTED, "after")
    server("SELECT", 0)
    return server


def fill_small_and_big(server):
    for name in fill_past_one_piece(server)("KEYS", "*"):
        server("RENAME", name, b"big:" + name)
    return fill(server)


def fill_past_one_piece(server, count=30_000):
    texts = [f"{n} {'word ' * (n % 20)}" for n in range(count)]
    noise = random.Random(1).randbytes
    server("SET", "string:text", '"é' * MIB)
    server("SET", "string:binary", noise(2 * MIB))
    server("RPUSH", "list", *texts, "x" * 2 * MIB, "end")
    server("SADD", "set", *texts)
    server("ZADD", "zset", *(word for n, text in enumerate(texts) for word in (n / 3, text)))
    server("HSET", "hash", noise(MIB), "v" * MIB, *(word for text in texts for word in (text, text)))
    server("PEXPIREAT", "hash", FUTURE)
    server.pipeline(["XADD", "stream", f"{n + 1}-0", "f", text] for n, text in enumerate(texts))
    server("XGROUP", "CREATE", "stream", "g", 0)
    server("XREADGROUP", "GROUP", "g", "c", "STREAMS", "stream", ">")
    if server.has("field TTLs"):
        server("HPEXPIREAT", "hash", FUTURE, "FIELDS", count // 2, *texts[::2])
    if server.has("arrays"):
        server("ARINSERT", "array", *texts)
    return server
