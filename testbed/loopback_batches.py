"""The loopback server with a Batch API. A job stays in progress until the test calls `finish`."""

import json
from email.parser import BytesParser
from itertools import count

from testbed.loopback import Loopback, Request, Response, error


class BatchLoopback(Loopback):
    """`faults` maps a step, such as "POST batches", to replies that replace the real ones after the step is done."""

    def __init__(self):
        super().__init__()
        self.files, self.batches, self.faults = {}, {}, {}
        self.uploads = []
        self._ids = count()

    def finish(self, status="completed", answered=None):
        """End every open job, with `answered` of its requests done. Results come in reverse order."""
        for batch in self.batches.values():
            if batch["status"] != "in_progress":
                continue
            batch["status"] = status
            if status == "failed":
                batch["errors"] = {
                    "data": [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}]
                }
                continue
            lines = [json.loads(line) for line in self.files[batch["input_file_id"]].splitlines()]
            results = [self._result(line) for line in lines[:answered]]
            expired = {"code": "batch_expired", "message": "The completion window expired."}
            results += [
                {"custom_id": line["custom_id"], "response": None, "error": expired} for line in lines[len(results) :]
            ]
            for key, wanted in (("output_file_id", True), ("error_file_id", False)):
                part = [
                    each for each in results[::-1] if ((each["response"] or {}).get("status_code") == 200) == wanted
                ]
                batch[key] = self._add("\n".join(map(json.dumps, part))) if part else None

    def route(self, method, path, headers, content):
        kind, *rest = path.partition("?")[0].removeprefix("/v1/").split("/")
        if kind == "chat":
            return super().route(method, path, headers, content)
        reply = self._files(method, rest, headers, content) if kind == "files" else self._batches(method, rest, content)
        faults = self.faults.get(f"{method} {kind}")
        return (faults.pop(0) if faults else None) or reply

    def _files(self, method, rest, headers, content):
        if method == "POST":
            form = BytesParser().parsebytes(f"Content-Type: {headers['content-type']}\r\n\r\n".encode() + content)
            self.uploads += [part.get_payload(decode=True) for part in form.get_payload() if part.get_filename()]
            return Response({"id": self._add(self.uploads[-1].decode())})
        if rest[0] not in self.files:
            return error(404, "No such file")
        if method == "DELETE":
            del self.files[rest[0]]
            return Response({"id": rest[0], "deleted": True})
        return Response(self.files[rest[0]])

    def _batches(self, method, rest, content):
        if method == "POST":
            batch = {**json.loads(content), "id": f"batch_{next(self._ids)}", "status": "in_progress"}
            self.batches[batch["id"]] = batch
            return Response(batch)
        if not rest:
            return Response({"data": list(self.batches.values())[::-1], "has_more": False})
        return Response(self.batches[rest[0]]) if rest[0] in self.batches else error(404, "No such batch")

    def _result(self, line):
        assert (line["method"], line["url"]) == ("POST", "/v1/chat/completions")
        reply = self.script.pop(0) if self.script else self.answer
        reply = reply(Request(line["url"], {}, line["body"])) if callable(reply) else reply
        return {"custom_id": line["custom_id"], "response": {"status_code": reply.status, "body": reply.body}}

    def _add(self, text):
        name = f"file-{next(self._ids)}"
        self.files[name] = text
        return name
