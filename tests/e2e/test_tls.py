"""TLS, against real servers."""

import pytest

from support.servers import free_port
from support.tools import failure, keys_of


@pytest.fixture
def serve(start, certs):
    def serve_with(certificate="server", clients="no", name="redis-7.0"):
        port = free_port()
        files = {"tls_cert_file": certs / f"{certificate}.crt", "tls_key_file": certs / f"{certificate}.key"}
        server = start(
            name, tls_port=port, tls_ca_cert_file=certs / "ca.crt", tls_auth_clients=clients, **files
        )
        server("SET", "k", "v" * 100_000)
        return f"rediss://127.0.0.1:{port}?retries=1"

    return serve_with


def refusal(uri, *options):
    return failure("rdt", "-b", uri, "-o", "out", *options)


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.0", "valkey-9.1"])
def test_a_private_ca_and_a_client_certificate(name, serve, certs):
    uri = serve(clients="yes", name=name) + f"&cacert={certs}/ca.crt"
    identified = f"{uri}&cert={certs}/client.crt&key={certs}/client.key"
    assert keys_of(identified) == keys_of(identified.replace("127.0.0.1", "localhost"), "--scan") == [b"k"]
    assert keys_of(identified.replace("rediss", "redis") + "&ssl=yes") == [b"k"]
    assert "give a client certificate" in refusal(uri)
    assert "cannot use the private key" in refusal(f"{uri}&cert={certs}/client.crt&key={certs}/ca.key")


def test_the_chain_is_verified_by_default(serve, certs):
    uri = serve()
    for query in ("", f"&cacert={certs}/other-ca.crt", f"&cacert={certs}/other-ca.crt&verify=ca"):
        assert "is not trusted" in refusal(uri + query)
    assert keys_of(uri + "&verify=no") == [b"k"]
    assert "cannot use the CA file missing.crt: No such file" in refusal(uri + "&cacert=missing.crt")
    assert "rediss" in refusal(uri.replace("rediss", "redis"))


def test_the_host_name_is_verified_by_default(serve, certs):
    named, nameless = (serve(name) + f"&cacert={certs}/ca.crt" for name in ("server", "nameless"))
    assert "not for the host name other.example" in refusal(named + "&sni=other.example")
    assert keys_of(named + "&sni=localhost") == [b"k"]
    assert "verify=ca" in refusal(nameless)
    assert keys_of(nameless + "&verify=ca") == [b"k"]


@pytest.mark.parametrize("store", ["new.p12", "rc2.p12"])
def test_a_keystore_identifies_us_and_is_trusted(store, serve, certs):
    uri = serve(clients="yes")
    settings = ["--set", f"source_keystore_path={certs / store}"]
    assert keys_of(uri, *settings, "source_keystore_pass=storepass") == [b"k"]
    message = refusal(uri, *settings, "source_keystore_pass=hunter2")
    assert "is its password right" in message and "hunter2" not in message
    assert "not PKCS#12" in refusal(uri, "--set", f"source_keystore_path={certs}/ca.crt")
