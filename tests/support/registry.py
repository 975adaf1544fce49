"""As much of a Schema Registry as Confluent's serializers and driftsieve call, on loopback."""

import json
import threading
import uuid
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class LoopbackRegistry(ThreadingHTTPServer):
    def __init__(self, login=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.login = login and f"Basic {b64encode(login.encode()).decode()}"
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects, self.requests = [], {}, 0
        self.faults = []
        """The status and body of the next answers, in place of the right ones."""
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def answer(self, path, query, body):
        match path:
            case ["subjects", subject, "versions"] | ["subjects", subject] if body:
                schema = {key: body.get(key) for key in ("schema", "schemaType", "references")}
                if schema not in self.schemas:
                    self.schemas.append(schema)
                versions = self.subjects.setdefault(subject, [])
                if (number := self.schemas.index(schema) + 1) not in versions:
                    versions.append(number)
                place = {"subject": subject, "version": versions.index(number) + 1}
                return 200, self._schema(number, "format=serialized") | place
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                place = {"subject": subject, "version": int(version)}
                return 200, self._schema(self.subjects[subject][int(version) - 1], query) | place
            case ["schemas", "ids" | "guids" as by, name]:
                number = int(name) if by == "ids" else uuid.UUID(name).int
                if 1 <= number <= len(self.schemas):
                    return 200, self._schema(number, query)
                return 404, {"error_code": 40403, "message": f"Schema {name} not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _schema(self, number, query):
        """Like the real one, it names no type for Avro, and gives descriptors only if asked."""
        schema = {key: value for key, value in self.schemas[number - 1].items() if value}
        if schema.get("schemaType") == "AVRO":
            del schema["schemaType"]
        if schema.get("schemaType") == "PROTOBUF" and "format=serialized" not in query:
            schema["schema"] = 'syntax = "proto3";'
        return schema | {"id": number, "guid": str(uuid.UUID(int=number))}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, address = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        registry.requests += 1
        if registry.faults:
            status, answer = registry.faults.pop(0)
        elif registry.login and self.headers["Authorization"] != registry.login:
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            path = [unquote(part) for part in address.path.split("/")[1:]]
            status, answer = registry.answer(path, address.query, body and json.loads(body))
        if status:  # Otherwise it hangs up.
            self.send_response(status)
            self.end_headers()
            self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def loopback_registry(login=None, tls=None):
    with LoopbackRegistry(login, tls) as registry:
        threading.Thread(target=registry.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield registry
        finally:
            registry.shutdown()
