"""A loopback file server that can misbehave as real ones do."""

import hashlib
import http.server
import io
import re
import threading
import time
import zlib
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.utils import parse_wheel_filename

_CHUNK_BYTES = 2**20


class Mirror(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # Bytes, or the path of a large file.
        self.requests = []
        # One for each request: a status, a status with its headers, or ("cut" or "stall", bytes to send).
        self.faults = []
        self.honours_range = True
        self.bytes_per_second = None  # Of the line, which all connections share.
        self.bytes_sent = 0
        self._line, self._line_free = threading.Lock(), 0.0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # A cancelled download closes its connection.

    def list_wheel(self, index, file_name, content):
        """Add it to a package index, and return that index's address."""
        with _open(content) as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        page = f"{index}/{parse_wheel_filename(file_name)[0]}/"
        link = f'<a href="../{quote(file_name)}#sha256={digest}">{file_name}</a>\n'
        self.files |= {f"{index}/{file_name}": content, page: self.files.get(page, b"") + link.encode()}
        return f"{self.url}/{index}/"

    def wait_for_line(self, size):
        with self._line:
            self.bytes_sent += size
            if not self.bytes_per_second:
                return
            now = time.monotonic()
            until = self._line_free = max(now - 0.05, self._line_free) + size / self.bytes_per_second
        time.sleep(max(0, until - now))


def _open(content):
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, unquote(self.path.removeprefix("/"))
        if self.command == "GET":
            server.requests.append((name, self.headers.get("Range")))
        fault = server.faults.pop(0) if server.faults else None
        kind, detail = fault if isinstance(fault, tuple) else (fault, {})
        if isinstance(kind, int) or name not in server.files:
            self._begin(kind or 404, {"Content-Length": 0, **detail})
            return
        content = server.files[name]
        size = content.stat().st_size if isinstance(content, Path) else len(content)
        tag = f'"{size if isinstance(content, Path) else zlib.crc32(content)}"'
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        resumes = asked and server.honours_range and self.headers.get("If-Range", tag) == tag
        start, end = (int(asked[1]), min(int(asked[2] or size) + 1, size)) if resumes else (0, size)
        if resumes and start >= size:
            self.send_error(416)
            return
        headers = {"ETag": tag, "Content-Length": end - start, "Accept-Ranges": "bytes"}
        headers |= {"Content-Range": f"bytes {start}-{end - 1}/{size}"} if resumes else {}
        self._begin(
            206 if resumes else 200, headers | ({"Content-Type": "text/html"} if name.endswith("/") else {})
        )
        if self.command == "GET":
            self._send(content, start, min(end, start + detail) if kind else end)
        if kind == "stall":
            self.rfile.read()  # Until the client gives up.

    do_HEAD = do_GET

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, content, start, end):
        with _open(content) as file:
            for offset in range(start, end, _CHUNK_BYTES):
                count = min(_CHUNK_BYTES, end - offset)
                self.server.wait_for_line(count)
                file.seek(offset)
                self.connection.sendfile(file, offset, count)

    def log_message(self, *_):
        pass
