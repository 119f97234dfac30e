"""One headless Chromium, driven over the pipes of its DevTools protocol."""

import json
import os
import select
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from itertools import count

FLAGS = "--headless --no-sandbox --disable-background-networking --remote-debugging-pipe"


@contextmanager
def chromium(profile):
    # Chromium reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *FLAGS.split()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*command, f"--user-data-dir={profile}"], **pipes) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, count(1), b"", {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def send(self, method, **params):
        message = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != message["id"]:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 120)[0], "Chromium hangs."
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has gone."
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self.events += [message] if "method" in message else []
        return message

    def wait(self, event, **wanted):
        """Return the parameters of the first such event since the page was opened."""
        while True:
            for found in self.events:
                if found["method"] == event and wanted.items() <= found["params"].items():
                    return found["params"]
            self._receive()

    def open(self, file, width=1300, scheme="light", scale=1):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": scale, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("Emulation.setEmulatedMedia", features=features)
        self.events.clear()
        self.send("Page.navigate", url=file.as_uri())
        self.wait("Page.loadEventFired")

    def run(self, script):
        """Run the body of an async function, in which `one` and `every` find elements."""
        finders = "const one = (s) => document.querySelector(s);"
        finders += "const every = (s) => [...document.querySelectorAll(s)];"
        options = {"awaitPromise": True, "returnByValue": True, "userGesture": True}
        code = f"(async () => {{ {finders} {script} }})()"
        answer = self.send("Runtime.evaluate", expression=code, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def picture(self, first, last=None):
        """Return a PNG of the page from the top of one element to the bottom of another."""
        clip = self.run(f"""
            const [a, b] = {json.dumps([first, last or first])}.map((s) => one(s).getBoundingClientRect());
            return {{x: a.x + scrollX, y: a.y + scrollY, width: a.width, height: b.bottom - a.y, scale: 1}};
        """)  # noqa: E501
        shot = self.send("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return b64decode(shot["data"])

    def errors(self):
        """List the page's exceptions, and what its content security policy refused."""
        return [e for e in self.events if e["method"].endswith(("exceptionThrown", "entryAdded"))]
