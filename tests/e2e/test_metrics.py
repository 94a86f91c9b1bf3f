"""Metrics in a real InfluxDB and Prometheus, and the dashboards' queries against both."""

import csv
import io
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from support import rdb
from support.daemons import answers, daemon, fetch, fetch_json, need
from support.servers import free_port, wait_until
from support.tools import DATA, ROOT, failure, rct, run

DASHBOARD = ROOT / "conf/dashboard"
NASTY_KEYS = [b"a,b c=d", b"ends\\", b"two\nlines value=1i", b"", b"\xff'\"", b"\\,"]


class Influx:
    def __init__(self, url):
        self.url = url

    def options(self, instance, *more):
        return [
            "--set",
            "metric_gateway=influxdb",
            f"metric_uri={self.url}",
            f"metric_instance={instance}",
            *more,
        ]

    def __call__(self, query):
        answer = fetch_json(
            f"{self.url}/query", "POST", db="redis_rdb_cli", q=query, u="redis_rdb_cli", p="redis_rdb_cli"
        )
        assert "error" not in answer["results"][0], (query, answer)
        return answer["results"][0].get("series", [])

    def sums(self, measurement, instance):
        found = self(f"SELECT sum(value) FROM {measurement} WHERE instance = '{instance}' GROUP BY property0")
        return {series["tags"]["property0"]: series["values"][0][1] for series in found}


