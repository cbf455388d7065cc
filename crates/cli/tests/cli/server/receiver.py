"""Takes webhooks and OTLP traces on a loopback port, and notes them in `received`.

It refuses those that have the text of the file `down`, and notes those in `refused`.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from standardwebhooks import Webhook


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/traces":
            resources = ExportTraceServiceRequest.FromString(body).resource_spans
            items = [MessageToDict(span) for it in resources for scope in it.scope_spans for span in scope.spans]
        else:
            items = [Webhook(sys.argv[1]).verify(body, dict(self.headers)) | {"id": self.headers["webhook-id"]}]
        is_down = Path("down").exists() and Path("down").read_bytes() in body
        with open("refused" if is_down else "received", "a") as file:
            file.writelines(json.dumps(item) + "\n" for item in items)
        self.send_response(503 if is_down else 200)
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
