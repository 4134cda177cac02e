"""ClickHouse's HTTP interface in front of chDB, in a process of its own. It stands in for a ClickHouse server.

The engine is the real one. Users, grants, sessions and external tables are left out.
"""

import gzip
import json
import re
import socket
import subprocess
import sys
import tempfile
import zlib
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

_TRANSPORT = {
    "query", "database", "default_format", "user", "password", "buffer_size", "session_id", "session_timeout",
    "session_check", "query_id", "quota_key", "compress", "decompress", "wait_end_of_query", "client_protocol_version",
    "role",
}  # fmt: skip
# A table, perhaps its columns and settings, and then data. INSERT with SELECT or VALUES is an ordinary statement.
_INSERT = re.compile(
    rb"\s*(INSERT\s+INTO\s+[^\s(]+(?:\s*\([^()]*\))?(?:\s+SETTINGS\s[^()\n]*?)?)\s+FORMAT\s+(\w+)[ \t]*\n?", re.I
)
_FORMAT = re.compile(r"\sFORMAT\s+(\w+)\s*;?\s*$", re.I)
_MAX_URL = 2**20  # the server's http_max_uri_size
_MAX_FIELD = 2**17  # and its http_max_field_value_size


class ClickHouseFront:
    """`with ClickHouseFront(folder) as front:` serves at `front.url`. Data and port outlast a stop and a start."""

    def __init__(self, folder: Path):
        self.folder, self.port, self.process = folder, 0, None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-P", __file__, self.folder, str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())
        return self

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


def _literal(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _decompressed(body, encoding):
    if encoding == "lz4":
        import lz4.frame

        parts = []
        while body:  # a frame for each block
            part, used = lz4.frame.decompress(body, return_bytes_read=True)
            parts.append(part)
            body = body[used:]
        return b"".join(parts)
    if encoding == "zstd":
        from clickhouse_connect.driver.compression import _zstd_decompress

        return _zstd_decompress(body)
    return {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[encoding](body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body, target = self._body(), urlsplit(self.path)
        if target.path == "/ping" or not (target.query or body):
            return self._reply(200, b"Ok.\n")
        fields = dict(parse_qsl(target.query, keep_blank_values=True))
        if self.headers.get_content_type() == "multipart/form-data":
            form = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
            for part in form.get_payload():
                fields[part.get_param("name", header="content-disposition")] = part.get_payload(decode=True).decode()
            body = b""
        try:
            if len(self.path) > _MAX_URL or any(len(value) > _MAX_FIELD for value in fields.values()):
                raise RuntimeError("Code: 1000. Poco::Exception: HTML Form Exception: Field value too long")
            content, summary = self._execute(fields, body)
        except Exception as error:
            code = re.search(r"Code: (\d+)", str(error))
            return self._reply(500, str(error).encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "1001"})
        return self._reply(200, content, {"X-ClickHouse-Summary": json.dumps(summary)})

    do_GET = do_POST

    def _execute(self, fields, body):
        import chdb

        text = fields["query"].encode() + b"\n" + body if "query" in fields else body
        parameters = {name[6:]: value for name, value in fields.items() if name.startswith("param_")}
        settings = {name: value for name, value in fields.items() if name not in _TRANSPORT and name[:6] != "param_"}
        # A connection for each request, so that no setting outlives it.
        connection = chdb.connect(str(self.server.folder / "clickhouse"))
        try:
            if database := fields.get("database") or self.headers.get("X-ClickHouse-Database"):
                connection.query(f"USE `{database}`")
            if settings:
                connection.query("SET " + ", ".join(f"{name} = {_literal(value)}" for name, value in settings.items()))
            if insert := _INSERT.match(text):
                with tempfile.NamedTemporaryFile(dir=self.server.folder) as data:
                    data.write(text[insert.end() :])
                    data.flush()
                    sql = f"{insert[1].decode()} FROM INFILE {_literal(data.name)} FORMAT {insert[2].decode()}"
                    result = connection.query(sql, params=parameters)
            else:
                sql = text.decode()
                named = _FORMAT.search(sql)
                output = named[1] if named else fields.get("default_format", "TabSeparated")
                result = connection.query(sql, output, params=parameters)
            summary = {"read_rows": str(result.storage_rows_read()), "read_bytes": str(result.storage_bytes_read())}
            return result.bytes(), summary
        finally:
            connection.close()

    def _body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            chunks = []
            while size := int(self.rfile.readline(), 16):
                chunks.append(self.rfile.read(size))
                self.rfile.readline()
            self.rfile.readline()
            body = b"".join(chunks)
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return _decompressed(body, self.headers.get("Content-Encoding"))

    def _reply(self, status, content, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN


def _serve(folder, port):
    import chdb

    server = _Server(("127.0.0.1", port), _Handler)
    server.folder = folder
    # The engine runs for as long as one connection is open.
    server.engine = chdb.connect(str(folder / "clickhouse"))
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