@pytest.fixture(scope="module")
def influx(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("influx"), free_port()
    (folder / "conf").write_text(
        f'reporting-enabled = false\nbind-address = "127.0.0.1:{port + 10_000}"\n[meta]\ndir = "meta"\n'
        '[data]\ndir = "data"\nwal-dir = "wal"\n[monitor]\nstore-enabled = false\n'
        f'[http]\nbind-address = "127.0.0.1:{port}"\nauth-enabled = true\n'
    )
    server = Influx(f"http://127.0.0.1:{port}")
    with daemon([need("influxd"), "-config", "conf"], folder, lambda: answers(f"{server.url}/ping")):
        server("CREATE USER redis_rdb_cli WITH PASSWORD 'redis_rdb_cli' WITH ALL PRIVILEGES")
        server((DASHBOARD / "influxdb.iql").read_text())
        yield server


@pytest.fixture
def source(start):
    server = start("redis-7.0")
    server.pipeline(
        [*(["SET", f"k:{n}", n] for n in range(300)), ["ZADD", "z", 1, "m"], ["SET", "e", 1, "EX", 999]]
    )
    return server


def test_mem_writes_its_measurements_anew_each_time(influx, source):
    dump = source.save()
    for _ in range(2):
        done = run("rct", "-f", "mem", "-s", dump, "-l", 1, *influx.options("mem", "export_unit=false"))
        assert done.stderr == ""
    (row,) = csv.DictReader(io.StringIO(done.stdout.decode()))
    assert influx.sums("memory_type_count", "mem") == {"string": 301, "zset": 1}
    assert influx.sums("memory_type_memory", "mem") == {"string": 0, "zset": 16}
    assert (influx.sums("memory_dbnum", "mem"), influx.sums("memory_dbexp", "mem")) == ({"0": 302}, {"0": 1})
    assert influx.sums("memory_total_memory", "mem")[""] > 500_000
    (big,) = influx("SELECT value FROM memory_big_key WHERE instance = 'mem' GROUP BY *")
    assert [big["tags"][f"property{n}"] for n in range(4)] == ["e", "string", "0", "1"]
    assert big["values"][0][1] == int(row["size_in_bytes"])


def test_names_stay_text(influx):
    dump = rdb.write(rdb.aux("redis-ver", "7.2.0"), *map(rdb.text, NASTY_KEYS))
    rct("mem", dump, *influx.options("neighbour"))
    for _ in range(2):
        assert (
            run("rct", "-f", "mem", "-s", dump, "-l", 9, *influx.options("x' OR instance != 'y, z")).stderr
            == ""
        )
    found = influx("SELECT count(value) FROM memory_big_key WHERE instance =~ /OR/ GROUP BY property0")
    assert {series["tags"]["property0"]: series["values"][0][1] for series in found} == dict.fromkeys(
        ["a,b c=d", "ends\\x5c", "two\\x0alines value=1i", '""', "\\xff'\"", "\\x5c,"], 1
    )
    assert influx.sums("memory_type_count", "neighbour") == {"string": len(NASTY_KEYS)}


def test_rmt_counts_what_it_sends(influx, source, start):
    target = start("redis-7.0")
    target("SET", "z", "taken")
    run("rmt", "-s", source.uri, "-m", target.uri, "--skip-existing", *influx.options("rmt"))
    tag = f"<127_0_0_1_{target.port}>"
    assert influx.sums("endpoint_send", "rmt")[tag] >= 302
    assert influx.sums("endpoint_success", "rmt") == {tag: 301}
    assert influx.sums("endpoint_failure", "rmt") == {"respond": 1}
    assert influx("SELECT sum(mtime) FROM endpoint_success WHERE instance = 'rmt'")[0]["values"][0][1] > 0


def test_log_gateway_appends_lines(source):
    dump = source.save()
    for _ in range(2):
        rct("mem", dump, "--set", "metric_gateway=log", "metric_log_file=log/m.log")
    Path("usual").touch()
    assert Path("log/m.log").stat().st_mode == Path("usual").stat().st_mode
    lines = Path("log/m.log").read_text()
    assert (
        len(re.findall(r"^memory_type_count,instance=instance0,property0=zset value=1i \d{13}$", lines, re.M))
        == 2
    )


@pytest.mark.parametrize("trouble", ["down", "silent", "password", "policy"])
def test_a_troubled_server_costs_one_warning(trouble, influx, source, start):
    target = start("redis-7.0")
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        if trouble == "silent":
            other.listen()
        setting = {"password": "metric_pass=secret", "policy": "metric_retention_policy=none"}.get(
            trouble, f"metric_uri=http://127.0.0.1:{other.getsockname()[1]}"
        )
        said = run("rmt", "-s", source.uri, "-m", target.uri, *influx.options("trouble", setting)).stderr
    assert said.startswith("rmt: warning: metrics may be missing: ") and said.count("\n") == 1
    assert "secret" not in said
    assert target("DEBUG", "DIGEST") == source("DEBUG", "DIGEST")


def test_bad_settings_are_named(source):
    words = ["-f", "mem", "-s", DATA / "shop.rdb", "--set", "metric_gateway=influxdb"]
    said = failure("rct", *words, "metric_uri=http://me:secret@127.0.0.1")
    assert "metric_user" in said and "secret" not in said
    words = ["-s", DATA / "shop.rdb", "-m", source.uri, "--metrics-listen"]
    assert "HOST:PORT" in failure("rmt", *words, "9121x", code=2)
    assert "Address already in use" in failure("rmt", *words, source.address)
    assert source("DBSIZE") == 302


def value_at(port, name):
    if answers(url := f"http://127.0.0.1:{port}/metrics"):
        return sum(map(int, re.findall(rf"^{re.escape(name)}\S* (\d+)$", fetch(url), re.M)))


def test_rmt_and_ret_serve_metrics(source, start, launch):
    port = free_port()
    listen = ["--metrics-listen", f"127.0.0.1:{port}"]
    job = launch("rmt", "-s", source.uri, "-m", start("redis-7.0").uri, "--max-keys-per-sec", 120, *listen)
    job.until(lambda: value_at(port, "rdbkit_target_confirmed_total"))
    job.end()
    job = launch("ret", "-s", source.uri, "-n", "jsonl", *listen)
    job.until(lambda: value_at(port, 'rdbkit_keys_total{tool="ret",fate="written"}') == 302)
    source("SET", "k", 1)
    job.until(lambda: value_at(port, "rdbkit_commands_total") == 1)
    text = fetch(f"http://127.0.0.1:{port}/metrics")
    checked = subprocess.run(
        [need("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stderr


def panel_queries():
    sources = {
        item["uid"]: item["type"]
        for item in yaml.safe_load((DASHBOARD / "grafana/datasources.yaml").read_text())["datasources"]
    }
    for path in sorted(DASHBOARD.glob("grafana/dashboards/*.json")):
        dashboard = json.loads(path.read_text())
        for variable in dashboard["templating"]["list"]:
            yield sources[variable["datasource"]["uid"]], variable["query"]
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                yield sources[panel["datasource"]["uid"]], target.get("query") or target["expr"]


@pytest.mark.heavy
def test_every_panel_has_data(influx, source, start, rst, tmp_path):
    rct("mem", source.save(), "-l", 5, *influx.options("panels"))
    target, port, web = start("redis-7.0"), free_port(), f"127.0.0.1:{free_port()}"
    target("SET", "z", "taken")
    conf = (
        (DASHBOARD / "prometheus.yml").read_text().replace("host.docker.internal:9121", f"127.0.0.1:{port}")
    )
    (tmp_path / "prometheus.yml").write_text(conf.replace("5s", "200ms"))
    with daemon(
        [
            need("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={web}",
        ],
        tmp_path,
        lambda: answers(f"http://{web}/-/ready"),
    ):
        job = rst(source, target, "--metrics-listen", f"127.0.0.1:{port}", "-r", *influx.options("panels"))
        job.streams(source, target)
        target("CONFIG", "SET", "maxmemory", 1)
        source("SET", "refused", "for now")
        job.until(lambda: value_at(port, "rdbkit_target_failures_total"))
        target("CONFIG", "SET", "maxmemory", 0)
        job.sees(source, target)
        target("CLIENT", "KILL", "TYPE", "normal")
        job.sees(source, target)
        variables = {
            "$timeFilter": "time > now() - 1h",
            "$__interval": "5s",
            "$instance": "panels",
            "$__rate_interval": "20s",
        }
        for kind, query in panel_queries():
            for name, value in variables.items():
                query = query.replace(name, value)
            if kind == "influxdb":
                wait_until(lambda: influx(query), 15)
            else:
                wait_until(
                    lambda: fetch_json(f"http://{web}/api/v1/query", query=query)["data"]["result"], 15
                )
        job.finish()
    assert influx.sums("endpoint_success", "panels")[f"<127_0_0_1_{target.port}>"] >= 302 + 5


def test_compose_file_is_valid_and_stays_on_loopback():
    words = [need("docker-compose"), "-f", DASHBOARD / "compose.yaml", "config", "--quiet"]
    assert subprocess.run(words, capture_output=True).returncode == 0
    for service in yaml.safe_load((DASHBOARD / "compose.yaml").read_text())["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        assert all(
            (DASHBOARD / volume.split(":")[0]).exists() for volume in service["volumes"] if volume[0] == "."
        )
