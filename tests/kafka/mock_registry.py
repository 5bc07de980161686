"""A mock of the part of Schema Registry's REST API that Confluent's serializers and our reader use."""

import base64
import uuid
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.kafka.web_server import WebServer


class MockRegistry(WebServer):
    """Set `failure` to a status and a body to get that in place of every answer.

    Unless it `serializes`, it ignores format=serialized, and gives each schema as it was registered.
    """

    def __init__(self, login=None, tls=None):
        super().__init__(self._answer, tls)
        self.schemas, self.failure, self.knows_guids, self.serializes = [], None, True, True
        self._authorization = login and f"Basic {base64.b64encode(login.encode()).decode()}"

    def register(self, subject, body):
        """`body` holds schema, and optionally schemaType and references."""
        versions = [each for each in self.schemas if each["subject"] == subject]
        if same := [each for each in versions if each["schema"] == body["schema"]]:
            return same[0]
        number = len(self.schemas) + 1
        identity = {"id": number, "guid": str(uuid.UUID(int=number)), "version": len(versions) + 1}
        self.schemas.append(body | identity | {"subject": subject})
        return self.schemas[-1]

    def _answer(self, request):
        if self.failure:
            return self.failure
        if self._authorization and request.headers["Authorization"] != self._authorization:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        address = urlsplit(request.path)
        query = dict(parse_qsl(address.query))
        serialized = query.pop("format", None) == "serialized" and self.serializes
        match request.method, *map(unquote, address.path.strip("/").split("/")):
            case ("POST", "subjects", subject, "versions") | ("POST", "subjects", subject):
                return 200, self.register(subject, request.json())
            case "GET", "schemas", "types":
                return 200, ["AVRO", "JSON", "PROTOBUF"]
            case "GET", "schemas", "ids", number if int(number) < 2**31:
                return self._find(serialized, id=int(number), **query)
            case "GET", "schemas", "guids", guid if self.knows_guids:
                return self._find(serialized, guid=guid)
            case "GET", "subjects", subject, "versions", version:
                return self._find(serialized, subject=subject, version=int(version))
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _find(self, serialized, **wanted):
        for schema in self.schemas:
            if wanted.items() <= schema.items():
                as_text = schema.get("schemaType") == "PROTOBUF" and self.serializes and not serialized
                return 200, schema | ({"schema": 'syntax = "proto3";'} if as_text else {})
        return 404, {"error_code": 40403, "message": "Schema not found"}
