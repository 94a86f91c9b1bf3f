"""rct -f prefix."""

import collections
import csv
import io
import itertools
import json
import string

import pytest

from support import rdb
from support.tools import DATA, failure, rct

FUTURE_MS = 4_102_444_800_000


def table(format, source, *options):
    return list(
        csv.DictReader(
            io.StringIO(rct(format, source, "--set", "export_unit=false", *options).decode("latin-1"))
        )
    )


def prefixes(source, *options):
    return {row.pop("prefix"): tuple(map(int, row.values())) for row in table("prefix", source, *options)}


def sums_by(source, pattern_of):
    sums = collections.defaultdict(lambda: (0, 0, 0))
    for row in table("mem", source):
        size, pattern = int(row["size_in_bytes"]), pattern_of(row["key"])
        sums[pattern] = tuple(map(sum, zip(sums[pattern], (1, size, 0 if row["expiry"] else size))))
    return sums


@pytest.mark.parametrize(
    "key, options, pattern",
    [
        ("user:42:cart", [], "user:*:cart"),
        ("user:42:cart", ["--depth", 1], "user"),
        ("a:b:c:d:e:f", [], "a:b:c:d"),
        ("s:6fa459ea-ee8a-3ca4-894e-db77e160355e:x", [], "s:*:x"),
        ("s:job_6FA459EA-EE8A-ACAB-894E-DB77E160355E.log", [], "s:job_*.log"),
        ("c:" + "9f86d081" * 8, [], "c:*"),
        ("c:d41d8cd98f00b204e9800998ecf8427e", [], "c:*"),
        ("t:01ARZ3NDEKTSV4RRFFQ69G5FAV", [], "t:*"),
        ("{user1000}.following", [], "{user*}.following"),
        ("order_7_items", [], "order_*_items"),
        ("app:v2:oauth2:k8s", [], "app:v2:oauth2:k8s"),
        ("feed:face:decade", [], "feed:face:decade"),
        ("login:ann@example.org", [], "login:*"),
        ("b:\x00\x01", [], "b:*"),
        ("a::b:", [], "a::b:"),
        ("", [], ""),
        ("img/7/thumb:a", ["--separator", "/", "--depth", 2], "img/*"),
        ("a:b::c.d.e", ["--separator", "::", ".", "--depth", 3], "a:b::c.d"),
        ("=cmd|x:1", [], "'=cmd|x:*"),
    ],
)
def test_patterns(key, options, pattern):
    assert list(prefixes(rdb.write(rdb.text(key)), *options)) == [pattern]


def test_rows_add_up_mems_sizes(start):
    server = start("redis-7.0")
    server.pipeline(["SET", f"user:{n}:name", "x" * n, *["EX", 999][: n % 2 * 2]] for n in range(500))
    server.pipeline(["HSET", "big:1", n, "v" * 100] for n in range(30_000))
    dump = server.save()
    found = prefixes(dump)
    assert found == sums_by(dump, lambda key: "big:*" if key == "big:1" else "user:*:name")
    assert list(found) == ["big:*", "user:*:name"]
    assert list(prefixes(dump, "-l", 1)) == list(prefixes(dump, "-b", "1MB")) == ["big:*"]
    assert prefixes(server.uri) == found


def test_totals_stay_exact_when_prefixes_are_too_many():
    names = ["".join(letters) for letters in itertools.product(string.ascii_lowercase[6:], repeat=4)]
    late = rdb.expiry(FUTURE_MS) + rdb.text("user:late:cart", "x" * 50_000)
    keys = [rdb.text(f"user:{name}:cart" if n % 3 else name) for n, name in enumerate(names)]
    dump = rdb.write(
        rdb.text("hot:1"), *keys, late, *(rdb.text(f"hot:{n}") for n in range(2, 999)), checksum=False
    )

    def listed(key):
        if key.startswith("user:"):
            return key if key == "user:late:cart" else "user:(other)"
        return "hot:*" if key.startswith("hot:") else "(other)"

    for threads in (1, 4):
        assert prefixes(dump, "--threads", threads) == sums_by(dump, listed)


def test_as_json_lines():
    line = rct("prefix", rdb.write(rdb.text('a"b:1')), "--set", "export_file_format=jsonl")
    assert json.loads(line) == {"prefix": 'a"b:*', "keys": 1, "used_memory": "68 B", "without_ttl": "68 B"}


def test_an_empty_dump_has_only_the_header():
    assert rct("prefix", rdb.write()) == b"prefix,keys,size_in_bytes,size_without_ttl\n"


@pytest.mark.parametrize(
    "option, value", [("--depth", 0), ("--depth", 9), ("--separator", ""), ("--separator", "*")]
)
def test_refuses_bad_options(option, value):
    assert option in failure("rct", "-f", "prefix", "-s", DATA / "shop.rdb", option, value, code=2)
