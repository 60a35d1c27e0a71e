"""As much of the Hugging Face Hub as pushing and loading need, on loopback."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class FakeHub(ThreadingHTTPServer):
    token = "hf_good"

    def __init__(self, handler=None):
        super().__init__(("127.0.0.1", 0), handler or Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.settings = {}  # by repository, as it was created
        self.commits = {}  # by repository: commit hash -> files
        self.branches = {}  # by repository and name: commit hash
        self.refusal = None  # a status, a reason and an error code to give for every request
        self.requests = []
        self.answering = threading.Event()  # cleared, the Hub hangs
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def files(self, repo, revision="main"):
        commits = self.commits[repo]
        return commits[self.branches.get((repo, revision), revision)]

    def upload_mode(self, file):
        return "regular"

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=None, headers=()):
        content = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    @property
    def signed_in(self):
        return self.headers.get("Authorization") == f"Bearer {self.server.token}"

    def refused(self):
        self.server.requests.append(self.path)
        self.server.answering.wait()
        if self.server.refusal:
            status, reason, code = self.server.refusal
            self.reply(status, {"error": reason}, {"X-Error-Message": reason, "X-Error-Code": code})
        return bool(self.server.refusal)

    def do_POST(self):
        hub, body = self.server, self.body()
        if self.refused():
            return None
        if not self.signed_in:
            return self.reply(401, {"error": "Invalid credentials in Authorization header"})
        if self.path == "/api/validate-yaml":
            return self.reply(200)
        if self.path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request.get('organization') or 'me'}/{request['name']}"
            request["private"] = request.get("private") or request.get("visibility") == "private"
            hub.settings.setdefault(repo, request)
            return self.reply(200, {"url": f"{hub.url}/{'spaces/' * (request.get('type') == 'space')}{repo}"})
        repo, action, branch = re.match(r"/api/\w+/([^/]+/[^/]+)/(\w+)/([^?]+)", self.path).groups()
        if action == "branch":
            return self.reply(200)
        if action == "preupload":
            files = json.loads(body)["files"]
            modes = [
                {"path": file["path"], "uploadMode": hub.upload_mode(file), "shouldIgnore": False}
                for file in files
            ]
            return self.reply(200, {"files": modes})
        lines = [(line["key"], line["value"]) for line in map(json.loads, body.splitlines())]
        commit = hashlib.sha1(body).hexdigest()
        hub.commits.setdefault(repo, {})[commit] = {
            file["path"]: base64.b64decode(file["content"]) if kind == "file" else hub.large_file(file)
            for kind, file in lines
            if kind in ("file", "lfsFile")
        }
        hub.branches[repo, branch] = commit
        return self.reply(200, {"commitOid": commit, "commitUrl": f"{hub.url}/{repo}/commit/{commit}"})

    def do_GET(self):
        if self.refused():
            return None
        if about := re.fullmatch(r"/api/\w+/([^/]+/[^/?]+)(\?.*)?", self.path):
            if about[1] not in self.server.settings:
                return self.reply(404, headers={"X-Error-Code": "RepoNotFound"})
            return self.reply(200, {"id": about[1], "private": self.server.settings[about[1]]["private"]})
        hub, match = self.server, re.match(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", unquote(self.path))
        if (
            not match
            or match[1] not in hub.commits
            or (hub.settings[match[1]]["private"] and not self.signed_in)
        ):
            return self.reply(404, headers={"X-Error-Code": "RepoNotFound"})
        repo, revision, name = match.groups()
        commit = hub.branches.get((repo, revision), revision)
        if commit not in hub.commits[repo]:
            return self.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        if (content := hub.files(repo, commit).get(name)) is None:
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        return self.reply(200, content, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()})

    do_HEAD = do_GET
