"""Measures how long the language server takes to answer an edit."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any

from measuring import Cost

BREAK = "cute.core.no_such_name\n"


class Editor:
    """Has one file open, and appends a break to it with each edit."""

    def __init__(self, binary: Path, folder: Path, file: str) -> None:
        self.uri, self.text = (folder / file).as_uri(), (folder / file).read_text()
        self.version = 0
        pipe = subprocess.PIPE
        self.server = subprocess.Popen([binary, "lsp"], cwd=folder, stdin=pipe, stdout=pipe)
        self.send("initialize", {"capabilities": {}}, id=0)
        self.receive()
        self.send("initialized", {})
        opened = {"uri": self.uri, "languageId": "python", "version": 0, "text": self.text}
        self.send("textDocument/didOpen", {"textDocument": opened})
        self.diagnostics()

    def send(self, method: str, params: object, **rest: int) -> None:
        assert self.server.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **rest}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> Any:
        assert self.server.stdout
        length = int(self.server.stdout.readline().split(b":")[1])
        self.server.stdout.readline()
        return json.loads(self.server.stdout.read(length))

    def diagnostics(self) -> Any:
        messages = (message.get("params", {}) for message in iter(self.receive, None))
        return next(params["diagnostics"] for params in messages if params.get("uri") == self.uri)

    def edit(self) -> Cost:
        """The time to the first answer, which must be what the whole check then confirms."""
        self.version += 1
        change = {"text": self.text + BREAK * self.version}
        document = {"uri": self.uri, "version": self.version}
        start = time.perf_counter()
        self.send("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
        first = self.diagnostics()
        seconds = time.perf_counter() - start
        assert len(first) == len(self.diagnostics()) >= self.version
        return Cost(seconds, 0, 0)

    def close(self) -> None:
        self.send("shutdown", None, id=1)
        self.send("exit", None)
        self.server.communicate()
