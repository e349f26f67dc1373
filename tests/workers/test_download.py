"""Only ever against the tests' own loopback server."""

import socket
import time

import pytest

from memesift_workers.ingest import download


def get(url, listed=("127.0.0.1",)):
    return download.download_all([url], listed)[0]


def test_it_follows_redirects_and_keeps_the_host_header(web):
    web.pages |= {"/a": (302, {"Location": "/b"}, b""), "/b": (200, {}, b"picture")}
    assert get(f"http://localhost:{web.server_port}/a", ["LocalHost"]) == b"picture"
    assert web.requests[-1][1]["Host"] == f"localhost:{web.server_port}"


def test_a_private_host_is_refused_before_any_request(web):
    assert get(f"{web.url}/a", listed=()).code == "url_refused"
    assert web.requests == []


def test_a_redirect_to_a_private_host_is_refused(web):
    web.pages["/a"] = (302, {"Location": f"http://localhost:{web.server_port}/b"}, b"")
    assert get(f"{web.url}/a").code == "url_refused"
    assert [path for path, _ in web.requests] == ["/a"]


def test_a_name_is_resolved_once_and_refused_if_any_address_is_private(web, monkeypatch):
    lookups, resolve = [], socket.getaddrinfo

    def stub(host, *rest):
        lookups.append(host)
        return resolve("127.0.0.1", *rest)

    monkeypatch.setattr(socket, "getaddrinfo", stub)
    web.pages["/a"] = (200, {}, b"picture")
    url = f"http://pictures.example:{web.server_port}/a"
    assert get(url, listed=()).code == "url_refused" and web.requests == []
    assert get(url, ["pictures.example"]) == b"picture"
    assert lookups.count("pictures.example") == 2


@pytest.mark.parametrize(
    "url", ["file:///picture.png", "picture.png", "http://127.0.0.1:port", "http://"]
)
def test_only_http_is_fetched(url):
    assert get(url).code == "url_refused"


def test_which_addresses_are_public():
    private = ["10.0.0.1", "169.254.0.9", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fd00::1"]
    wrapped = ["::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"]
    assert not any(map(download.is_public, private + wrapped))
    assert download.is_public("93.184.216.34") and download.is_public("2606:2800:220:1::1")


def test_time_size_and_redirects_are_capped(web, monkeypatch):
    monkeypatch.setattr(download, "SECONDS", 1)
    monkeypatch.setattr(download, "MAX_PICTURE_BYTES", 1000)
    web.pages |= {
        "/slow": lambda _: time.sleep(3) or (200, {}, b"late"),
        "/big": (200, {}, b"x" * 1001),
        "/loop": (302, {"Location": "/loop"}, b""),
        "/busy": (503, {}, b""),
    }
    paths = ("/slow", "/big", "/loop", "/busy", "/gone?token=secret")
    errors = download.download_all([web.url + path for path in paths], ["127.0.0.1"])
    assert [error.retryable for error in errors] == [True, False, False, True, False]
    assert errors[1].code == "too_large" and "secret" not in errors[4].message
