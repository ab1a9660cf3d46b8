"""An OpenAI-compatible server on loopback that answers as a test says."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def prompt_of(body):
    return next(text_of(message) for message in body["messages"] if message["role"] == "user")


class ModelServer(ThreadingHTTPServer):
    """`reply(body)` gives the text, an HTTP status, or fields of the choice. By default it echoes the prompt."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply = lambda body: f"re: {prompt_of(body)}"
        self.bodies = []
        self.keys = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def prompts(self):
        return [prompt_of(body) for body in self.bodies if "messages" in body]

    def handle_error(self, request, client_address):
        """A client that was killed on purpose is no news."""

    def answer(self, path, body):
        usage = {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5}
        if path.endswith("/embeddings"):
            data = [{"index": at, "embedding": [len(text), 0.5]} for at, text in enumerate(body["input"])]
            return 200, {"data": data, "usage": usage}
        if "/images/" in path:
            return 200, {"data": [{"b64_json": PNG}]}
        reply = self.reply(body)
        if isinstance(reply, int):
            return reply, {"error": {"message": "scripted"}}
        choice = {"message": {"role": "assistant", "content": reply}} if isinstance(reply, str) else reply
        return 200, {"choices": [{"index": 0, "finish_reason": "stop", **choice}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.bodies.append(body)
        self.server.keys.add(self.headers["authorization"])
        status, document = self.server.answer(self.path, body)
        payload = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *args):
        pass


REFUSAL = {"message": {"role": "assistant", "content": None}, "finish_reason": "content_filter"}
