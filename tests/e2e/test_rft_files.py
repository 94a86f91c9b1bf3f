"""How rft reads files."""

import gzip
import json
import subprocess

import pytest

from support.records import commands, hashes, members, rft, save
from support.tools import corpus, corpus_names, failure, report_of, run

HSET = ["hset", "--keyspace", "u", "--keys", "id"]
CLEAN = 'id,name,price\n007,Zoë,1.10\n2,"Smith, J; ""Jo""",\n'
EXPECTED = ["HSET u:007 id 007 name Zoë price 1.10", 'HSET u:2 id 2 name Smith, J; "Jo"']


def read(name, content, *options, command=HSET):
    return commands("file-import", save(name, content), *options, *command)


def refusal(name, content, *options, code=1, command=HSET):
    return failure("rft", "file-import", save(name, content), "-o", "out", *options, *command, code=code)


def with_delimiter(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Smith{delimiter}", "Smith,")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        *map(with_delimiter, ";\t|"),
        "sep=;\n" + with_delimiter(";"),
        "\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        "Prices for May\n\n" + CLEAN,
        "Prices for May,,\nExported,2024\n" + CLEAN,
        "Prices, May\n" + with_delimiter(";"),
        CLEAN.replace("id,name,", " id\u00a0, name ,").replace(',"', ', "').replace("Zoë", " Zoë\t"),
        CLEAN.replace("\n", ",,\n"),
        gzip.compress(CLEAN[:9].encode(), mtime=0) + gzip.compress(CLEAN[9:].encode(), mtime=0),
    ],
    ids=ascii,
)
def test_csv_as_people_save_it(content):
    assert read("a.CSV", content, "--header") == EXPECTED


def test_names_match_in_any_letter_case():
    assert read("a.csv", "User ID,n\n1,2", "-h", command=["del", "-k", "userid", "N"]) == ["DEL 1:2"]
    assert '"ID" or "Id"' in refusal("a.csv", "ID,Id\n1,2", "--header", code=2)


@pytest.mark.parametrize("charset", ["windows-1252", "UTF-16", "UTF-16BE"])
def test_other_charsets_need_their_name(charset):
    assert read("a.csv", CLEAN.encode(charset), "--header", "--encoding", charset) == EXPECTED
    assert "--encoding" in refusal("a.csv", CLEAN.encode(charset), "--header")


