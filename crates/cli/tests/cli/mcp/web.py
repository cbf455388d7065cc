"""The same server over HTTP on a loopback port, with its own OAuth authorisation server.

Usage: web.py LOG. It prints its origin. `/mcp` wants a token; `/moved` redirects to another origin.
"""

import base64
import hashlib
import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from server import answer, note, text

CLIENT = "Basic " + base64.b64encode(b"client:dummy-client-secret").decode()
tokens, refresh_tokens, sessions, challenges = {"dummy-fixed-key"}, set(), set(), {}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            self.reply(200, {"resource": f"{origin}/mcp", "authorization_servers": [origin]})
        elif url.path == "/.well-known/oauth-authorization-server":
            ends = {f"{name}_endpoint": f"{origin}/{name}" for name in ("authorization", "token", "registration")}
            self.reply(200, {"issuer": origin, "code_challenge_methods_supported": ["S256"], **ends})
        elif url.path == "/authorization":
            code = uuid.uuid4().hex
            challenges[code] = query["code_challenge"]
            verdict = {"error": "access_denied"} if "deny" in query else {"code": code}
            self.reply(302, Location=f"{query['redirect_uri']}?{urlencode({'state': query['state'], **verdict})}")
        else:
            self.reply(405)

    def do_DELETE(self):
        self.reply(200)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        path = urlsplit(self.path).path
        if path == "/registration":
            self.reply(201, {**json.loads(body), "client_id": "client", "client_secret": "dummy-client-secret"})
        elif path == "/token":
            self.grant(dict(parse_qsl(body)))
        elif path == "/moved":
            self.reply(307, Location=origin.replace("127.0.0.1", "localhost") + "/mcp")
        else:
            self.serve(json.loads(body))

    def grant(self, form):
        proof = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        is_proven = challenges.pop(form.get("code"), None) == base64.urlsafe_b64encode(proof).decode().rstrip("=")
        if self.headers["Authorization"] != CLIENT or not (is_proven or form.get("refresh_token") in refresh_tokens):
            return self.reply(400, {"error": "invalid_grant"})
        note(form["grant_type"])
        access, refresh = (f"dummy-{kind}-{uuid.uuid4().hex}" for kind in ("access", "refresh"))
        tokens.add(access)
        refresh_tokens.clear()
        refresh_tokens.add(refresh)
        self.reply(200, {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600})

    def serve(self, message):
        if self.headers.get("Authorization", "").removeprefix("Bearer ") not in tokens:
            metadata = f"{origin}/.well-known/oauth-protected-resource"
            return self.reply(401, WWW_Authenticate=f'Bearer resource_metadata="{metadata}"')
        session = self.headers["Mcp-Session-Id"]
        if session is None:
            sessions.add(session := uuid.uuid4().hex)
        if session not in sessions:
            return self.reply(404)
        reply = answer(message, ["whoami", "expire", "revoke", "forget"], self.call)
        self.reply(200 if reply else 202, reply, Mcp_Session_Id=session)

    def call(self, name, _):
        for forgotten in {"expire": [tokens], "revoke": [tokens, refresh_tokens], "forget": [sessions]}.get(name, []):
            forgotten.clear()
        return text(self.headers["Authorization"])


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
origin = f"http://127.0.0.1:{server.server_port}"
print(origin, flush=True)
server.serve_forever()
