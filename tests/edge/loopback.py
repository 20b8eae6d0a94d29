"""Ports, waiting, and a network link that a test can cut."""

import contextlib
import secrets
import socket
import threading
import time


def free_port():
    """Below the range that the system hands out, so that no other socket gets it while its server is down."""
    while True:
        with (
            contextlib.suppress(OSError),
            socket.create_server(("127.0.0.1", 20_000 + secrets.randbelow(12_000))) as s,
        ):
            return s.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return found


class Link:
    """Passes TCP connections on to a port of this machine, unless it is cut."""

    def __init__(self, target):
        self.target, self.up, self.sockets = target, True, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                if not self.up:
                    with near, contextlib.suppress(OSError):
                        # Some clients wait for the server to speak first.
                        near.settimeout(0.2)
                        near.recv(1)
                    continue
                far = socket.create_connection(("127.0.0.1", self.target))
                self.sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, target):
        with contextlib.suppress(OSError):
            while self.up and (data := source.recv(65536)):
                target.sendall(data)
        _hang_up(target)

    def cut(self):
        self.up = False
        while self.sockets:
            _hang_up(self.sockets.pop())

    def mend(self):
        self.up = True

    def close(self):
        self.cut()
        _hang_up(self.listener)


def _hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
