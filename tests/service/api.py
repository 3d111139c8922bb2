"""A thin caller for the service's tests. It retries nothing and remembers nothing, unlike `dimsolve.client`."""

import json

import httpx

# Fermat's last theorem for cubes: true, and beyond Z3.
HARD_CLAIM = "(x + 1)**3 + (y + 1)**3 != (z + 1)**3"


def assume(fact, **more):
    return {"op": "assume", "fact": fact, **more}


def check(claim, **more):
    return {"op": "check", "claim": claim, **more}


def scope(op, name="c"):
    return {"op": op, "name": name}


class Api:
    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=120, verify=False, trust_env=False)

    def post(self, path, body=None, key=None, **options):
        content = body if isinstance(body, bytes) else json.dumps({} if body is None else body).encode()
        headers = options.pop("headers", {}) | ({"Idempotency-Key": key} if key else {})
        return self.http.post(path, content=content, headers=headers, **options)

    def solve(self, *ops, **fields):
        return self.post("/v1/solve", {"ops": ops, **fields})

    def create(self, *ops, **fields):
        """The new context's path."""
        reply = self.post("/v1/contexts", {"ops": ops, **fields} if ops else fields)
        assert reply.status_code == 201, reply.text
        return f"/v1/contexts/{reply.json()['id']}"

    def ops(self, context, *ops, key=None, **fields):
        return self.post(f"{context}/ops", {"ops": ops, **fields}, key)

    def verdict(self, context, claim):
        return ok(self.post(f"{context}/check", {"claim": claim}))["verdict"]

    def describe(self, context):
        return ok(self.http.get(context))

    def facts(self, context):
        return [entry["fact"] for entry in self.describe(context)["facts"]]

    def metric(self, series):
        """The sum of the samples whose line starts with `series`."""
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(series))


def id_of(context):
    return context.rpartition("/")[2]


def ok(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()


def problem(reply, status, code):
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    document = reply.json()
    assert (reply.status_code, document["status"], document["code"]) == (status, status, code), document
    assert document["detail"]
    return document
