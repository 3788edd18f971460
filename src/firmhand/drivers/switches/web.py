"""PDUs and smart plugs that speak HTTP. No error quotes a URL's query or a reply, since either can
hold a password."""

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx2

from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

_TIMEOUT_S = 5.0
_MAX_REPLY_BYTES = 1 << 20
_DEFAULT_USER = "admin"  # the factory setting of all these makes
_MAYBE = "It may have switched."


@dataclass(frozen=True)
class Login:
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    @property
    def pair(self) -> tuple[str, str] | None:
        return None if self.password is None else (self.user or _DEFAULT_USER, self.password)


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def _refused(url: str) -> FirmhandError:
    return FirmhandError(
        "switch_unavailable",
        f"{_origin(url)} did not accept the login.",
        "Check the switch's `user`, and the variable that its `password_env` names.",
    )


def _request(method: str, url: str, login: Login, **options: Any) -> bytes:
    """The password goes out only when it is asked for, and in the way that is asked for."""
    auth: httpx2.Auth | None = None
    try:
        # A proxy from the environment would see the password, and seldom reaches the bench.
        with httpx2.Client(timeout=_TIMEOUT_S, trust_env=False) as client:
            while True:
                with client.stream(method, url, auth=auth, **options) as response:
                    if response.status_code != httpx2.codes.UNAUTHORIZED:
                        return _body(response, url)
                    if auth or not login.pair:
                        raise _refused(url)
                    scheme = response.headers.get("www-authenticate", "").lower()
                    kind = httpx2.DigestAuth if scheme.startswith("digest") else httpx2.BasicAuth
                    auth = kind(*login.pair)
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.InvalidURL) as error:
        raise FirmhandError(
            "switch_unavailable",
            f"{_origin(url)} cannot be reached: {printable(str(error))}.",
            "Check the switch's network, and its URL in the project file.",
        ) from None
    except httpx2.HTTPError as error:
        raise _failed(url, f"gave no whole answer ({type(error).__name__})") from None


def _body(response: httpx2.Response, url: str) -> bytes:
    if not response.is_success:
        raise _failed(url, f"answered with HTTP status {response.status_code}")
    body = b""
    for piece in response.iter_bytes():
        if len(body := body + piece) > _MAX_REPLY_BYTES:
            raise _failed(url, f"sent more than {_MAX_REPLY_BYTES:,} bytes")
    return body


def _failed(url: str, what: str) -> FirmhandError:
    return FirmhandError(
        "switch_failed",
        f"{_origin(url)} {what}.",
        "Check the switch's `pdu`, URL and `channel`.",
        changed=_MAYBE,
    )


class UrlPair:
    def __init__(self, on_url: str, off_url: str, login: Login) -> None:
        self._urls, self._login = {True: on_url, False: off_url}, login

    def set(self, closed: bool) -> None:
        _request("GET", self._urls[closed], self._login)

    def read(self) -> None:
        return None


class _Outlet:
    """Outlets count from 1, whatever the maker's own interface does."""

    def __init__(self, url: str, channel: int, login: Login) -> None:
        self._url, self._channel, self._login = url.rstrip("/"), channel, login

    def set(self, closed: bool) -> bool:
        self._switch(closed)
        return self.read()

    def read(self) -> bool:
        try:
            return {True: True, False: False, "ON": True, "OFF": False}[self._state()]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise _failed(self._url, f"does not give the state of outlet {self._channel}") from None

    def _get(self, path: str, **query: object) -> bytes:
        return _request("GET", self._url + path, self._login, params=query)

    def _switch(self, closed: bool) -> None:
        raise NotImplementedError

    def _state(self) -> Any:
        raise NotImplementedError


class _Shelly(_Outlet):
    def _switch(self, closed: bool) -> None:
        self._get(f"/relay/{self._channel - 1}", turn="on" if closed else "off")

    def _state(self) -> Any:
        return json.loads(self._get(f"/relay/{self._channel - 1}"))["ison"]


class _ShellyGen2(_Outlet):
    def _switch(self, closed: bool) -> None:
        self._get("/rpc/Switch.Set", id=self._channel - 1, on=closed)

    def _state(self) -> Any:
        return json.loads(self._get("/rpc/Switch.GetStatus", id=self._channel - 1))["output"]


class _Tasmota(_Outlet):
    def _power(self, argument: str) -> bytes:
        login = dict(zip(("user", "password"), self._login.pair or (), strict=False))
        reply = self._get("/cm", cmnd=f"Power{self._channel} {argument}".strip(), **login)
        if b'"WARNING"' in reply:  # how older versions refuse, with status 200
            raise _refused(self._url)
        return reply

    def _switch(self, closed: bool) -> None:
        self._power("On" if closed else "Off")

    def _state(self) -> Any:
        reply, key = json.loads(self._power("")), f"POWER{self._channel}"
        return reply["POWER" if self._channel == 1 and key not in reply else key]


class _Gude(_Outlet):
    def _switch(self, closed: bool) -> None:
        self._get("/ov.html", cmd=1, p=self._channel, s=int(closed))

    def _state(self) -> Any:
        outputs = json.loads(self._get("/statusjsn.js", components=1))["outputs"]
        return outputs[self._channel - 1]["state"]


class _DigitalLoggers(_Outlet):
    def _rest(self, method: str, **options: Any) -> bytes:
        url = f"{self._url}/restapi/relay/outlets/{self._channel - 1}/state/"
        headers = {"X-CSRF": "x", "Accept": "application/json"}
        return _request(method, url, self._login, headers=headers, **options)

    def _switch(self, closed: bool) -> None:
        self._rest("PUT", data={"value": json.dumps(closed)})

    def _state(self) -> Any:
        return json.loads(self._rest("GET"))


PDUS: dict[str, type[_Outlet]] = {
    "shelly": _Shelly,
    "shelly-gen2": _ShellyGen2,
    "tasmota": _Tasmota,
    "gude": _Gude,
    "digital-loggers": _DigitalLoggers,
}
