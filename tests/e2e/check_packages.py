"""Runs every tool from each package, in a chroot. Only scripts/test-packages collects this file.

The .deb runs on a minimal Debian 12. The tarball runs on nothing but glibc 2.34, with RHEL's CA file path.
"""

import http.server
import json
import os
import re
import shutil
import sqlite3
import ssl
import stat
import subprocess
import threading
from pathlib import Path

import pytest

from support import databases
from support.servers import free_port
from support.tools import BIN, DATA, rct

PACKAGES = BIN.parent / "packages"
# The client falls back silently if default-auth's plug-in is missing, so only the loader's trace shows it.
CLIENT_PLUGIN_LOADED = re.compile(rb"calling init: .*/caching_sha2_password\.so")


class Chroot:
    def __init__(self, directory, prefix):
        self.directory = directory
        self.prefix = prefix
        self.data_directory = directory / "data"
        self.data_directory.mkdir()

    def run_command(self, *command, exit_code=0, **environment):
        # The loader reads /proc/self/exe for $ORIGIN. The mount ends with the command's namespace.
        unshare = [shutil.which("unshare"), "--mount-proc", f"--root={self.directory}", "--wd=/data"]
        environment = {"PATH": "/usr/sbin:/usr/bin", "TZ": "UTC", **environment}
        result = subprocess.run([*unshare, *command], env=environment, capture_output=True, timeout=300)
        assert result.returncode == exit_code, result.stderr.decode()
        return result

    def run_tool(self, tool, *arguments, **options):
        return self.run_command(f"{self.prefix}/bin/{tool}", *arguments, **options)


def install_deb(directory, ca_file):
    subprocess.run(["cp", "-aT", Path(os.environ["RDBKIT_ROOTS"], "debian"), directory], check=True)
    chroot = Chroot(directory, "/usr")
    shutil.copy(next(PACKAGES.glob("*.deb")), chroot.data_directory / "rdbkit.deb")
    chroot.run_command("apt-get", "update")
    chroot.run_command("apt-get", "install", "-y", "./rdbkit.deb", DEBIAN_FRONTEND="noninteractive")
    shutil.copy(ca_file, directory / "usr/local/share/ca-certificates")
    chroot.run_command("update-ca-certificates")
    return chroot


def install_tarball(directory, ca_file):
    sysroot = next(Path(os.environ["RDBKIT_ROOTS"], "glibc").glob("*/sysroot"))
    for name in ("dev", "etc/pki/tls/certs", "lib64", "my tools", "proc", "var/tmp"):
        (directory / name).mkdir(parents=True)
    (directory / "lib").symlink_to("lib64")
    for library in (sysroot / "lib64").glob("*.so.*"):
        shutil.copy(library, directory / "lib64")
    os.mknod(directory / "dev/null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    shutil.copy(ca_file, directory / "etc/pki/tls/certs/ca-bundle.crt")
    tarball = next(PACKAGES.glob("*.tar.gz"))
    subprocess.run(["tar", "-xf", tarball, "--strip-components=1", "-C", directory / "my tools"], check=True)
    return Chroot(directory, "/my tools")


@pytest.fixture(scope="module", params=[install_deb, install_tarball], ids=["deb", "tarball"])
def chroot(request, tmp_path_factory, certs):
    installed = request.param(tmp_path_factory.mktemp("root"), certs / "ca.crt")
    for path in (DATA / "shop.rdb", certs / "rc2.p12", certs / "other-ca.crt"):
        shutil.copy(path, installed.data_directory)
    yield installed
    shutil.rmtree(installed.directory)


@pytest.fixture
def start_tls_server(start, certs):
    def start_server(tls_auth_clients):
        port = free_port()
        start(
            "redis-7.0",
            dump=DATA / "shop.rdb",
            tls_port=port,
            tls_ca_cert_file=certs / "ca.crt",
            tls_cert_file=certs / "server.crt",
            tls_key_file=certs / "server.key",
            tls_auth_clients=tls_auth_clients,
        )
        return f"rediss://127.0.0.1:{port}?retries=1"

    return start_server


@pytest.fixture
def https_server(certs):
    class Handler(http.server.BaseHTTPRequestHandler):
        def send_body(self, body):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.send_body(b"id,name\n1,Ann\n")

        def do_POST(self):
            server.request_bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_body(b"")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certs / "server.crt", certs / "server.key")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"https://127.0.0.1:{server.server_port}"
        server.request_bodies = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def mariadb(certs):
    with databases.mariadb(certs) as server:
        yield server


