"""Just enough of the protocol to check servers, and command streams, by other means than rdbkit's."""

import io


class ReplyError(Exception):
    pass


def as_bytes(argument):
    return argument if isinstance(argument, bytes) else str(argument).encode()


def encode(*command):
    arguments = [b"$%d\r\n%b\r\n" % (len(word), word) for word in map(as_bytes, command)]
    return b"*%d\r\n%b" % (len(arguments), b"".join(arguments))


def read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError("the stream has ended")
    kind, rest = line[:1], line[1:-2]
    if kind == b"-":
        return ReplyError(rest.decode(errors="replace"))
    if kind == b"+":
        return rest
    if kind == b":":
        return int(rest)
    if int(rest) < 0:
        return None
    if kind == b"*":
        return [read_reply(stream) for _ in range(int(rest))]
    value = stream.read(int(rest))
    assert stream.read(2) == b"\r\n"
    return value


def commands_in(output):
    stream = io.BytesIO(output)
    commands = []
    while stream.tell() < len(output):
        commands.append(read_reply(stream))
    return commands


def pairs(flat):
    return list(zip(flat[::2], flat[1::2]))
