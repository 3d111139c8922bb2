import http.server
import threading

import pytest
import urllib3

from dimsolve.client import Client


class Proxy(http.server.ThreadingHTTPServer):
    """Stands between a client and the service: counts requests, and spoils the next ones as `faults` lists."""

    def __init__(self, service_url):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.service_url = service_url
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pool = urllib3.PoolManager(retries=False)
        self.faults = []
        self.requests = 0
        self.client_ports = set()


class Forwarder(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        proxy = self.server
        proxy.requests += 1
        proxy.client_ports.add(self.client_address[1])
        fault = proxy.faults.pop(0) if proxy.faults else None
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if isinstance(fault, tuple):
            return self.reply(*fault)
        reply = proxy.pool.request(self.command, proxy.service_url + self.path, body=body, headers=dict(self.headers))
        if fault == "reply lost":
            self.close_connection = True
        else:
            self.reply(reply.status, reply.data)

    do_GET = do_POST = do_DELETE = forward

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(service_url):
    with Proxy(service_url) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def proxied(proxy):
    with Client(proxy.url) as client:
        yield client


@pytest.fixture(scope="module")
def client(service_url):
    with Client(service_url) as client:
        yield client
