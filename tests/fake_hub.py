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

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.settings = {}  # by repository, as it was created
        self.commits = {}  # by repository: commit hash -> files
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def files(self, repo, revision="main"):
        commits = self.commits[repo]
        return commits[next(reversed(commits)) if revision == "main" else revision]

    def __exit__(self, *_):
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

    @property
    def signed_in(self):
        return self.headers.get("Authorization") == f"Bearer {self.server.token}"

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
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
        repo, action = re.match(r"/api/\w+/([^/]+/[^/]+)/(\w+)/", self.path).groups()
        if action == "preupload":
            files = json.loads(body)["files"]
            modes = [{"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files]
            return self.reply(200, {"files": modes})
        added = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
        commit = hashlib.sha1(body).hexdigest()
        hub.commits.setdefault(repo, {})[commit] = {
            file["path"]: base64.b64decode(file["content"]) for file in added
        }
        return self.reply(200, {"commitOid": commit, "commitUrl": f"{hub.url}/{repo}/commit/{commit}"})

    def do_GET(self):
        hub, match = self.server, re.match(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", unquote(self.path))
        if (
            not match
            or match[1] not in hub.commits
            or (hub.settings[match[1]]["private"] and not self.signed_in)
        ):
            return self.reply(404, headers={"X-Error-Code": "RepoNotFound"})
        repo, revision, name = match.groups()
        commit = next(reversed(hub.commits[repo])) if revision == "main" else revision
        if commit not in hub.commits[repo]:
            return self.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        if (content := hub.files(repo, commit).get(name)) is None:
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound"})
        return self.reply(200, content, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()})

    do_HEAD = do_GET
