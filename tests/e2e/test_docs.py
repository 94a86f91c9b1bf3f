"""Runs the commands that the README and the manual show, with our own servers in place of theirs.

On a reference page, each line of an `sh` block stands alone. A walkthrough runs from top to bottom on one set
of servers: a block that names a file after its language is written there, a `text` block is what the last
command printed, and a job that follows a server runs on until the page says "Press Ctrl-C", or ends.
"""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from support.cluster import Cluster
from support.servers import wait_until
from support.tools import BIN, DATA, ROOT, run

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
WALKTHROUGHS = "acl backup conversion cutover import migrate plugins".split()
# These build or install, or need the databases that test_metrics.py and test_ret.py start.
ELSEWHERE = re.compile(r"^(scripts/|cmake |sudo |tar |docker )|metric_gateway|-n mariadb")
URI = re.compile(r"(?P<scheme>redis(-cluster)?://([\w:]+@)?)(?P<host>[\w-]+)[\w.]*(:\d+)?")
STEP = re.compile(r"^```(?P<language>\w*) ?(?P<file>\S*)\n(?P<body>.*?)^```|Press Ctrl-C", re.S | re.M)
# Any other host is Redis 7.0.
VERSION_OF_HOST = {"redis6": "redis-6.2", "redis8": "redis-8.8", "valkey": "valkey-9.1"}
EMPTY_HOSTS = ("new", "new-cluster", "redis6", "valkey")
PROGRAM = "import sys\nfor line in sys.stdin:\n    print(line, end='', flush=True)\n"


def commands_of(block):
    lines = block.replace("\\\n", "").splitlines()
    return [line.split("  #")[0].strip() for line in lines if not ELSEWHERE.search(line)]


def examples():
    for page in PAGES:
        for step in STEP.finditer(page.read_text()):
            if step["language"] == "sh" and page.stem not in WALKTHROUGHS:
                yield from (pytest.param(line, id=page.stem) for line in commands_of(step["body"]))


class Stage:
    """Provides what the examples name, and runs them."""

    def __init__(self, start):
        self.start = start
        self.servers = {}
        self.empty_hosts = EMPTY_HOSTS
        self.follower = None
        first = start("redis-7.0", dump=DATA / "shop.rdb")
        first.pipeline([["HSET", f"user:{n}", "name", n] for n in range(1000)] + [["SET", "order:1", 1]])
        first.save("dump.rdb")
        sqlite3.connect("shop.db").executescript(
            "CREATE TABLE users AS SELECT 1 id, 'Ann' name; CREATE TABLE events AS SELECT 'a' action, 2 n"
        ).connection.close()

    def server(self, host, is_cluster=False):
        if host not in self.servers:
            version = VERSION_OF_HOST.get(host, "redis-7.0")
            server = Cluster(self.start).nodes[0] if is_cluster else self.start(version, appendonly="yes")
            if host not in self.empty_hosts:
                run("rmt", "-s", "dump.rdb", "-m", server.uri)
            if host == "redis8":
                server("HEXPIRE", "product:42", 3600, "FIELDS", 1, "price")
            self.servers[host] = server
        return self.servers[host]

    def uri(self, match):
        is_cluster = "cluster" in match[0] or match["host"] == "node1"
        return match["scheme"] + self.server(match["host"], is_cluster).address

    def write_files(self, line):
        """Those that a line of a reference page takes for granted."""
        for name in ("old", "new"):
            shutil.copy("dump.rdb", f"{name}.rdb")
        run("rdt", "-b", "dump.rdb", "-o", "dump.rdb.gz")
        run("rdt", "-b", "dump.rdb", "-o", "a.rdb", "-k", "user:.*")
        run("rdt", "-b", "dump.rdb", "-o", "b.rdb", "--exclude", "user:.*")
        if "-m shards/" in line:
            run("rdt", "-s", "dump.rdb", "--shards", 2, "-o", "shards/")
        if "dump-import" in line:
            run("rft", "file-export", "keys.jsonl.gz", "--source", "dump.rdb")
        if "nodes.conf" in line:
            Path("nodes.conf").write_bytes(self.server("new-cluster", is_cluster=True)("CLUSTER", "NODES"))
        Path("users.csv").write_text("id,name,age\n1,Ann,31\n2,Bo,7\n")
        Path("index.py").write_text(PROGRAM)

    def shell(self, line):
        line = URI.sub(self.uri, line)
        line = re.sub(r"redis-cli(?! -u)", lambda _: f"redis-cli -u {self.server('new').uri}", line)
        line = re.sub("/var/lib/redis", lambda _: str(self.server("old").folder), line)
        # With -e, redis-cli fails at an error reply.
        return ["bash", "-o", "pipefail", "-c", line.replace("redis-cli", "redis-cli -e")]

    def run(self, line):
        """Returns what it prints, unless it follows a server: that is left running, once it has caught up."""
        if not line.startswith(("rst", "ret")) or "--finish" in line:
            return subprocess.run(self.shell(line), stdout=subprocess.PIPE, check=True, timeout=120).stdout
        self.follower = job = subprocess.Popen(self.shell(f"exec {line}"), stdout=subprocess.DEVNULL)
        self.code_at_ctrl_c = 0 if line.startswith("rst") else 130
        source = self.servers[URI.search(line)["host"]]

        def has_caught_up():
            assert job.poll() is None, line
            source("INCR", "order:1")
            return source("WAIT", 1, 200) == 1

        wait_until(has_caught_up)
        return None

    def press_ctrl_c(self):
        if self.follower:
            self.follower.send_signal(signal.SIGINT)
            assert self.follower.wait(60) == self.code_at_ctrl_c
            self.follower = None


