"""HTTP and SOCKS5 proxies on loopback that ask for a login, and relay only to loopback."""

import base64
import select
import socket
import socketserver
import struct
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    def __init__(self, scheme, login="crawler:s3cr@t"):
        self.targets = []
        self.login = login
        proxy = self

        class Handler(socketserver.StreamRequestHandler):
            rbufsize = 0

            def handle(self):
                with suppress(OSError):
                    getattr(proxy, f"_{scheme}")(self.connection, self.rfile)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        self.address = f"127.0.0.1:{self._server.server_address[1]}"
        self.url = f"{scheme}://crawler:s3cr%40t@{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _http(self, client, stream):
        method, target, _ = stream.readline().decode().split()
        headers = list(iter(stream.readline, b"\r\n"))
        if not any(base64.b64encode(self.login.encode()) in line for line in headers):
            client.sendall(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return
        parts = urlsplit(f"//{target}" if method == "CONNECT" else target)
        with self._dial(parts.hostname, parts.port) as server:
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                kept = b"".join(line for line in headers if not line.startswith(b"Proxy-"))
                start = f"GET {parts.path} HTTP/1.1\r\nConnection: close\r\n".encode()
                server.sendall(start + kept + b"\r\n")
                head, _, rest = server.recv(65536).partition(b"\r\n")
                client.sendall(head + b"\r\nConnection: close\r\n" + rest)
            _relay(client, server)

    def _socks5(self, client, stream):
        def counted():
            return stream.read(stream.read(1)[0])

        stream.read(1), counted()
        client.sendall(b"\x05\x02")
        stream.read(1)
        if b"%s:%s" % (counted(), counted()) != self.login.encode():
            client.sendall(b"\x01\x01")
            return
        client.sendall(b"\x01\x00")
        host = socket.inet_ntoa(stream.read(4)) if stream.read(4)[3] == 1 else counted().decode()
        try:
            server = self._dial(host, struct.unpack("!H", stream.read(2))[0])
        except ConnectionRefusedError:
            client.sendall(b"\x05\x05\x00\x01" + bytes(6))
            return
        with server:
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            _relay(client, server)

    def _dial(self, host, port):
        assert host.startswith("127.")
        self.targets.append(host)
        return socket.create_connection((host, port))


def _relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)
