"""What a sandbox may reach, tried on loopback servers."""

import shutil
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evaluator_agent import EvaluatorError
from evaluator_agent.skills.sandbox import AllowedHost, SandboxAccess, SandboxFolders, find_sandbox

needs_bubblewrap = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
NODE, OPENSSL = shutil.which("node"), shutil.which("openssl")

CLIENT = """
import http.client, os, sys, urllib.request
way, host = sys.argv[1:]
if way == "tunnel":
    connection = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
    connection.set_tunnel(host)
    connection.request("POST", "/orders?id=7", b"two")
    print(connection.getresponse().read().decode())
else:
    print(urllib.request.urlopen(f"http://{host}/orders?id=7", b"two").read().decode())
"""


@pytest.fixture
def serve():
    """serve("127.0.0.2") starts a server that echoes each request, and returns its address and the requests."""
    servers = []

    def serve(address, tls=None):
        requests = []

        class Echo(BaseHTTPRequestHandler):
            def do_POST(self):
                requests.append(self.headers)
                self.send_response(200)
                self.end_headers()
                self.wfile.write(f"{self.path} ".encode() + self.rfile.read(int(self.headers["Content-Length"])))

        servers.append(server := ThreadingHTTPServer((address, 0), Echo))
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"{address}:{server.server_port}", requests

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def start(tmp_path):
    (tmp_path / "client.py").write_text(CLIENT)
    access = lambda hosts: SandboxAccess(hosts=[AllowedHost.parse(host) for host in hosts])  # noqa: E731
    return lambda *hosts: find_sandbox().with_access(access(hosts)).start(SandboxFolders(tmp_path, tmp_path))


@needs_bubblewrap
@pytest.mark.parametrize("way", ["plain", "tunnel"])
def test_only_an_allowed_host_and_port_is_reached(serve, start, way):
    (allowed, _), (other, requests) = serve("127.0.0.2"), serve("127.0.0.2")
    with start(allowed) as session:
        assert session.run(f"python3 client.py {way} {allowed}") == (0, "/orders?id=7 two\n")
        assert f"The sandbox does not allow {other}" in session.run(f"python3 client.py {way} {other}").output
        assert "refused" in session.run(f"http_proxy= python3 client.py plain {other}").output
    assert (requests, list(map(str, session.refused_hosts))) == ([], [other])


@needs_bubblewrap
def test_an_allowed_port_of_localhost_needs_no_proxy(serve, start):
    (allowed, _), (other, requests) = serve("127.0.0.1"), serve("127.0.0.1")
    with start(f"http://{allowed}/v1") as session:
        by_name = allowed.replace("127.0.0.1", "localhost")
        assert session.run(f"http_proxy= python3 client.py plain {by_name}") == (0, "/orders?id=7 two\n")
        assert session.run(f"python3 client.py plain {other}").exit_code == 1
        assert "does not allow" in session.run(f"python3 client.py tunnel {other}").output
    assert not requests


@needs_bubblewrap
def test_a_loopback_name_with_no_port_goes_through_the_proxy(serve, start):
    allowed, _ = serve("127.0.0.1")
    with start("127.0.0.1") as session:
        assert session.run(f"python3 client.py plain {allowed}") == (0, "/orders?id=7 two\n")


@needs_bubblewrap
@pytest.mark.skipif(not (NODE and OPENSSL), reason="node or openssl is not installed")
def test_node_reaches_an_allowed_host_over_https(serve, start, tmp_path, programs, monkeypatch):
    (programs / "node").symlink_to(NODE)
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=shop"
    subprocess.run([OPENSSL, *make.split(), "-addext", "subjectAltName=IP:127.0.0.2"], cwd=tmp_path, check=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "cert.pem"))
    (allowed, _), (other, requests) = serve("127.0.0.2", tls), serve("127.0.0.2", tls)
    post = """fetch("https://HOST/a", {method: "POST", body: "two"}).then(r => r.text()).then(console.log)"""
    with start(allowed) as session:
        assert session.run(f"node --no-warnings -e '{post.replace('HOST', allowed)}'") == (0, "/a two\n")
        assert session.run(f"node -e '{post.replace('HOST', other)}'").exit_code == 1
    assert (requests, list(map(str, session.refused_hosts))) == ([], [other])


@needs_bubblewrap
def test_this_machines_proxy_is_used_and_its_password_stays_outside(serve, start, monkeypatch):
    (allowed, direct), (proxy, requests) = serve("127.0.0.2"), serve("127.0.0.1")
    monkeypatch.setenv("http_proxy", f"http://me:hunter2@{proxy}")
    monkeypatch.setenv("no_proxy", "")
    with start(allowed) as session:
        assert session.run(f"python3 client.py plain {allowed}").output == f"http://{allowed}/orders?id=7 two\n"
        assert "hunter2" not in session.run("env").output
    assert (direct, requests[0]["Proxy-Authorization"]) == ([], "Basic bWU6aHVudGVyMg==")


@pytest.mark.parametrize(
    ("allowed", "asked", "covered"),
    [
        ("API.example.com", "api.example.com.:443", True),
        ("https://api.example.com/v1", "api.example.com:80", False),
        ("api.example.com", "api.example.com:8443", True),
        ("api.example.com:443", "api.example.com:80", False),
        ("example.com", "api.example.com:443", False),
        ("*.example.com", "a.b.example.com:443", True),
        ("*.example.com", "notexample.com:443", False),
        ("localhost:8080", "127.0.0.1:8080", True),
    ],
)
def test_what_a_host_covers(allowed, asked, covered):
    assert AllowedHost.parse(allowed).covers(AllowedHost.parse(asked)) == covered


@pytest.mark.parametrize("text", ["", "*", "a b", "host:port", "a.*.com"])
def test_what_is_not_a_host_is_refused(text):
    with pytest.raises(EvaluatorError, match="is not a host"):
        AllowedHost.parse(text)
