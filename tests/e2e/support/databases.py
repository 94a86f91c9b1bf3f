"""MariaDB and PostgreSQL on loopback."""

import contextlib
import glob
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from .daemons import daemon, need
from .servers import free_port


class Database:
    def __init__(self, url, client, folder):
        self.url, self._client, self.folder = url, client, folder

    def __call__(self, sql, check=True):
        done = subprocess.run([*self._client, sql], capture_output=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout if done.returncode == 0 else None


@contextlib.contextmanager
def mariadb(certs):
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={os.environ.get('USER', 'root')}"]
        subprocess.run(
            [
                need("mariadb-install-db"),
                *common,
                "--skip-test-db",
                "--auth-root-authentication-method=normal",
            ],
            check=True,
            capture_output=True,
        )
        tls = [f"--ssl-cert={certs}/server.crt", f"--ssl-key={certs}/server.key"]
        words = [
            shutil.which("mariadbd", path="/usr/sbin") or need("mariadbd"),
            *common,
            *tls,
            f"--socket={folder}/s",
            f"--port={port}",
            "--bind-address=127.0.0.1",
        ]
        client = [
            need("mariadb"),
            "--no-defaults",
            f"--socket={folder}/s",
            "-uroot",
            "--default-character-set=utf8mb4",
            "-Ne",
        ]
        server = Database(f"mysql://app:s%2Fcret@127.0.0.1:{port}/shop", client, folder)
        with daemon(words, folder, lambda: server("SELECT 1", check=False)):
            server("CREATE DATABASE shop CHARACTER SET utf8mb4")
            server("GRANT ALL ON shop.* TO app@localhost IDENTIFIED BY 's/cret'")
            client.insert(-1, "shop")
            yield server


@contextlib.contextmanager
def postgresql(certs):
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"), default=None) or pytest.skip(
        "PostgreSQL is not installed"
    )
    # It refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        for file in ("server.crt", "server.key"):
            shutil.copy(certs / file, folder)
        for path in [folder, *folder.iterdir()] if user else []:
            shutil.chown(path, "nobody")
        setup = [
            f"{programs}/initdb",
            "data",
            "-U",
            "root",
            "-E",
            "UTF8",
            "--no-sync",
            "--auth-host=scram-sha-256",
            "--auth-local=trust",
            "--locale=C",
        ]
        subprocess.run(setup, cwd=folder, check=True, capture_output=True, **user)
        words = [
            f"{programs}/postgres",
            "-D",
            "data",
            "-k",
            folder,
            "-p",
            port,
            "-h",
            "127.0.0.1",
            "-F",
            "-l",
        ]
        words += [f"--ssl_cert_file={folder}/server.crt", f"--ssl_key_file={folder}/server.key"]
        client = [f"{programs}/psql", "-h", name, "-p", str(port), "-U", "root", "postgres", "-Atc"]
        server = Database(f"postgresql://app:s%2Fcret@127.0.0.1:{port}/postgres", client, folder)
        with daemon(words, folder, lambda: server("SELECT 1", check=False), **user):
            server("CREATE USER app SUPERUSER PASSWORD 's/cret'")
            yield server
