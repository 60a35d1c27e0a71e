"""A stand-in on loopback for the API that the `spaces` package calls on ZeroGPU. It lends no GPU."""

import threading
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit


@contextmanager
def fake_zero_gpu():
    """Yield the API's address, and the list of the paths that it has been asked for."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            path = urlsplit(self.path).path
            requests.append(path)
            self.send_response(HTTPStatus.OK if path == "/startup-report" else HTTPStatus.SERVICE_UNAVAILABLE)
            self.end_headers()

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
