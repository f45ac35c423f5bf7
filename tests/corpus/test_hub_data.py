"""hf:// sources, against the hub's own client and a small server on the loopback interface."""

import hashlib
import io
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

import polars as pl
from samples import COMMAND, prose


def parquet(seed):
    pl.DataFrame({"text": [prose(seed)], "url": [f"https://{seed}.it/"]}).write_parquet(
        data := io.BytesIO()
    )
    return data.getvalue()


FILES = {
    "lab/culturax": {
        "it/it_part_00000.parquet": parquet("cx"),
        "es/es_part_00000.parquet": parquet(1),
    },
    "lab/fineweb-2": {
        "data/ita_Latn/train/000_00000.parquet": parquet("fw"),
        "data/ita_Latn/test/000_00000.parquet": parquet(2),
        "data/ita_Latn_removed/train/000_00000.parquet": parquet(3),
    },
}


def entries(repository):
    found = {}
    for path, data in FILES[repository].items():
        digest = hashlib.sha256(data).hexdigest()
        large = {"oid": digest, "size": len(data), "pointerSize": 130}
        found[path] = {"type": "file", "path": path, "size": len(data), "oid": digest, "lfs": large}
        while path := path.rpartition("/")[0]:
            found[path] = {"type": "directory", "path": path, "oid": "0"}
    return found


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = unquote(self.path).partition("?")
        api, repository, action, rest = re.match(
            r"(/api)?/datasets/([^/]+/[^/]+)/?([\w-]*)(?:/main)?/?(.*)", path
        ).groups()
        if not api:
            first, last = re.findall(r"\d+", self.headers.get("Range", "0-999999999"))
            return self.send(FILES[repository][rest][int(first) : int(last) + 1])
        known = entries(repository)
        if action == "tree":
            pattern = re.escape(f"{rest}/" * bool(rest)) + (
                ".+" if "recursive=true" in query.lower() else "[^/]+"
            )
            return self.send(
                [entry for name, entry in known.items() if re.fullmatch(pattern, name)]
            )
        if action == "paths-info":
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            return self.send([known[name] for name in form["paths"] if name in known])
        return self.send({"id": repository, "sha": "0" * 40})

    do_POST = do_GET

    def send(self, body):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_a_whole_data_set_gives_the_part_in_the_recipes_language(project):
    for repository in FILES:
        project.source(repository, path=f"hf://datasets/{repository}")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        command = [*COMMAND, "build", project.recipe(), "--out", project.out]
        run = subprocess.run(command, env=os.environ | hub, capture_output=True, text=True)
        server.shutdown()
    assert run.returncode == 0, run.stderr
    assert project.table("data")["url"].to_list() == ["https://cx.it/", "https://fw.it/"]
    (record,) = project.manifest()["sources"]["lab/culturax"]["files"].values()
    assert record["sha256"] == hashlib.sha256(parquet("cx")).hexdigest()
