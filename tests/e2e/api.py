"""A client for `besom ui`. Every reply is checked against the server's own OpenAPI file.

api = Api.start(besom)
api.get("digits/trials?limit=3")["trials"]; api.post("digits/stop", {"trial": 7}, status=409)
"""

import functools
import http.client
import json
import re
import signal
from urllib.parse import urlsplit

import jsonschema
import yaml
from support import strict_json, wait_until


@functools.cache
def description(text):
    return yaml.load(text, yaml.CSafeLoader)


class Api:
    def __init__(self, link, process=None):
        self.link, self.process = link, process
        self.address = urlsplit(link).hostname, urlsplit(link).port
        self.token = link.partition("token=")[2]

    @classmethod
    def start(cls, besom, flags="--port 0"):
        process = besom.start(f"ui {flags}")
        wait_until(lambda: process.out.endswith("\n") or not process.is_running, "the link")
        assert process.is_running, process.err
        return cls(process.out.strip(), process)

    def close(self):
        self.process.popen.send_signal(signal.SIGTERM)
        self.process.wait(128 + signal.SIGTERM)

    def send(self, method, path, body=None, **headers):
        """The response, with its body read into `text`. A header of None is left out."""
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        connection = http.client.HTTPConnection(*self.address)
        try:
            connection.request(method, path, body, {k: v for k, v in headers.items() if v})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    @functools.cached_property
    def description(self):
        return description(self.send("GET", "/api/openapi.yaml").text)

    def call(self, method, route, body, status):
        path = f"/experiments/{route}".rstrip("/")
        response = self.send(method, f"/api{path}", body)
        assert response.status == status, response.text
        reply = strict_json(response.text)
        jsonschema.validate(reply, self.schema(method, path, status) | self.description)
        return reply

    def schema(self, method, path, status):
        described = self.description["components"]["responses"]["Error"]
        if status == 200:
            [described] = (
                item[method.lower()]["responses"]["200"]
                for template, item in self.description["paths"].items()
                if re.fullmatch(re.sub("{.*?}", "[^/]+", template), urlsplit(path).path)
            )
        if "$ref" in described:
            described = self.description["components"]["responses"][
                described["$ref"].split("/")[-1]
            ]
        return described["content"]["application/json"]["schema"]

    def get(self, route="", *, status=200):
        return self.call("GET", route, None, status)

    def post(self, route, body, *, status=200):
        return self.call("POST", route, json.dumps(body), status)
