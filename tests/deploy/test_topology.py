"""What docker-compose.yml starts, run as plain processes."""

import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from dimsolve import Context
from dimsolve.client import Client
from dimsolve_app.settings import Settings
from tests.deploy.nginx import COMPOSE, Nginx, nginx_version
from tests.deploy.stand_ins import Dns, Replica, serving
from tests.service.api import Api, assume, id_of, ok, problem
from tests.service.processes import ROOT, Postgres, answers, wait_until

pytestmark = pytest.mark.slow

UNSTORED_REQUESTS = 'dimsolve_requests_total{method="POST",route="/v1/unstored/ops"'
RESERVED_CONNECTIONS = 3  # PostgreSQL keeps these for superusers
POOL = 12  # for each process, as docs/deployment.md says


def test_failures_are_logged_with_no_context_id(start_service):
    service = start_service()
    with Nginx(service, service) as nginx:
        api = Api(nginx.url)
        context = api.create()
        ok(api.ops(context, assume("n > 1", label="x" * 100_000)))  # nginx remarks on a body that it puts in a file
        problem(api.post(f"{context}/ops", b" " * (32 * 1024**2 + 1)), 413, "body_too_large")
        service.kill()
        problem(api.http.get(context, headers={"X-Request-Id": "lost-one"}), 503, "no_replica")
        wait_until(lambda: "lost-one" in nginx.log())
        assert id_of(context) not in nginx.log()
        lines = [json.loads(line) for line in nginx.log().splitlines() if line.startswith("{")]
    assert [line["status"] for line in lines] == ["413", "503"]
    assert f"127.0.0.1:{service.port}" in lines[1]["replicas"]


def test_stopping_nginx_lets_a_request_finish():
    with serving(Replica()) as replica, Nginx(replica, replica) as nginx, ThreadPoolExecutor() as pool:
        reply = pool.submit(Api(nginx.url).http.get, "/held")
        assert replica.holding.wait(60)
        nginx.begin_to_stop()
        wait_until(lambda: not answers(nginx.port))
        replica.released.set()
        assert (reply.result().status_code, nginx.process.wait(60)) == (200, 0)
    for name in "nginx", "replica-1", "replica-2":
        assert int(COMPOSE[name]["stop_grace_period"].removesuffix("s")) > Settings().drain_seconds


def test_nginx_follows_a_replica_whose_address_changes():
    if nginx_version() < (1, 27, 3):
        pytest.skip("needs nginx 1.27.3 or later, as the compose file's image is; conda-forge has it")
    with (
        serving(Replica("127.0.0.2")) as old,
        serving(Replica("127.0.0.3", old.port)),
        serving(Dns("127.0.0.2")) as dns,
    ):
        named = [COMPOSE["nginx"]["environment"][f"REPLICA_{n}"].replace(":8642", f":{old.port}") for n in (1, 2)]
        resolver = (ROOT / "deploy/docker-resolver.conf").read_text()
        with Nginx(*named, resolver.replace("127.0.0.11", f"127.0.0.1:{dns.server_address[1]}")) as nginx:

            def reached():
                return {Api(nginx.url).http.get(path).text for path in ("/", "/v1/unstored/ops") * 2}

            wait_until(lambda: reached() == {"127.0.0.2"})
            dns.address = "127.0.0.3"
            wait_until(lambda: reached() == {"127.0.0.3"}, seconds=20, what="the new address")


def compile_layers(context, layers):
    verdicts = []
    for layer in layers:
        context.assume(f"w{layer} == {layer + 2}*n")
        verdicts += [context.check(f"w{layer} % {divisor} == 0").verdict for divisor in (2, 3)]
    return verdicts


def test_an_unstored_compile_stays_with_one_replica_and_outlives_it(start_service):
    replicas = [start_service(), start_service()]
    with Nginx(*replicas) as nginx, Client(nginx.url, retries=0) as client:
        context = client.context(stored=False)
        verdicts = compile_layers(context, range(10))
        with Client(nginx.url) as another:
            assert compile_layers(another.context(stored=False), range(10)) == verdicts
        [chosen] = [each for each in replicas if Api(each.url).metric(UNSTORED_REQUESTS)]
        chosen.kill()
        verdicts += compile_layers(context, [*range(10, 20), 0])
    assert verdicts == compile_layers(Context(), [*range(20), 0])


def test_every_workers_pool_fits_under_postgresqls_limit(start_service):
    with Postgres() as postgres:
        service = start_service(database_url=postgres.url)
        api = Api(service.url)
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(lambda _: ok(api.ops(api.create(), assume("n > 1"))), range(96)))
        with psycopg.connect(postgres.url) as watcher:  # a pool keeps what it has opened
            others = "backend_type = 'client backend' and pid <> pg_backend_pid()"
            assert 1 < watcher.execute(f"select count(*) from pg_stat_activity where {others}").fetchone()[0] <= POOL
        service.stop()
    commands = [each["command"] for each in COMPOSE.values() if "--workers" in each.get("command", [])]
    workers = sum(int(command[command.index("--workers") + 1]) for command in commands)
    limit = int(COMPOSE["postgres"]["command"][-1].removeprefix("max_connections="))
    assert 2 <= workers <= (limit - RESERVED_CONNECTIONS) // POOL
