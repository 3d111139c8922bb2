"""Small loopback servers that stand in for a replica and for Docker's DNS."""

import contextlib
import http.server
import socket
import socketserver
import struct
import threading


@contextlib.contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


class Replica(http.server.ThreadingHTTPServer):
    """Replies with its own address. A request for `/held` sets `holding`, and waits for `released`."""

    def __init__(self, host="127.0.0.1", port=0):
        super().__init__((host, port), _ReplicaHandler)
        self.port = self.server_port
        self.holding, self.released = threading.Event(), threading.Event()


class _ReplicaHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/held":
            self.server.holding.set()
            self.server.released.wait(60)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.server_address[0].encode())


class Dns(socketserver.UDPServer):
    """Gives `address` for every name, to be kept for ten minutes, as Docker's does."""

    def __init__(self, address):
        super().__init__(("127.0.0.1", 0), _DnsHandler)
        self.address = address


class _DnsHandler(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        header = query[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0)  # a reply, with one question and one answer
        answer = struct.pack("!3HIH", 0xC00C, 1, 1, 600, 4) + socket.inet_aton(self.server.address)
        connection.sendto(header + query[12:] + answer, self.client_address)
