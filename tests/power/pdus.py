"""One loopback server that answers as each make of PDU does, for two outlets."""

import base64
import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

PASSWORD = "s3cret &pass"
_DIGESTS = {"shelly-gen2": ("SHA-256", hashlib.sha256), "digital-loggers": ("MD5", hashlib.md5)}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, status, body, **headers):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _challenge(self, query):
        given, make = self.headers.get("Authorization", ""), self.server.make
        if make == "tasmota":
            is_right = (query.get("user"), query.get("password")) == ("admin", PASSWORD)
            return None if is_right else "none"
        if make not in _DIGESTS:
            right = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
            return None if given == right else 'Basic realm="pdu"'
        name, algorithm = _DIGESTS[make]

        def digest(*parts):
            return algorithm(":".join(parts).encode()).hexdigest()

        if given.startswith("Digest "):
            f = parse_keqv_list(parse_http_list(given.removeprefix("Digest ")))
            secret, request = digest("admin", "pdu", PASSWORD), digest(self.command, self.path)
            if f["response"] == digest(secret, "n0", f["nc"], f["cnonce"], "auth", request):
                return None
        return f'Digest realm="pdu", nonce="n0", qop="auth", algorithm={name}'

    def do_GET(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        query = dict(parse_qsl(url.query) + parse_qsl(form))
        if challenge := self._challenge(query):
            return self._send(401, {"asked": self.path}, **{"WWW-Authenticate": challenge})
        try:
            return self._send(200, self._obey(url.path, query))
        except LookupError:
            return self._send(404, {"asked": self.path})

    do_PUT = do_GET

    def _outlet(self, index, wanted):
        outlets = self.server.outlets
        if wanted is not None and not self.server.is_stuck:
            outlets[index] = wanted in ("on", "true", "On", "1")
        return outlets[index]

    def _obey(self, path, query):
        match self.server.make, path.strip("/").split("/"):
            case "shelly" | "plain", ["relay", index]:
                return {"ison": self._outlet(int(index), query.get("turn"))}
            case "shelly-gen2", ["rpc", "Switch.Set" | "Switch.GetStatus"]:
                return {"output": self._outlet(int(query["id"]), query.get("on"))}
            case "tasmota", ["cm"]:
                number, wanted = re.fullmatch(r"Power(\d)(?: (\w+))?", query["cmnd"]).groups()
                return {f"POWER{number}": "ON" if self._outlet(int(number) - 1, wanted) else "OFF"}
            case "gude", ["ov.html"]:
                return self._outlet(int(query["p"]) - 1, query["s"])
            case "gude", ["statusjsn.js"]:
                return {"outputs": [{"state": int(each)} for each in self.server.outlets]}
            case "digital-loggers", ["restapi", "relay", "outlets", index, "state"]:
                is_order = self.command == "PUT" and "X-CSRF" in self.headers
                return self._outlet(int(index), query["value"] if is_order else None)
        raise LookupError(path)


@contextlib.contextmanager
def pdu(make):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.make, server.outlets, server.is_stuck = make, [False, False], False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
