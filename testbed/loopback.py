"""An OpenAI-compatible server on the loopback interface, whose replies a test can script.

with Loopback() as server:
    server.script = [error(429, "Slow down", retry_after=1), completion("not JSON")]
    ...  # Send requests to server.url. Once the script has run out, `server.answer` replies.
    assert len(server.requests) == 3
"""

import base64
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

from manga109story.llm import asking

INPUT_TOKENS, OUTPUT_TOKENS = 1500, 200
DROP, HANG, TRICKLE = "drop", "hang", "trickle"
DEADLINE = 60  # Seconds that a test waits for anything, even on a busy machine.


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float = field(default_factory=time.monotonic)

    def _parts(self, kind):
        content = self.body["messages"][-1]["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [part[kind] for part in parts if part["type"] == kind]

    @property
    def text(self):
        return "\n".join(self._parts("text"))

    @property
    def jpeg(self):
        return next((base64.b64decode(image["url"].partition(",")[2]) for image in self._parts("image_url")), None)

    @property
    def character(self):
        """The name that a question for the cast is about, or None for any other request."""
        found = re.search(r"The character's name, as a JSON string: (.*)", self.text)
        return json.loads(found[1]) if found else None

    @property
    def panels(self):
        return self.text.count("<panel ")

    @property
    def page(self):
        """A name for the page asked about, which is the same in every request for it."""
        xml = re.search(r"<page.*</page>", self.text, re.DOTALL)
        return f"{crc32((xml[0] if xml else self.text).encode()):08x}"


@dataclass
class Response:
    body: dict | str
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", refusal=None, usage=(INPUT_TOKENS, OUTPUT_TOKENS)):
    text = json.dumps(content) if isinstance(content, dict) else content
    message = {"role": "assistant", "content": text, "refusal": refusal}
    body = {"id": "reply", "object": "chat.completion", "created": 0, "model": "loopback"}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": finish_reason}]
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Response(body)


def error(status, message, code=None, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Response({"error": {"message": message, "code": code}}, status, headers)


def captions(request):
    """A valid reply that tells which page and panel each caption was written for."""
    panels = [{"number": n, "caption": f"Panel {n} of {request.page}."} for n in range(1, request.panels + 1)]
    return {"panels": panels, "story": f"The story of {request.page}.", "flags": []}


def described(request):
    """A valid reply for the cast. It leaves the name as the dictionary reads it."""
    return completion({"english": "", "look": f"a figure in coat {crc32(request.character.encode())}"})


def good(request):
    return completion(captions(request) if '"panels"' in request.text else f"A sentence on {request.page}.")


class Loopback(ThreadingHTTPServer):
    """`script` holds the next replies, each a `Response`, DROP, HANG, TRICKLE or a function of the request.

    Questions for the cast are apart: `cast_answer` replies to them, and `cast_requests` keeps them.
    """

    request_queue_size = 256

    def __init__(self, answer=good, delay=0.0, keep=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.delay, self.keep = answer, delay, keep
        self.script, self.requests = [], []
        self.cast_answer, self.cast_requests = described, []
        self.in_flight = self.most_in_flight = 0
        self.lock, self.closing = threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def route(self, method, path, headers, content):
        if (method, path.partition("?")[0]) != ("POST", "/v1/chat/completions"):
            return error(404, "No such path")
        request = Request(path, headers, json.loads(content))
        with self.lock:
            if request.character is not None:
                self.cast_requests.append(request)
                reply = self.cast_answer
            else:
                self.requests += [request] if self.keep else []
                reply = self.script.pop(0) if self.script else self.answer
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        reply = reply(request) if callable(reply) else reply
        self.closing.wait(self.delay)
        with self.lock:
            self.in_flight -= 1
        return reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def _serve(self):
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.route(self.command, self.path, headers, content) if len(content) == length else DROP
        if isinstance(reply, Response):
            body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
            self._start(reply.status, {"Content-Length": len(body), **reply.headers})
            self.wfile.write(body)
            return
        self.close_connection = True
        if reply == HANG:
            self.server.closing.wait()
        if reply == TRICKLE:
            self._start(200, {})
            while not self.server.closing.wait(0.02):
                self.wfile.write(b" ")

    do_GET = do_POST = do_DELETE = _serve

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def ask_text(prompt, model, **where):
    with asking(model, **where) as ask:
        return ask(prompt)


def wait_until(condition):
    end = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < end, f"still waiting after {DEADLINE} s"
        time.sleep(0.002)
