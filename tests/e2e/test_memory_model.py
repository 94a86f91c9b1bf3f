"""mem's sizes beside what each server really uses. With RDBKIT_ERRORS=FILE, every error is appended there."""

import csv
import io
import os
import random
import subprocess

import pytest

from support import rdb
from support.servers import FEATURES, MATRIX, program, wait_until
from support.tools import DATA, ROOT, failure, rct, run

LATER_MS = 4_102_444_800_000
TOLERANCE = 0.03


def text(random, most):
    return "%0*x" % (random.randint(1, most), random.getrandbits(4))


def members(random, count, most=30):
    return [f"{random.getrandbits(40):x}{text(random, most)}" for _ in range(count)]


def fields(random, count, most):
    return [word for name in members(random, count, 10) for word in (name, text(random, most))]


def scored(random, count):
    return [word for name in members(random, count) for word in (random.choice([7, random.random()]), name)]


def expiring_hash(key, random, count, most):
    pairs = fields(random, count, most)
    yield ["HSET", key, *pairs]
    span_ms = random.choice([1, 60_000, 86_400_000])
    for name in pairs[::4]:
        yield ["HPEXPIREAT", key, LATER_MS + random.randrange(span_ms), "FIELDS", 1, name]


def stream(key, random, count, is_read):
    at_ms = 1_700_000_000_000
    for _ in range(count):
        at_ms += random.randrange(50)
        yield ["XADD", key, f"{at_ms}-{next(SEQUENCE)}", "f", text(random, 50)]
    if is_read:
        yield ["XGROUP", "CREATE", key, "workers", 0]
        for worker in range(3):
            yield [
                "XREADGROUP",
                "GROUP",
                "workers",
                f"worker-{worker}",
                "COUNT",
                count // 8 + 1,
                "STREAMS",
                key,
                ">",
            ]


def array(key, random, count, step):
    values = (random.choice([number, 0.5, text(random, 40) + "x"]) for number in range(count))
    return [
        ["ARMSET", key, *(word for number, value in enumerate(values) for word in (number * step, value))]
    ]


def vectors(key, random, count):
    for name in members(random, count):
        yield ["VADD", key, "FP32", b"".join(random.randbytes(2) + b"\x80\x3f" for _ in range(32)), name]


SEQUENCE = iter(range(1 << 60))

# For each type and size: how many keys, and the commands for one of them.
SHAPES = {
    ("string", "small"): (
        20_000,
        lambda k, r: [["SET", k, r.choice([r.randrange(20_000), "x" + text(r, 60)])]],
    ),
    ("string", "large"): (1000, lambda k, r: [["SET", k, "x" + text(r, 20_000)]]),
    ("list", "small"): (4000, lambda k, r: [["RPUSH", k, *members(r, r.randint(1, 10))]]),
    ("list", "large"): (6, lambda k, r: [["RPUSH", k, *members(r, r.randint(500, 20_000), 200)]]),
    ("set", "small"): (3000, lambda k, r: [["SADD", k, *members(r, r.randint(1, 20))]]),
    ("set", "of integers"): (
        1000,
        lambda k, r: [["SADD", k, *r.sample(range(10**6), r.choice([9, 90, 90, 90, 90, 600]))]],
    ),
    ("set", "large"): (30, lambda k, r: [["SADD", k, *members(r, r.randint(130, 4000))]]),
    ("hash", "small"): (3000, lambda k, r: [["HSET", k, *fields(r, r.randint(1, 12), 40)]]),
    ("hash", "of long values"): (2000, lambda k, r: [["HSET", k, *fields(r, r.randint(1, 20), 200)]]),
    ("hash", "large"): (16, lambda k, r: [["HSET", k, *fields(r, r.randint(520, 4000), 150)]]),
    ("sortedset", "small"): (3000, lambda k, r: [["ZADD", k, *scored(r, r.randint(1, 20))]]),
    ("sortedset", "large"): (20, lambda k, r: [["ZADD", k, *scored(r, r.randint(130, 4000))]]),
    ("stream", "small"): (2000, lambda k, r: stream(k, r, r.randint(1, 4), r.random() < 0.5)),
    ("stream", "large"): (6, lambda k, r: stream(k, r, r.randint(1000, 6000), r.random() < 0.7)),
    ("ttlhash", "small"): (2500, lambda k, r: expiring_hash(k, r, r.randint(1, 6), 40)),
    ("ttlhash", "large"): (16, lambda k, r: expiring_hash(k, r, r.randint(520, 2500), 100)),
    ("array", "small"): (2000, lambda k, r: array(k, r, r.randint(1, 30), r.choice([1, 1, 7, 5000]))),
    ("array", "large"): (6, lambda k, r: array(k, r, r.randint(5000, 30_000), r.choice([1, 3, 1000]))),
    ("vectorset", "small"): (300, lambda k, r: vectors(k, r, r.randint(1, 5))),
    ("vectorset", "large"): (2, lambda k, r: vectors(k, r, 700)),
}
NEEDS = {"ttlhash": "field TTLs", "array": "arrays", "vectorset": "vector sets"}


