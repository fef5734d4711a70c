"""A stand-in for one bucket, `judges`, of Google Cloud Storage's XML API, written from Google's reference."""

import threading
from contextlib import contextmanager
from email.utils import formatdate
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

from tests.support.endpoint import http_server

_PAGE = 3


def _error(status, code):
    return status, f"<Error><Code>{code}</Code></Error>".encode()


class FakeBucket:
    token = "a-token-for-these-tests"

    def __init__(self):
        self.objects, self._parts, self._lock = {}, {}, threading.Lock()
        self.is_conditional = True
        self.loses_answer_for = None
        """An object whose next write is stored, and answered with 503."""

    def respond(self, handler, body):
        path, _, query = handler.path.partition("?")
        bucket, _, key = unquote(path).removeprefix("/").partition("/")
        query = dict(parse_qsl(query, keep_blank_values=True))
        if handler.headers["Authorization"] != f"Bearer {self.token}":
            return _error(401, "AuthenticationRequired")
        if bucket != "judges":
            return _error(404, "NoSuchBucket")
        with self._lock:
            if not key:
                return 200, self._listing(query).encode()
            if "uploads" in query or "uploadId" in query:
                return self._multipart(handler.command, key, query, body)
            if handler.command == "PUT":
                return self._put(key, body, handler.headers)
            if key not in self.objects:
                return _error(404, "NoSuchKey")
            if handler.command == "DELETE":
                del self.objects[key]
                return 204, b""
            data, metadata = self.objects[key]
            headers = {"ETag": '"1"', "Last-Modified": formatdate(usegmt=True), **metadata}
            return 200, data if handler.command == "GET" else b"", headers

    def _put(self, key, body, headers):
        # If-None-Match counts only on a read.
        if self.is_conditional and headers["x-goog-if-generation-match"] == "0" and key in self.objects:
            return _error(412, "PreconditionFailed")
        self.objects[key] = body, {name: value for name, value in headers.items() if name.startswith("x-goog-meta-")}
        if key == self.loses_answer_for:
            self.loses_answer_for = None
            return _error(503, "ServiceUnavailable")
        return 200, b"", {"ETag": '"1"'}

    def _multipart(self, method, key, query, body):
        if "uploads" in query:
            self._parts[key] = {}
            return 200, b"<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
        if method == "PUT":
            self._parts[key][int(query["partNumber"])] = body
            return 200, b"", {"ETag": '"1"'}
        parts = [data for _, data in sorted(self._parts.pop(key).items())]
        if any(len(data) < 5 << 20 for data in parts[:-1]):
            return _error(400, "InvalidArgument")
        self.objects[key] = b"".join(parts), {}
        return 200, b'<CompleteMultipartUploadResult><ETag>"1"</ETag></CompleteMultipartUploadResult>'

    def _listing(self, query):
        prefix, entries = query.get("prefix", ""), {}
        for key, (data, _) in self.objects.items():
            first, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and "delimiter" in query:
                folder = f"{prefix}{first}/"
                entries[folder] = f"<CommonPrefixes><Prefix>{escape(folder)}</Prefix></CommonPrefixes>"
            elif key.startswith(prefix):
                facts = f"<Size>{len(data)}</Size><LastModified>2026-01-01T00:00:00.000Z</LastModified>"
                entries[key] = f"<Contents><Key>{escape(key)}</Key>{facts}</Contents>"
        rest = sorted(key for key in entries if key > query.get("continuation-token", ""))
        page = rest[:_PAGE]
        more = f"<NextContinuationToken>{escape(page[-1])}</NextContinuationToken>" if rest[_PAGE:] else ""
        # Objects come before prefixes.
        listed = sorted((entries[key] for key in page), key=lambda entry: entry.startswith("<Common"))
        return f"<ListBucketResult>{more}{''.join(listed)}</ListBucketResult>"


@contextmanager
def gcs_running():
    bucket = FakeBucket()
    with http_server(bucket.respond) as url:
        yield url, bucket
