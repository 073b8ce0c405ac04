"""moto's S3, in this process: over HTTP for clients, and directly for the service itself."""

import functools
import threading
import uuid

from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
from werkzeug.test import Client

LOCK = threading.RLock()  # moto has none around its tables


@functools.cache
def app():
    return create_backend_app("s3")


def backend():
    return s3_backends[DEFAULT_ACCOUNT_ID]["aws"]


def split(uri):
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


def serve(method, path, headers, body):
    """Returns the status, the headers and the body."""
    with LOCK:
        client = Client(app(), use_cookies=False)
        host = f"http://{headers['Host']}"
        reply = client.open(path, host, method=method, headers=list(headers.items()), data=body)
        return reply.status_code, dict(reply.headers), reply.get_data()


class S3:
    """Has a new bucket, at `uri`."""

    def __init__(self, region):
        self.uri = f"s3://bucket-{uuid.uuid4().hex[:12]}"
        with LOCK:
            backend().create_bucket(split(self.uri)[0], region)

    def has_bucket(self, uri):
        with LOCK:
            return split(uri)[0] in backend().buckets

    def put(self, uri, content):
        with LOCK:
            backend().put_object(*split(uri), content)

    def delete(self, uri):
        with LOCK:
            backend().delete_object(*split(uri))

    def objects(self, uri=""):
        """The content, by URI, of all that begins with `uri`."""
        bucket, prefix = split(uri or self.uri)
        with LOCK:
            keys = backend().buckets[bucket].keys if self.has_bucket(uri or self.uri) else []
            return {
                f"s3://{bucket}/{key}": backend().get_object(bucket, key).value
                for key in sorted(keys)
                if key.startswith(prefix)
            }

    def download(self, uri, folder):
        """As for a channel, where `uri` is a bare prefix: a/b also brings a/bc."""
        folder.mkdir(parents=True, exist_ok=True)
        inside, beside = uri.rstrip("/") + "/", uri.rpartition("/")[0] + "/"
        for name, content in self.objects(uri).items():
            if not name.endswith("/"):
                path = folder / name.removeprefix(inside if name.startswith(inside) else beside)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

    def close(self):
        for uri in self.objects():
            self.delete(uri)
