"""Passes connections on to a service, and counts the bytes. With a delay, it holds back all that passes, as a long line would."""
import contextlib
import socket
import threading
import time


class Relay:
    def __init__(self, port, delay=0):
        self.delay = delay
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.sizes = self.listener.getsockname()[1], []
        threading.Thread(target=self.accept, args=(port,), daemon=True).start()

    def accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                ends = (self.listener.accept()[0], socket.create_connection(("127.0.0.1", port)))
                for source, sink in (ends, reversed(ends)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.pump, args=(source, sink), daemon=True).start()

    def pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                self.sizes.append(len(data))
                time.sleep(self.delay)
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def take_count(self):
        """The bytes in both directions, since the last call."""
        sizes, self.sizes = self.sizes, []
        return sum(sizes)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