@pytest.fixture
def stage(start, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    monkeypatch.setenv("CPATH", str(ROOT / "include"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    stage = Stage(start)
    yield stage
    if stage.follower:
        stage.follower.kill()
        stage.follower.wait()


@pytest.mark.heavy
@pytest.mark.parametrize("line", examples())
def test_an_example_succeeds(stage, line):
    if line.startswith("rvt"):
        stage.empty_hosts = ()
    stage.write_files(line)
    stage.run(line)
    stage.press_ctrl_c()


@pytest.mark.heavy
@pytest.mark.parametrize("name", WALKTHROUGHS)
def test_a_walkthrough_goes_as_told(stage, name):
    printed = None
    for step in STEP.finditer((DOCS / f"{name}.md").read_text()):
        if step["body"] is None:
            stage.press_ctrl_c()
        elif step["file"]:
            Path(step["file"]).write_text(step["body"])
        elif step["language"] == "text":
            assert printed.decode() == step["body"]
        elif step["language"] == "sh":
            for line in commands_of(step["body"]):
                printed = stage.run(line)
    stage.press_ctrl_c()


def test_the_cron_job_deletes_old_backups_only_after_a_success(stage, monkeypatch):
    entry = (ROOT / "conf/backup.cron").read_text().splitlines()[-1]
    job = entry.split(maxsplit=6)[-1].replace("\\%", "%")
    old = Path("redis-2000-01-01.rdb.zst")
    old.touch()
    os.utime(old, (0, 0))
    monkeypatch.setenv("FOLDER", ".")
    for host, code in (("new", 1), ("db", 0)):
        monkeypatch.setenv("SOURCE", stage.server(host).uri)
        done = subprocess.run(["sh", "-c", job], capture_output=True)
        assert (done.returncode, bool(done.stderr), old.exists()) == (code, code != 0, code != 0)
    run("rvt", "dump.rdb", *Path().glob("redis-*.rdb.zst"))


def test_each_conf_key_is_listed_with_its_default():
    shipped = (ROOT / "conf/redis-rdb-cli.conf").read_text()
    pairs = re.findall(r"^#?(\w+)=(.*)", shipped, re.M)
    defaults = {key: value.encode().decode("unicode_escape") for key, value in pairs}
    listed = set()
    for row in re.findall(r"^\| (`[a-z].*) \|$", (DOCS / "conf.md").read_text(), re.M):
        keys, *default, _meaning = [cell.strip() for cell in row.split("|")]
        for key in re.findall(r"\w+", keys):
            listed.add(key)
            assert not default or default[0].strip("`") == defaults[key], key
    assert listed == set(defaults)


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in DOCS.glob("*.md")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_has_its_target(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
