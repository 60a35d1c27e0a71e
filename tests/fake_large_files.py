"""The stand-in Hub with storage for large files: Xet, which the client prefers, and Git LFS, its fallback.

Written from `_commit_api.py`, `lfs.py` and `utils/_xet.py` in huggingface_hub, and from what hf_xet sends.
"""

import hashlib
import json
import time

from fake_hub import FakeHub, Handler

LARGE_BYTES = 10**6  # the Hub's own line is at 10 MB
PART_BYTES = 2 * 10**6
XET_TOKEN = "xet_good"


class LargeFileHub(FakeHub):
    def __init__(self):
        super().__init__(LargeFileHandler)
        self.parts = {}  # by SHA-256 and part number
        self.objects = {}  # by SHA-256
        self.xet_uploads = []  # each one's path and size

    def upload_mode(self, file):
        return "lfs" if file["size"] > LARGE_BYTES else "regular"

    def large_file(self, pointer):
        """Xet sends compressed chunks, which this does not put together: there a file is its pointer."""
        return pointer if self.xet_uploads else self.objects[pointer["oid"]]


class LargeFileHandler(Handler):
    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return super().body()
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def do_GET(self):
        if "/xet-write-token" not in self.path:
            return super().do_GET()
        if not self.signed_in:
            return self.reply(401)
        return self.reply(
            200, {"casUrl": self.server.url, "accessToken": XET_TOKEN, "exp": int(time.time()) + 3600}
        )

    def do_POST(self):
        hub = self.server
        if self.path.startswith(("/v1/", "/v2/")):
            return self.take_xet(self.body())
        if self.path.endswith(".git/info/lfs/objects/batch") and self.signed_in:
            objects = json.loads(self.body())["objects"]
            return self.reply(
                200, {"objects": [each | {"actions": self.actions(**each)} for each in objects]}
            )
        if self.path == "/lfs/complete":
            request = json.loads(self.body())
            content = b"".join(hub.parts[request["oid"], part["partNumber"]] for part in request["parts"])
            hub.objects[hashlib.sha256(content).hexdigest()] = content
            return self.reply(200)
        if self.path == "/lfs/verify":
            return self.reply(200 if json.loads(self.body())["oid"] in hub.objects else 404)
        return super().do_POST()

    def do_PUT(self):
        _, _, oid, number = self.path.split("/")
        self.server.parts[oid, int(number)] = self.body()
        self.reply(200, headers={"ETag": f"part-{number}"})

    def actions(self, oid, size):
        url = self.server.url
        parts = {str(number): f"{url}/lfs/{oid}/{number}" for number in range(1, -(-size // PART_BYTES) + 1)}
        upload = {"href": f"{url}/lfs/complete", "header": {"chunk_size": str(PART_BYTES), **parts}}
        return {"upload": upload, "verify": {"href": f"{url}/lfs/verify"}}

    def take_xet(self, content):
        if self.headers.get("Authorization") != f"Bearer {XET_TOKEN}":
            return self.reply(401)
        if not self.path.startswith(("/v1/xorbs/", "/v1/shards")):
            return self.reply(404)  # the client falls back on version 1
        self.server.xet_uploads.append((self.path, len(content)))
        return self.reply(200, {"was_inserted": True, "result": 1})
