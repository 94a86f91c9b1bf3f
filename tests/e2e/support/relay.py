"""Stands between a program and a real server, as a bad link or as a proxy that lacks commands."""

import contextlib
import socket
import threading

from .resp import encode, read_reply
from .servers import free_port


class Relay:
    """With `censor`, each command becomes what `censor(words)` gives: words, a reply, or None (hang up).

    With `cut_every`, a link is cut whenever that many more bytes have gone to the server.
    With `cut_at_reply`, it is cut in place of a reply that holds those bytes.
    Clearing `replication_enabled` stalls only the data that the server sends to PSYNC connections.
    """

    def __init__(self, server, censor=None, cut_every=None, cut_at_reply=None):
        self.server = server
        self._cut_at_reply = cut_at_reply
        self.cuts = 0
        self.flowing = threading.Event()
        self.flowing.set()
        self.replication_enabled = threading.Event()
        self.replication_enabled.set()
        self._replication_sockets = set()
        self._censor, self._cut_every, self._passed = censor, cut_every, 0
        self._listener = socket.create_server(("127.0.0.1", free_port()))
        self.address = "127.0.0.1:%d" % self._listener.getsockname()[1]
        self.uri = f"redis://{self.address}"
        self._ends = []

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
        self.flowing.set()
        self.replication_enabled.set()

    def cut(self, ends=None):
        self.cuts += 1
        for end in ends or list(self._ends):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, upstream = self._listener.accept()[0], socket.socket()
                upstream.connect_ex(("127.0.0.1", self.server.port))
                for end in (client, upstream):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._ends.append(end)
                jobs = [(self._translate, client, upstream)]
                if not self._censor:
                    jobs = [
                        (self._copy, client, upstream, self._cut_every),
                        (self._copy, upstream, client, None),
                    ]
                for job, *arguments in jobs:
                    threading.Thread(target=job, args=arguments, daemon=True).start()

    def _copy(self, source, sink, cut_every):
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                self.flowing.wait()
                if source in self._replication_sockets:
                    self.replication_enabled.wait()
                elif b"\r\nPSYNC\r\n" in chunk[:32].upper():
                    self._replication_sockets.add(sink)
                if self._cut_at_reply and self._cut_at_reply in chunk.partition(b"# Errorstats")[0]:
                    self.cut([source, sink])
                sink.sendall(chunk)
                self._passed += len(chunk) if cut_every else 0
                if cut_every and self._passed > cut_every:
                    self._passed = 0
                    self.cut([source, sink])
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _translate(self, client, upstream):
        with client, upstream, client.makefile("rb") as commands, upstream.makefile("rb") as replies:
            with contextlib.suppress(OSError):
                while (answer := self._censor([*map(bytes, read_reply(commands))])) is not None:
                    if isinstance(answer, list):
                        upstream.sendall(encode(*answer))
                        answer = raw_reply(replies)
                    client.sendall(answer)


def raw_reply(stream):
    line = stream.readline()
    size = int(line[1:]) if line[:1] in (b"$", b"*") else -1
    if line[:1] == b"$" and size >= 0:
        return line + stream.read(size + 2)
    return line + b"".join(raw_reply(stream) for _ in range(size))


def without(*names, hangs_up=False):
    """A censor for a proxy that lacks these commands."""
    refusal = None if hangs_up else b"-ERR unknown command\r\n"
    return lambda words: refusal if words[0].decode().upper() in names else words
