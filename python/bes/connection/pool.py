"""Sets up urllib3's connections to one service: whom to trust, the proxy, and the login."""
from __future__ import annotations

import hashlib
import ipaddress
import os
import ssl
import urllib.request
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
import urllib3.connection

from ..errors import SettingsError
from .logins import Login
from .settings import Method, Settings, base_url

# A request with this header gets the login in its place, once the server's certificate is known.
WANTS_LOGIN = "Authorization"
KEPT_CONNECTIONS = 16
# OpenSSL's flag that lets a subordinate authority be the trusted one. Python names it only from 3.10.
PARTIAL_CHAIN = 0x80000

# The types of these differ between urllib3 1 and 2.
_HttpsConnection: Any = urllib3.connection.HTTPSConnection
_ProxyManager: Any = urllib3.ProxyManager
_make_headers: Any = urllib3.make_headers


def open_pool(settings: Settings, login: Login) -> Any:
    class Connection(_HttpsConnection):  # type: ignore[misc]
        fingerprint = ""

        def request(self, method: str, url: str, body: Any = None, headers: Any = None, **options: Any) -> None:
            self.fingerprint = hashlib.sha256(self.sock.getpeercert(binary_form=True)).hexdigest()
            headers = dict(headers)
            if headers.pop(WANTS_LOGIN, None) is not None:
                headers.update(login.headers(self.fingerprint))
            super().request(method, url, body=body, headers=headers, **options)

    url = base_url(settings.endpoint)
    options: dict[str, Any] = {"ssl_context": _tls_context(settings), "maxsize": KEPT_CONNECTIONS}
    proxy = proxy_for(url)
    manager = _proxy_manager(proxy, options) if proxy else urllib3.PoolManager(**options)
    pool: Any = manager.connection_from_url(url)
    pool.ConnectionCls = Connection
    return pool


def proxy_for(url: str) -> str | None:
    """Follows curl, except that no proxy is used for loopback, which the proxy would take for its own machine."""
    host = urlsplit(url).hostname or ""
    proxies = urllib.request.getproxies()
    direct_networks = ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]
    if host == "localhost" or any(_is_in_network(host, network) for network in direct_networks):
        return None
    if urllib.request.proxy_bypass(host):
        return None
    return proxies.get("https") or proxies.get("all")


def _is_in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(), strict=False)
    except ValueError:
        return False


def _proxy_manager(proxy: str, options: dict[str, Any]) -> Any:
    if "://" not in proxy:
        proxy = "http://" + proxy
    parts = urlsplit(proxy)
    if parts.scheme not in ("http", "https"):
        raise SettingsError(f"a {parts.scheme} proxy cannot be used; set $https_proxy to an HTTP proxy, or use $no_proxy")
    login, _, server = parts.netloc.rpartition("@")
    headers = _make_headers(proxy_basic_auth=unquote(login) or None)
    return _ProxyManager(f"{parts.scheme}://{server}", proxy_headers=headers, **options)


def _tls_context(settings: Settings) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_flags |= PARTIAL_CHAIN
    # urllib3 then checks the name itself. Its version 1 cannot leave an IP address for OpenSSL to check.
    context.check_hostname = False
    try:
        _load_authorities(context, settings)
    except (OSError, TypeError) as error:
        authority = "in the settings or $BES_CA" if settings.ca_pem else settings.ca
        raise SettingsError(f"cannot load the authority {authority}: {error}; it must be a certificate in PEM") from None
    if settings.method is Method.CERTIFICATE:
        try:
            context.load_cert_chain(settings.cert, settings.key or None)
        except OSError as error:
            raise SettingsError(f"cannot load {settings.cert} with its key: {error}; check cert and key") from None
    return context


def _load_authorities(context: ssl.SSLContext, settings: Settings) -> None:
    """The settings' authority replaces the system's."""
    if settings.ca_pem:
        context.load_verify_locations(cadata=settings.ca_pem)
    elif os.path.isdir(settings.ca):
        context.load_verify_locations(capath=settings.ca)
    elif settings.ca:
        context.load_verify_locations(cafile=settings.ca)
    else:
        context.load_default_certs()