def used_memory(server):
    # Redis 7.4 is still moving keys into their final table when it has loaded them.
    wait_until(lambda: server.info("mem_overhead_db_hashtable_rehashing") in ("", "0"))
    # A new connection's buffers always have one size.
    server.reconnect()
    wait_until(lambda: server.info("connected_clients") == "1")
    return int(server.info("used_memory"))


def sizes(dump, *options):
    rows = csv.DictReader(
        io.StringIO(rct("mem", dump, "--set", "export_unit=false", *options).decode("latin-1"))
    )
    return [int(row["size_in_bytes"]) for row in rows]


def quantum_of(name):
    return ["--malloc-quantum", 16 if name == "redis-7.0" else 8]


def check(case, name, dump, start, *options):
    empty, loaded = start(name), start(name, dump)
    error = sum(sizes(dump, *quantum_of(name), *options)) / (used_memory(loaded) - used_memory(empty)) - 1
    empty.stop()
    loaded.stop()
    if path := os.environ.get("RDBKIT_ERRORS"):
        with open(path, "a") as file:
            print(name, case, f"{error:+.1%}", sep="\t", file=file)
    assert abs(error) <= TOLERANCE, case


def fill(server, shape):
    count, commands_for = SHAPES[shape]
    chance = random.Random(str(shape))
    keys = [f"{'key:' * chance.randint(1, 10)}{number}" for number in range(count)]
    server.pipeline(command for key in keys for command in commands_for(key, chance))
    return keys


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name, shape",
    [(name, shape) for shape in SHAPES for name in FEATURES.get(NEEDS.get(shape[0]), MATRIX)],
    ids=lambda value: value if isinstance(value, str) else " ".join(value),
)
def test_sizes_add_up_to_the_servers(name, shape, start):
    source = start(name)
    keys = fill(source, shape)
    check(", ".join(shape), name, source.save(), start)
    source.pipeline(["PEXPIREAT", key, LATER_MS] for key in keys)
    check(", ".join(shape) + ", TTL", name, source.save(), start)


@pytest.mark.parametrize(
    "writer, reader",
    [
        ("redis-6.2", "redis-8.8"),
        ("redis-7.2", "valkey-9.1"),
        ("redis-8.8", "redis-6.2"),
        ("valkey-9.1", "redis-7.4"),
    ],
)
def test_for_models_another_server(writer, reader, start):
    source = start(writer)
    for db, shape in enumerate(shape for shape in SHAPES if shape[1] == "small" and shape[0] not in NEEDS):
        source("SELECT", db)
        fill(source, shape)
    dump = source.save()
    run("rdt", "-b", dump, "-o", "converted.rdb", "--for", reader)
    actual = used_memory(start(reader, "converted.rdb")) - used_memory(start(reader))
    assert sum(sizes(dump, "--for", reader)) == pytest.approx(actual, rel=TOLERANCE)


@pytest.mark.heavy
@pytest.mark.parametrize("workload", ["strings", "hashes", "big", "blobs", "mixed"])
def test_workloads_add_up_on_every_server(workload, start, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/redis-server").symlink_to(program("redis-6.2"))
    scale = os.environ.get("RDBKIT_SCALE", "0.03")
    path = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    subprocess.run(
        [ROOT / "scripts/make-dumps", ".", workload, "--scale", scale],
        check=True,
        env=os.environ | path,
        capture_output=True,
    )
    for name in MATRIX:
        writer = start(name, f"{workload}.rdb")
        dump = writer.save()
        writer.stop()
        check(workload, name, dump, start)


def test_a_live_server_has_the_sizes_of_its_dump(start):
    server = start("redis-7.0")
    fill(server, ("hash", "small"))
    expected = sorted(sizes(server.save()))
    for options in ([], ["--scan"], ["--threads", 1]):
        assert sorted(sizes(server.uri, *options)) == expected


@pytest.mark.parametrize(
    "version, aux, remark",
    [
        (10, {"redis-ver": "7.0.15"}, None),
        (9, {"redis-ver": "5.0.14"}, "redis-5.0 has no memory model; sizes are those of redis-6.2"),
        (12, {"redis-ver": "8.0.2"}, "redis-8.0 has no memory model; sizes are those of redis-7.4"),
        (
            11,
            {"valkey-ver": "8.1.3", "redis-ver": "7.2.4"},
            "valkey-8.1 has no memory model; sizes are those of valkey-9.1",
        ),
        (14, {"redis-ver": "9.0.0"}, "redis-9.0 has no memory model; sizes are those of redis-8.8"),
        (11, {}, "does not name a server that writes it; sizes are those of redis-7.2"),
        (9, {"redis-ver": "7.4.0"}, "does not name a server that writes it; sizes are those of redis-6.2"),
    ],
)
def test_says_which_model_stands_in(version, aux, remark):
    rdb.write(*(rdb.aux(*field) for field in aux.items()), rdb.text("k"), path="d.rdb", version=version)
    said = run("rct", "-f", "mem", "-s", "d.rdb").stderr
    assert remark in said and said.count("\n") == 1 if remark else said == ""
    assert run("rct", "-f", "mem", "-s", "d.rdb", "--for", "redis-7.4").stderr == ""


def test_refuses_another_quantum():
    assert "8 or 16" in failure("rct", "-f", "mem", "-s", DATA / "shop.rdb", "--malloc-quantum", 4, code=2)
