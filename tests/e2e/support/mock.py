"""A source that does what no real server can be made to do."""

import contextlib
import socket
import threading

from .resp import read_reply

MARK = b"0123456789abcdef" * 2 + b"01234567"
FULLRESYNC = b"+FULLRESYNC " + b"a" * 40 + b" 0\r\n"


def framed(dump, framing):
    return b"$%d\r\n%b" % (len(dump), dump) if framing == "sized" else b"$EOF:%b\r\n%b%b" % (MARK, dump, MARK)


class MockSource:
    """Answers each command with the chunks that `answer(words)` gives, else +OK. A chunk of None hangs up."""

    def __init__(self, answer):
        self._answer = answer
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = "127.0.0.1:%d" % self._listener.getsockname()[1]
        self.uri = f"redis://{self.address}"
        self.received = []
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                link, _ = self._listener.accept()
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with link, link.makefile("rb") as commands, contextlib.suppress(OSError):
                    self._talk(link, commands)

    def _talk(self, link, commands):
        while True:
            self.received.append(read_reply(commands))
            for chunk in self._answer(self.received[-1]) or [b"+OK\r\n"]:
                if chunk is None:
                    return
                link.sendall(chunk)