@pytest.mark.parametrize("format_name", ["json", "mem", "sizes"])
def test_rct_converts_a_dump(chroot, format_name):
    output = chroot.run_tool("rct", "-f", format_name, "-s", "shop.rdb").stdout
    assert output == rct(format_name, DATA / "shop.rdb")


def test_an_error_is_caught_and_reported(chroot):
    assert b"missing.rdb" in chroot.run_tool("rct", "-f", "json", "-s", "missing.rdb", exit_code=1).stderr


def test_rct_posts_metrics_over_https(chroot, https_server):
    settings = ["metric_gateway=influxdb", f"metric_uri={https_server.url}"]
    chroot.run_tool("rct", "-f", "mem", "-s", "shop.rdb", "--set", *settings)
    assert https_server.request_bodies


def test_rdt_verifies_tls_with_the_system_ca_file(chroot, start_tls_server):
    uri = start_tls_server("no")
    chroot.run_tool("rdt", "-b", uri, "-o", "backup.rdb.zst")
    chroot.run_tool("rvt", "shop.rdb", "backup.rdb.zst")
    other_ca = {"SSL_CERT_FILE": "other-ca.crt", "SSL_CERT_DIR": "/data"}
    result = chroot.run_tool("rdt", "-b", uri, "-o", "out", exit_code=1, **other_ca)
    assert b"is not trusted" in result.stderr


def test_rdt_loads_the_legacy_provider_for_an_rc2_keystore(chroot, start_tls_server):
    settings = ["source_keystore_path=rc2.p12", "source_keystore_pass=storepass"]
    chroot.run_tool("rdt", "-b", start_tls_server("yes"), "-o", "backup.rdb", "--set", *settings)


def test_rmt_migrates_and_rvt_compares(chroot, start):
    target = start("redis-7.0")
    chroot.run_tool("rvt", "shop.rdb", target.uri, exit_code=1)
    chroot.run_tool("rmt", "-s", "shop.rdb", "-m", target.uri)
    chroot.run_tool("rvt", "shop.rdb", target.uri)


def test_rst_syncs(chroot, start):
    source, target = start("redis-7.0", dump=DATA / "shop.rdb"), start("redis-7.0")
    chroot.run_tool("rst", "-s", source.uri, "-m", target.uri, "--finish", "--verify")
    assert target("DBSIZE") == source("DBSIZE") > 0


def test_ret_writes_events(chroot):
    lines = chroot.run_tool("ret", "-s", "shop.rdb", "-n", "jsonl").stdout.splitlines()
    assert "tags:42" in {json.loads(line).get("key") for line in lines}


def write_option_file(chroot, mariadb):
    """default-auth makes the client load an authentication plug-in, whichever one the server selects."""
    port = mariadb.url.rpartition(":")[2].removesuffix("/shop")
    (chroot.data_directory / "my.cnf").write_text(
        f"[client]\nhost=127.0.0.1\nport={port}\nuser=app\npassword=s/cret\ndatabase=shop\n"
        "default-auth=caching_sha2_password\nssl-verify-server-cert\n"
    )


def test_ret_loads_the_mariadb_plugin(chroot, mariadb):
    write_option_file(chroot, mariadb)
    mariadb("DROP DATABASE shop; CREATE DATABASE shop")
    result = chroot.run_tool("ret", "-s", "shop.rdb", "-n", "mariadb", "-c", "my.cnf", LD_DEBUG="files")
    assert CLIENT_PLUGIN_LOADED.search(result.stderr)
    assert int(mariadb("SELECT COUNT(*) FROM redis_strings")) > 0


@pytest.mark.parametrize("source", ["https", "xml", "sqlite", "mariadb"])
def test_rft_imports(chroot, source, start, https_server, mariadb):
    query = "SELECT 1 AS id, 'Ann' AS name"
    write_option_file(chroot, mariadb)
    (chroot.data_directory / "users.xml").write_text("<r><t><id>1</id><name>Ann</name></t></r>")
    sqlite3.connect(chroot.data_directory / "shop.db").close()
    arguments = {
        "https": ["file-import", f"{https_server.url}/users.csv", "--header"],
        "xml": ["file-import", "users.xml"],
        "sqlite": ["db-import", query, "--url", "sqlite:shop.db"],
        "mariadb": ["db-import", query, "--url", f"{mariadb.url}?sslMode=verify-ca&defaults-file=my.cnf"],
    }[source]
    target = start("redis-7.0")
    arguments += ["hset", "--keyspace", "user", "--keys", "id"]
    result = chroot.run_tool("rft", "-u", target.uri, *arguments, LD_DEBUG="files")
    assert bool(CLIENT_PLUGIN_LOADED.search(result.stderr)) == (source == "mariadb")
    assert target("HGET", "user:1", "name") == b"Ann"