@pytest.mark.parametrize(
    "name, content, options, expected",
    [
        ("a.csv", "1,a\n#2,b\\\n", ["--fields", "id", "v"], ["u:1 id 1 v a", "u:#2 id #2 v b\\"]),
        ("a.csv", "x\ny\nid,v\n1,a", ["--header", "--skip", 3], ["u:1 id 1 v a"]),
        ("a.csv", "id,v\n1,a\n2,b", ["--header", "--skip-lines", 2, "--header-line", 0], ["u:2 id 2 v b"]),
        ("a.csv", "id,v\n1,a\n2,b", ["--header", "--max", 1], ["u:1 id 1 v a"]),
        ("a.csv", "x,id,y,v\n0,1,0,a", ["--header", "--include", 1, 3], ["u:1 id 1 v a"]),
        ("a.csv", "0,1,0,a", ["--include", 1, 3, "--fields", "id", "v"], ["u:1 id 1 v a"]),
        ("a.txt", "id::v\n1::a:b", ["--header", "-t", "delimited", "--delimiter", "::"], ["u:1 id 1 v a:b"]),
        ("a.csv", "id,v\n1,' a,b '", ["--header", "--quote", "'"], ["u:1 id 1 v  a,b "]),
        ("a.csv", 'id,v\n1,5" nail\n2,"3" pin', ["--header"], ['u:1 id 1 v 5" nail', 'u:2 id 2 v "3" pin']),
        ("a.csv", 'id,v\n1,"a\r\nb"', ["--header"], ["u:1 id 1 v a\r\nb"]),
        ("a.csv", "id,v\n1,a\\\nb", ["--header", "--cont", "\\"], ["u:1 id 1 v ab"]),
        ("a.csv", "id\na;b\nc", ["--header"], ["u:a;b id a;b", "u:c id c"]),
        ("a.tsv", "id\tv\tw\n1\t\ta,b", ["--header"], ["u:1 id 1 w a,b"]),
        ("a.fw", "id  v\né1  ü x\n", ["--header", "--ranges", 1, 5], ["u:é1 id é1 v ü x"]),
        ("a.fw", "1-ab-", ["--ranges", "3-4", "1-1", "--fields", "v", "id"], ["u:1 v ab id 1"]),
        (
            "a.json",
            '[{"id":1.10,"a":{"b":"\\u00e9]"},"c":[null,{"d":true}],"e":"","f":{}}]',
            [],
            ["u:1.10 id 1.10 a.b é] c[1].d true e "],
        ),
        ("a.json", '\ufeff[\r\n{"id":1}\r\n{"id":2},]\n[{"id":3}]', [], ["u:1 id 1", "u:2 id 2", "u:3 id 3"]),
        (
            "a.json",
            '{"id":1}\n{\n"id":12345678901234567890123}',
            [],
            ["u:1 id 1", "u:12345678901234567890123 id 12345678901234567890123"],
        ),
        ("a.jsonl", '{"id":"\\\\"}\r\n\r\n{"id":2}', [], ["u:\\ id \\", "u:2 id 2"]),
        (
            "a.xml",
            '<r><t id="7"><a>1</a><b x="y"> z </b><a>&lt;</a><e/></t></r>',
            [],
            ["u:7 id 7 a[0] 1 a[1] < b.x y b.  z  e "],
        ),
        (
            "a.xml",
            '<?xml version="1.0" encoding="ISO-8859-1"?><r><t><id>é</id></t></r>'.encode("latin-1"),
            [],
            ["u:é id é"],
        ),
    ],
)
def test_formats_and_their_options(name, content, options, expected):
    assert read(name, content, *options) == [f"HSET {text}" for text in expected]


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.csv", 'id,v\n1,"a\nb"\n2,b,c', "a.csv: line 4: it has 3 cells, where the columns are 2"),
        ("a.csv", "id,v\n,a", 'line 2: it has no value for "id"; its fields are v'),
        ("a.csv", 'id,v\n1,"cut off', "line 2: a quote is opened and not closed"),
        ("a.csv", "id,v\n1,a\nid,v", "line 3: it repeats the header"),
        ("a.csv", "id,v,v\n1,a,b", 'two columns are named "v"'),
        ("a.csv", "a;b|c\n1;2|3", "name it with --delimiter"),
        ("a.csv", b"id\n1\n\xe9\n", "line 3: the text is not UTF-8"),
        ("a.csv", gzip.compress(b"id\n" + b"1\n" * 999, mtime=0)[:-5], "cut off"),
        ("a.json", '[{"id":1},\n{"id":01}]', "line 2: it is not JSON: 01 is no value"),
        ("a.json", '[{"id":1},\n{"id":', "line 2: the file ends inside the record"),
        ("a.json", '[{"id":1}', "the file ends before its array does"),
        ("a.json", "[1]", 'a JSON object should begin at "1]"'),
        ("a.jsonl", '{"id":1}\n{"id":1} x', "line 2: it is not JSON"),
        ("a.jsonl", '{"Id":1,"a":{"b":2}}', 'no value for "id"; its fields are Id, a.b'),
        ("a.jsonl", '{"id":[1]}', '"id" is an array or an object'),
        ("a.jsonl", '{"a":' + "[" * 9999 + "]" * 9999 + "}", "deeper than the limit of 128"),
        ("a.xml", "<r>\n<t><id>1</t></r>", "line 2, column 11: it is not XML: mismatched tag"),
        ("a.xml", "<r><t><id>1</id></t>", "the XML ends too soon"),
        ("a.xml", "<a>" * 200, "deeper than the limit of 128"),
        ("a.xml", '<!DOCTYPE r [<!ENTITY e SYSTEM "a.xml">]><r><t><id>&e;</id></t></r>', "rft loads none"),
        ("a.xml", '<!DOCTYPE r SYSTEM "a.xml"><r><t><id>&e;</id></t></r>', "rft loads none"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_names_its_place_and_cause(name, content, cause, tmp_path):
    assert cause in refusal(
        name, content, "--header", command=["xadd", "-p", "s"] if "delimiter" in cause else HSET
    )
    assert not (tmp_path / "out").exists()


def test_a_mistyped_field_lists_those_that_exist():
    for options, command in [
        ([], ["del", "-k", "idd"]),
        ([], [*HSET, "--exclude", "nme"]),
        (["--filter", "nme=='x'"], HSET),
    ]:
        assert "the fields are id, name, price" in refusal(
            "a.csv", CLEAN, "--header", *options, command=command, code=2
        )
    said = run(
        "rft", "file-import", save("a.jsonl", '{"id":1,"name":2}'), "-o", "out", *HSET, "--exclude", "nme"
    ).stderr
    assert "no record has the field nme; the first has id, name" in said


@pytest.mark.parametrize("name, start", [("a.csv", 'id\n"'), ("a.json", '[{"id":"'), ("a.xml", "<r><t><id>")])
def test_a_record_has_a_limit(name, start):
    assert "--max-record-size" in refusal(
        name, start + "x" * 1_000_000, "--header", "--max-record-size", "100kB"
    )


@pytest.mark.parametrize("type", ["csv", "json", "jsonl", "xml"])
def test_records_are_whole_wherever_a_read_ends(type):
    values = [f'é"\\]}}\n{"x" * (n % 50 if n != 77 else 300_000)}.' for n in range(6000)]
    records = [json.dumps({"id": n, "v": value}, ensure_ascii=False) for n, value in enumerate(values)]
    content = {
        "csv": "id,v\r\n"
        + "".join('%d,"%s"\r\n' % (n, value.replace('"', '""')) for n, value in enumerate(values)),
        "json": f"[{','.join(records)}]",
        "jsonl": "\n".join(records),
        "xml": "<r>"
        + "".join(f"<t><id>{n}</id><v>{value}</v></t>" for n, value in enumerate(values))
        + "</r>",
    }[type]
    expected = [f"HSET u:{n} id {n} v {value}" for n, value in enumerate(values)]
    assert read(f"a.{type}", content, "--header") == expected
    with subprocess.Popen(["dd", f"if=a.{type}", "bs=1013", "status=none"], stdout=subprocess.PIPE) as dd:
        assert (
            commands("file-import", "-", "-t", type, "--header", "--threads", 3, *HSET, stdin=dd.stdout)
            == expected
        )


def test_bad_records_pass_up_to_the_limit(start):
    server = start("redis-7.0")
    words = ["-u", server.uri, "file-import", save("a.csv", "id,v\n1,a\n2\n3,c\n,d\n5,e"), "--header"]
    said = run("rft", *words, "--skip-limit", 1, *HSET, code=1).stderr.splitlines()
    assert "warning: a.csv: line 3: " in said[0] and said[0].endswith("; skipped")
    assert "a.csv: line 5: " in said[1] and said[1].endswith("passes --skip-limit 1; 2 records were written")
    assert sorted(hashes(server)) == ["u:1", "u:3"]
    counts = report_of("rft", *words, "--skip", "always", "--filter", "v!='a'", *HSET)["keys"]
    assert counts == {"read": 5, "written": 2, "filtered": 1, "expired": 0, "skipped": 2, "failed": 0}


def test_globs_run_in_order():
    for name in ("b2.csv", "b1.csv", "c.tsv"):
        save(name, f"id\n{name}")
    assert commands("file-import", "{c,b?}.*", "--header", "del", "-k", "id") == [
        "DEL b1.csv",
        "DEL b2.csv",
        "DEL c.tsv",
    ]
    assert "no file matches x*.csv" in failure(
        "rft", "file-import", "x*.csv", "--header", "--dry-run", "noop"
    )


def test_an_output_never_replaces_an_input():
    for option in ("-o", "--report"):
        assert "overwrite" in failure(
            "rft", "file-import", save("a.csv", CLEAN), "--header", option, "a.csv", "noop", code=2
        )


@pytest.mark.parametrize("name", corpus_names("records/csv-spectrum/*.csv"))
def test_csv_spectrum(name):
    path = corpus(name)
    expected = [
        {name: cell for name, cell in row.items() if cell}
        for row in json.loads(path.with_suffix(".json").read_text())
    ]
    assert [
        json.loads(command[6:]) for command in commands("file-import", path, "--header", "set", "-p", "k")
    ] == expected


BEER = "hset --keyspace beer --keys id"
SAMPLE = "--header hset --keyspace sample --keys id"


@pytest.mark.parametrize(
    "name, options, words, count, key, fields",
    [
        (
            "beers.csv",
            [],
            f"--header {BEER}",
            2410,
            "beer:1036",
            {"name": "Lower De Boom", "style": "American Barleywine", "brewery_id": "368", "abv": "0.099"},
        ),
        ("beers.csv", [], f"--header --max 12 {BEER}", 12, "beer:1436", {"ibu": None, "row": "0"}),
        ("beers.csv", [], f"--header --skip 11 --header-line 0 {BEER}", 2400, None, {}),
        ("beers.csv", ["--filter", "style=='American IPA'"], f"--header {BEER}", 424, None, {}),
        ("beers.csv", ["--proc", "ibu=ibu?:10"], f"--header {BEER}", 2410, "beer:1436", {"ibu": "10"}),
        ("beers.json", [], BEER, 216, "beer:1", {"name": "Hocus Pocus", len: 13}),
        ("beers.json.gz", [], BEER, 216, "beer:1", {"name": "Hocus Pocus", len: 13}),
        ("beers.jsonl", [], BEER, 6, None, {}),
        (
            "airports.csv",
            ["--regex", r"Tz=(?<region>\w+)/(?<city>\w+)"],
            "--header hset -p a -k AirportID",
            497,
            "a:1",
            {"region": "Pacific", "city": "Port_Moresby"},
        ),
        (
            "airports.csv",
            ["--proc", "location=#geo(Longitude,Latitude)"],
            "--header hset -p a -k AirportID",
            497,
            "a:18",
            {"location": "-21.9405994415,64.1299972534"},
        ),
        (
            "airports.csv",
            [],
            "--header hset -p a -k AirportID",
            497,
            "a:332",
            {"Name": 'Magdeburg "City" Airport'},
        ),
        ("lacity.csv", [], "--header hset --keyspace event --keys Id", 568, None, {}),
        (
            "accounts.fw",
            [],
            "--ranges 1 9 25 41 53 67 83 --header hset --keyspace account --keys Account",
            5,
            "account:101",
            {"LastName": "Reeves", "FirstName": "Keanu", "Rating": "A"},
        ),
        ("sample.psv", [], SAMPLE, 3, None, {}),
        ("sample.tsv", [], SAMPLE, 4, None, {}),
        ("bad.psv", [], SAMPLE, 3, "sample:1", {"field1": 'sdf"dsf'}),
        ("trades.xml", [], "hset --keyspace trade --keys id", 3, "trade:1", {"isin": "XYZ0001"}),
        (
            "es_test-index.json",
            [],
            "hset --keyspace es --keys _id",
            2,
            "es:doc1",
            {"_source.name": "ruan", "_source.articles[1]": "3"},
        ),
        ("timestamp.json", [], "hset --keyspace t --keys id", 1, "t:123", {len: 8}),
    ],
)
def test_riots_own_files(name, options, words, count, key, fields, start):
    server = start("redis-7.0")
    assert rft(server, "file-import", corpus(f"records/riot/{name}"), *options, *words.split()).stderr == ""
    found = hashes(server)
    assert len(found) == count
    assert {field: len(found[key]) if field is len else found[key].get(field) for field in fields} == fields


def test_riots_sets_places_and_counts(start):
    server = start("redis-7.0")
    rft(
        server,
        "file-import",
        corpus("records/riot/beers.csv"),
        *f"--header {BEER} sadd --keyspace breweries --members brewery_id".split(),
    )
    beers = hashes(server, "beer:*").values()
    assert len(members(server, "breweries")) == 558
    assert server("HLEN", "beer:1436") == 7 and sum("ibu" not in beer for beer in beers) == 1005
    assert all(value == value.strip() for beer in beers for value in beer.values())
    airports = corpus("records/riot/airports.csv")
    rft(
        server,
        "file-import",
        airports,
        *(
            "--header geoadd --keyspace g --members AirportID --lon Longitude --lat Latitude hset -p a "
            "-k AirportID"
        ).split(),
    )
    assert server("ZCARD", "g") == 497 and {b"11", b"18", b"19"} <= set(
        server("GEORADIUS", "g", -21, 64, 200, "mi")
    )
    assert sum("\\N" in airport.values() for airport in hashes(server, "a:*").values()) == 90
    events = commands("file-import", corpus("records/riot/lacity.csv"), "--header", "hset", "-p", "e")
    assert sum("\n" in event for event in events) == 417


def test_a_charset_that_holds_a_letter_back():
    name = save("a.csv", "id,town\n1,Hanoi".encode("cp1258"))
    assert commands("file-import", name, "--header", "--encoding", "windows-1258", "del", "-k", "town") == [
        "DEL Hanoi"
    ]
