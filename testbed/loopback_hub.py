"""A stand-in for one dataset repository of the Hub, me/manga, which the real huggingface_hub talks to."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "0" * 40


class Hub(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        url = f"http://{self.headers['Host']}/datasets/me/manga"
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            self.server.repo.setdefault("private", asked.get("private") or asked.get("visibility") == "private")
            self.reply({"url": url})
        elif "/preupload/" in self.path:
            asked = json.loads(body)["files"]
            self.reply({"files": [{**file, "uploadMode": "regular", "shouldIgnore": False} for file in asked]})
        else:
            file = json.loads(body.splitlines()[-1])["value"]
            self.server.files[file["path"]] = base64.b64decode(file["content"])
            self.reply({"commitUrl": f"{url}/commit/{COMMIT}", "commitOid": COMMIT})

    def do_GET(self):
        content = self.server.files.get(self.path.removeprefix("/datasets/me/manga/resolve/main/"))
        if self.server.token not in (None, self.headers["Authorization"]):
            self.send_error(403)
        elif "/tree/" in self.path:
            self.reply([{"type": "file", "path": name, "size": 1, "oid": COMMIT} for name in self.server.files])
        elif self.path.startswith("/api/datasets/me/manga"):
            self.reply({"id": "me/manga", **self.server.repo})
        elif content is None:
            self.send_error(404)
        else:
            self.reply(content, self.server.claimed_size)

    do_HEAD = do_GET

    def reply(self, content, size=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(size or len(content)))
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.repo, server.files, server.claimed_size, server.token = {}, {}, None, None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def run(hub, *arguments, **variables):
    """In a new process, since huggingface_hub reads its address when it is imported."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
    ours = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": "hf", "NO_PROXY": "127.0.0.1"}
    environment = kept | ours | {"HF_TOKEN": "made-up", "HF_HUB_DISABLE_TELEMETRY": "1"} | variables
    command = [sys.executable, "-m", "manga109story", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stderr
