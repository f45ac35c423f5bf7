"""An OpenAI-compatible server on loopback that answers as a test says, in Gemini's manner too."""

import json
import math
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BLOCKED = (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]})


def says(content, chances=None, finish="stop"):
    """`chances` are the alternatives to its last character."""
    choice = {"finish_reason": finish, "message": {"role": "assistant", "content": content}}
    if chances:
        options = [{"token": token, "logprob": math.log(p)} for token, p in chances.items()]
        tokens = [{"token": content[:-1]}, {"token": content[-1], "top_logprobs": options}]
        choice["logprobs"] = {"content": tokens}
    return 200, {"choices": [choice]}


def gemini_error(status, message, *details):
    return status, [{"error": {"code": status, "message": message, "details": list(details)}}]


def text_in(request):
    return re.search(r"(?s)<te(?:sto|xt)>\n(.*)\n</te", request["messages"][-1]["content"])[1]


@contextmanager
def mock_judge(answer):
    """`answer` takes a request and gives a status, a body and perhaps headers.

    Yields the server, with its `url` and the `requests` so far.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request |= {"at": time.monotonic(), "authorization": self.headers["Authorization"]}
            request["headers"] = [name.lower() for name in self.headers]
            server.requests.append(request)
            status, body, *headers = answer(request)
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
