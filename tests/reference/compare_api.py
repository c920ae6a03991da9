#!/usr/bin/env python3
"""Sends the same requests to Ironic and Ferric, and compares the replies.

Usage: compare_api.py IRONIC_URL FERRIC_URL

Both services must run with compare.conf and have no nodes. Statuses, version headers, Location
and bodies must agree, apart from generated ids, times, hosts and wording. Where Ironic answers
500, Ferric must not. docs/api.md gives the reason for each entry of `Known`.
"""

import enum
import http.client
import json
import re
import sys
import time
import urllib.parse
import uuid
from dataclasses import dataclass
from typing import Any

VERSION = "X-OpenStack-Ironic-API-Version"
HEADERS = (
    VERSION,
    "X-OpenStack-Ironic-API-Minimum-Version",
    "X-OpenStack-Ironic-API-Maximum-Version",
    "Location",
    "Content-Type",
)
NEWEST = 115
ABSENT = "00000000-0000-4000-8000-000000000000"
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{6})?\+00:00")
HOST_KEYS = {"conductor", "hostname", "hosts"}
WORDING_KEYS = {"faultstring", "reason", "last_error"}
SETS = re.compile(r"drivers|enabled_\w+_interfaces")


class Known(enum.Enum):
    """Documented differences, as the statuses of Ironic and of Ferric."""

    OWNER_WITHOUT_LOGIN = (400, 201, "owner")
    PORTS_BY_NODE_NAME = (404, 200, "ports")
    REPORTED_FIELD_AT_ENROLMENT = (201, 400, "reported")
    TOO_LONG_FOR_ITS_COLUMN = (200, 400, "long")
    INTEGER_BEYOND_64_BITS = (200, 400, "integer")
    UNREADABLE_BODY = (202, 400, "body")
    VERB_NOT_SUPPORTED = (202, 400, "verb")
    RUNBOOK_NOT_SUPPORTED = (404, 400, "runbook")


@dataclass
class Reply:
    status: int
    headers: dict[str, str | None]
    body: Any


class Service:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.address = urllib.parse.urlsplit(url).netloc

    def send(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> Reply:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        sent = {"Content-Type": "application/json"} | (headers or {VERSION: "latest"})
        connection = http.client.HTTPConnection(self.address, timeout=60)
        try:
            connection.request(method, path, data, sent)
            response = connection.getresponse()
            text = response.read().decode().replace(self.url, "BASE")
        finally:
            connection.close()
        kept = {name: response.getheader(name) for name in HEADERS}
        if location := kept["Location"]:
            kept["Location"] = location.replace(self.url, "BASE")
        if response.getheader("X-OpenStack-Request-Id", "").startswith("req-"):
            kept["request id"] = "present"
        return Reply(response.status, kept, json.loads(text) if text else None)

    def settle(self, node: str) -> None:
        """Waits until the node's operation has ended."""
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            now = self.send("GET", f"/v1/nodes/{node}").body
            moving = now["target_provision_state"] and "failed" not in now["provision_state"]
            if not (moving or now["target_power_state"] or now["reservation"]):
                return
            time.sleep(0.05)
        raise TimeoutError(f"{self.url}: node {node} is still {now['provision_state']}")

    def remove(self, node: str) -> None:
        self.send("PUT", f"/v1/nodes/{node}/maintenance", {})
        self.send("DELETE", f"/v1/nodes/{node}")

    def nodes(self) -> list[str]:
        listed = self.send("GET", "/v1/nodes?include_children=true").body
        return [node["uuid"] for node in listed["nodes"]]


def comparable(value: Any, key: str = "") -> Any:
    """The value without what may differ."""
    if key == "error_message":
        inner = json.loads(value) if value.startswith("{") else {}
        return inner.get("faultcode", "refused before the operation")
    if value and (key in HOST_KEYS or key in WORDING_KEYS):
        return key
    # On SQLite, Ironic's conductor sends no heartbeats and soon shows as dead.
    if key in ("driver_internal_info", "alive"):
        return type(value).__name__
    if key == "next":
        parts = urllib.parse.urlsplit(value)
        return [parts.path, dict(urllib.parse.parse_qsl(parts.query))]
    if isinstance(value, dict):
        return {name: comparable(item, name) for name, item in value.items()}
    if isinstance(value, list):
        items = [comparable(item) for item in value]
        return sorted(items, key=str) if SETS.fullmatch(key) else items
    if isinstance(value, str):
        return re.sub(r"/conductors/.+", "/conductors/HOST", TIME.sub("TIME", value))
    return value


def differences(ironic: Any, ferric: Any, place: str = "") -> list[str]:
    if isinstance(ironic, dict) and isinstance(ferric, dict):
        return [
            found
            for key in sorted(ironic.keys() | ferric.keys())
            for found in differences(
                ironic.get(key, "(absent)"), ferric.get(key, "(absent)"), f"{place}/{key}"
            )
        ]
    if isinstance(ironic, list) and isinstance(ferric, list) and len(ironic) == len(ferric):
        pairs = enumerate(zip(ironic, ferric, strict=True))
        return [found for i, (a, b) in pairs for found in differences(a, b, f"{place}/{i}")]
    same = ironic == ferric and type(ironic) is type(ferric)
    return [] if same else [f"{place}: Ironic {ironic!r:.200}, Ferric {ferric!r:.200}"]


class Comparison:
    def __init__(self, ironic: Service, ferric: Service) -> None:
        self.services = (ironic, ferric)
        self.passed = 0
        self.failed = 0

    def check(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        at: int | None = NEWEST,
        headers: dict[str, str] | None = None,
        only: tuple[str, ...] | None = None,
        known: Known | None = None,
    ) -> None:
        """`at` is the microversion, and `only` the members of a good reply to compare."""
        sent = {"User-Agent": "compare"} | ({VERSION: f"1.{at}"} if at else {}) | (headers or {})
        ironic, ferric = (service.send(method, path, body, sent) for service in self.services)
        statuses = (ironic.status, ferric.status)
        if known:
            found = [] if statuses == known.value[:2] else [f"{statuses} is not {known.name}"]
        elif ironic.status == 500:
            found = [] if ferric.status < 500 else [f"Ferric fails too: {ferric.body}"]
        elif ironic.status != ferric.status:
            found = [f"Ironic {ironic.status} {ironic.body!r:.300}"]
            found += [f"Ferric {ferric.status} {ferric.body!r:.300}"]
        else:
            if only is not None and ironic.status < 300:
                for reply in (ironic, ferric):
                    reply.body = {key: reply.body.get(key, "(absent)") for key in only}
            if method == "PATCH" and "reservation" in ironic.body:
                # Ironic replies from inside its own lock.
                ironic.body["reservation"] = None
            found = differences(ironic.headers, ferric.headers, "headers")
            found += differences(comparable(ironic.body), comparable(ferric.body), "body")
        if found:
            self.failed += 1
            print(f"FAIL {method} {path} at {at} {headers or ''} {body!r:.200}")
            print("\n".join(f"    {line}" for line in found[:8]))
        else:
            self.passed += 1

    def get(self, path: str, *versions: int) -> None:
        for version in versions or (NEWEST,):
            self.check("GET", path, at=version)

    def enrol(self, at: int = NEWEST, /, **fields: Any) -> str:
        node = str(uuid.uuid4())
        self.check("POST", "/v1/nodes", {"driver": "fake-hardware", "uuid": node} | fields, at=at)
        return node

    def add_port(self, node: str, at: int = NEWEST, /, **fields: Any) -> str:
        port = uuid.uuid4()
        address = ":".join(f"{byte:02X}" for byte in port.bytes[:6])
        body = {"uuid": str(port), "node_uuid": node, "address": address} | fields
        self.check("POST", "/v1/ports", body, at=at)
        return str(port)

    def assign(self, path: str, field: str, value: Any, at: int = NEWEST) -> None:
        patch = [{"op": "add", "path": f"/{field}", "value": value}]
        self.check("PATCH", path, patch, at=at, only=(field.split("/")[0],))

    def move(self, node: str, kind: str, body: dict[str, Any], at: int = NEWEST) -> None:
        """Asks for a power or provision state, and compares where the node ends up."""
        self.check("PUT", f"/v1/nodes/{node}/states/{kind}", body, at=at)
        for service in self.services:
            service.settle(node)
        states = ("provision_state", "target_provision_state", "last_error", "maintenance")
        power = ("power_state",) if kind == "power" else ()
        self.check("GET", f"/v1/nodes/{node}", only=states + power)

    def clear(self) -> None:
        for service in self.services:
            for node in reversed(service.nodes()):
                service.remove(node)


def each(*values: Any) -> tuple[Any, ...]:
    """Values of mixed types."""
    return values


def edges(*versions: int) -> list[int]:
    """Each version and the one before it."""
    return sorted({version - back for version in versions for back in (0, 1)})


NODE_FIELD_VERSIONS = edges(2, 3, 5, 6, 7, 12, 14, 20, 21, 24, 31, 32, 33, 37, 38, 40, 42, 44, 46)
NODE_FIELD_VERSIONS += edges(48, 50, 52, 61, 65, 66, 75, 82, 83, 86, 87, 95, 104, 109, NEWEST)
NETWORK_DATA: dict[str, Any] = {
    "links": [{"id": "a", "type": "phy", "ethernet_mac_address": "52:54:00:00:00:01", "mtu": 1500}],
    "networks": [
        {
            "id": "n",
            "type": "ipv4",
            "link": "a",
            "network_id": "x",
            "ip_address": "192.0.2.5",
            "netmask": "255.255.255.0",
            "routes": [{"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.1"}],
        }
    ],
    "services": [{"type": "dns", "address": "2001:db8::1"}],
}
# A good value for each writable field, and the version that introduces the field.
NODE_FIELDS: dict[str, tuple[Any, int]] = {
    "automated_clean": ("False", 47),
    "bios_interface": ("no-bios", 40),
    "chassis_uuid": (ABSENT, 1),
    "conductor_group": ("nowhere", 46),
    "deploy_interface": ("direct", 31),
    "description": ("Rack 7, größer", 51),
    "disable_power_off": ("no", 95),
    "driver_info": ({"redfish_password": "x", "port": 1}, 1),
    "extra": ({"a": [1, 2.5, None], "é": {"password": "shown"}}, 1),
    "firmware_interface": ("no-firmware", 86),
    "instance_info": ({"image_url": "http://x/?k", "configdrive": "abc", "root_gb": "5"}, 1),
    "instance_name": ("web 1", 104),
    "instance_uuid": ("5b0b2f3c-7a66-4c0e-9d55-1d1f1f0c2a11", 1),
    "lessee": ("tenant", 65),
    "maintenance": ("yes", 1),
    "name": ("node-1.example", 5),
    "network_data": (NETWORK_DATA, 66),
    "network_interface": ("noop", 20),
    "parent_node": (ABSENT, 83),
    "properties": ({"local_gb": "10", "memory_mb": 512}, 1),
    "resource_class": ("gold", 21),
    "retired": (True, 61),
    "retired_reason": ("old", 61),
    "shard": ("one", 82),
    "storage_interface": ("fake", 33),
}
PORT_FIELDS: dict[str, tuple[Any, int]] = {
    "available_for_dynamic_portgroup": (False, 111),
    "category": ("fast", 101),
    "description": ("uplink é", 97),
    "extra": ({"a": 1}, 1),
    "is_smartnic": ("false", 53),
    "local_link_connection": ({"switch_id": "0A:1B:2C:3D:4E:5F", "port_id": "Eth1"}, 19),
    "name": ("eth 0", 88),
    "physical_network": ("physnet1", 34),
    "portgroup_uuid": (ABSENT, 24),
    "pxe_enabled": ("off", 19),
    "vendor": ("acme", 100),
}
ODD_VALUES: tuple[Any, ...] = ("", 7, ["x"], "Ünï")


def discovery(c: Comparison) -> None:
    c.check("GET", "/", only=("name", "default_version", "versions"))
    c.get("/v1", 1, *edges(22, 23, 32, 49, 52, 54, 55, 82, 84, 92, 96))
    c.check("GET", "/v1/", at=None)
    for version in ("latest", "LATEST", "1.0", "1.116", "2.1", "1.1, 1.20", ""):
        c.check("GET", "/v1/nodes", headers={VERSION: version})
    for standard in ("baremetal 1.30", "compute 2.1, BareMetal latest", "compute 2.1"):
        c.check("GET", "/v1/nodes", at=5, headers={"OpenStack-API-Version": standard})
    for accept in ("text/html", "application/json", "text/html, */*;q=0.1", "application/*"):
        c.check("GET", "/v1/nodes", headers={"Accept": accept})
    for path in ("/v1/nope", "/v2", "/nodes", "/v1/nodes/", "/v1/nodes?x=1"):
        c.get(path)
    c.get("/v1/nodes.json", 1, 90, 91)
    c.check("GET", "/v1/nodes.json", at=None)
    for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
        for path in ("nodes", "nodes/x", "nodes/x/states", "ports", "drivers", "lookup"):
            c.check(method, f"/v1/{path}")
    c.check("POST", "/v1/nodes", b"{not json")
    c.check("POST", "/v1/nodes", b'{"extra":' + b"[" * 25 + b"]" * 25 + b"}")


def drivers_and_conductors(c: Comparison) -> None:
    for query in ("", "?detail=true", "/fake-hardware"):
        c.get(f"/v1/drivers{query}", *edges(14, 30, 33, 38, 40, 86))
    for query in ("type=classic", "type=dynamic", "type=x", "fields=name", "fields=x", "detail=x"):
        c.get(f"/v1/drivers?{query}", 29, 76, 77)
    for rest in ("redfish", "x", "x/properties", "redfish?fields=default_boot_interface,hosts"):
        c.get(f"/v1/drivers/{rest}")
    c.get("/v1/drivers?detail=1&fields=name")
    c.get("/v1/drivers?fields=default_boot_interface")
    c.check("GET", "/v1/drivers/redfish/properties", only=())
    for query in ("", "detail=1", "fields=drivers", "fields=x", "limit=0", "marker=x"):
        c.get(f"/v1/conductors?{query}", 48, 49)
    for query in ("sort_key=alive", "sort_key=hostname&sort_dir=desc", "sort_dir=up"):
        c.get(f"/v1/conductors?{query}")
    c.get("/v1/conductors/nobody", 48, 49)


def node_fields(c: Comparison) -> None:
    node = c.enrol(1)
    c.get(f"/v1/nodes/{node}", *NODE_FIELD_VERSIONS)
    c.get(f"/v1/nodes/{node}/states", *edges(2, 12, 75))
    for field, (value, since) in NODE_FIELDS.items():
        if since > 1:
            c.enrol(since - 1, **{field: value})
            c.assign(f"/v1/nodes/{node}", field, value, at=since - 1)
            c.get(f"/v1/nodes/{node}?fields={field}", since - 1, since)
        c.enrol(max(since, 11), **{field: value})
    c.clear()
    path = f"/v1/nodes/{c.enrol()}"
    for field, (value, _) in NODE_FIELDS.items():
        for tried in (*ODD_VALUES, value):
            c.assign(path, field, tried)
        if field not in ("maintenance", "retired", "disable_power_off"):
            c.check("PATCH", path, [{"op": "remove", "path": f"/{field}"}], only=(field,))
        else:
            c.assign(path, field, False)
    for field, most in (("resource_class", 80), ("description", 4096), ("instance_name", 255)):
        c.assign(path, field, "é" * most)
        c.assign(path, field, "é" * (most + 1))
    for field in ("protected", "protected_reason", "uuid", "traits", "provision_state", "nope"):
        c.enrol(**{field: "true"})
        c.assign(path, field, "true")
    for name in ("UPPER", "a_b", "a~b", "a b", "detail", "states", ABSENT, "x" * 256, None):
        for version in (9, 10):
            c.assign(path, "name", name, at=version)
    for size in each(-1, "x", "1.5", 1.5, None, [], "7"):
        c.assign(path, "properties/local_gb", size)
    for key, wrong in (("links", [{"id": "a"}]), ("networks", 1), ("services", [{"type": "x"}])):
        c.assign(path, "network_data", NETWORK_DATA | {key: wrong})
    c.assign(path, "network_data", {})
    c.enrol(network_data={}, extra=None, name=None, resource_class="", conductor_group=None)
    for body in each(
        {}, [], {"driver": "nope"}, {"driver": None}, {"driver": "redfish", "uuid": "x"}
    ):
        c.check("POST", "/v1/nodes", body)
    c.enrol(45, conductor_group=None)
    c.enrol(driver="redfish")
    c.enrol(driver="redfish", power_interface="fake")
    c.enrol(properties={"memory_mb": "lots"})

    fake = {"driver": "fake-hardware"}
    c.check("POST", "/v1/nodes", fake | {"owner": "me"}, known=Known.OWNER_WITHOUT_LOGIN)
    reported = fake | {"boot_mode": "uefi"}
    c.check("POST", "/v1/nodes", reported, known=Known.REPORTED_FIELD_AT_ENROLMENT)
    too_long = [{"op": "add", "path": "/shard", "value": "x" * 256}]
    c.check("PATCH", path, too_long, known=Known.TOO_LONG_FOR_ITS_COLUMN)
    too_large = [{"op": "add", "path": "/extra/n", "value": 2**70 + 1}]
    c.check("PATCH", path, too_large, known=Known.INTEGER_BEYOND_64_BITS)


def node_patches(c: Comparison) -> None:
    other = c.enrol(name="other", instance_uuid=ABSENT)
    node = c.enrol(name="dot.json", driver_info={"password": "a", "user": "b"})
    path = f"/v1/nodes/{node}"
    for patch in each(
        [{"op": "add", "path": "/extra/list", "value": [1]}],
        [{"op": "add", "path": "/extra/list/-", "value": 2}],
        [{"op": "replace", "path": "/extra/list/0", "value": {"é": None}}],
        [{"op": "replace", "path": "/extra/missing", "value": 1}],
        [{"op": "remove", "path": "/extra/list/9"}],
        [{"op": "add", "path": "/extra/a/b", "value": 1}],
        [{"op": "add", "path": "/extra/a.b", "value": 1}],
        [{"op": "add", "path": "/extra/a~1b", "value": 1}],
        [{"op": "add", "path": "/extra/x"}],
        [{"op": "add", "path": "/extra/x", "value": 1, "from": "/"}],
        [{"op": "test", "path": "/extra", "value": {}}],
        [{"op": "add", "path": "/extra/kept", "value": 1}, {"op": "remove", "path": "/extra/no"}],
        [{"op": "replace", "path": "/driver_info/password", "value": "c"}],
        [{"op": "remove", "path": "/driver_info/password"}],
        [{"op": "remove", "path": "/driver_info/password"}],
        [{"op": "remove", "path": "/driver_info"}],
        [{"op": "add", "path": "/instance_info/display_name", "value": "shown"}],
        [{"op": "add", "path": "/instance_info/display_name", "value": "ignored"}],
        [{"op": "add", "path": "/name", "value": "other"}],
        [{"op": "add", "path": "/instance_uuid", "value": ABSENT}],
        [{"op": "add", "path": "/instance_uuid", "value": str(uuid.uuid4())}],
        [{"op": "add", "path": "/instance_uuid", "value": str(uuid.uuid4())}],
        [{"op": "add", "path": "/parent_node", "value": "other"}],
        [{"op": "add", "path": "/parent_node", "value": None}],
        [{"op": "remove", "path": "/parent_node"}, {"op": "remove", "path": "/instance_uuid"}],
        [{"op": "add", "path": "/owner", "value": "me"}],
        [{"op": "add", "path": "/parent_node", "value": other}],
        [{"op": "remove", "path": "/driver"}],
        [{"op": "add", "path": "/driver", "value": "nope"}],
        [{"op": "add", "path": "/driver", "value": "redfish"}],
        [],
        {},
    ):
        c.check("PATCH", path, patch)
    to_redfish = [{"op": "add", "path": "/driver", "value": "redfish"}]
    c.check("PATCH", f"{path}?reset_interfaces=true", to_redfish, at=44)
    c.check("PATCH", f"{path}?reset_interfaces=true", [])
    c.check("PATCH", f"{path}?reset_interfaces=true", to_redfish, at=45)
    for ident in ("other", "other.json", "dot.json", "dot.json.json", f"{other}.json", "a%20b"):
        c.get(f"/v1/nodes/{ident}?fields=uuid", 8, 90, 91)
    c.get("/v1/nodes/other", 4, 5)
    for fields in ("", "UUID,%20name", "uuid&fields=name", "created_at", "links", "conductor"):
        c.get(f"{path}?fields={fields}")
    c.check("POST", "/v1/nodes", {"driver": "fake-hardware", "uuid": node})
    for ident in (other, "nobody", "a%20b", node, node):
        c.check("DELETE", f"/v1/nodes/{ident}")


def node_lists(c: Comparison) -> None:
    first = c.enrol(name="b", resource_class="gold", shard="s", description="100% Busy")
    c.enrol(name="a", maintenance=True, lessee="me", instance_uuid=ABSENT, instance_name="i")
    c.enrol(1)
    c.enrol(name="c", driver="redfish", retired=True)
    c.enrol(name="d", parent_node="b")
    for query, since in (
        ("associated=true", 1),
        ("associated=0", 1),
        ("associated=maybe", 1),
        ("maintenance=false", 1),
        ("retired=true", 1),
        (f"instance_uuid={ABSENT}&limit=1", 1),
        ("instance_uuid=x", 1),
        (f"chassis_uuid={ABSENT}", 1),
        ("description_contains=busy", 1),
        ("project=me", 1),
        ("fields=uuid,driver", 8),
        ("provision_state=available", 9),
        ("provision_state=nope", 9),
        ("driver=redfish", 16),
        ("resource_class=gold", 21),
        ("fault=power%20failure", 42),
        ("fault=nope", 42),
        ("detail=true", 43),
        ("detail=true&fields=uuid", 43),
        ("conductor_group=", 46),
        ("conductor=nobody", 49),
        ("owner=me", 50),
        ("lessee=me", 65),
        ("shard=s,t", 82),
        ("sharded=false", 82),
        ("include_children=true", 83),
        (f"parent_node={first}", 83),
        ("parent_node=b", 83),
        ("instance_name=i", 104),
        ("sort_key=name", 5),
        ("sort_key=name&sort_dir=desc&limit=2", 8),
        ("sort_key=power_interface", 31),
        ("sort_key=console_enabled", 1),
        ("sort_key=extra", 1),
        ("sort_key=nope", 1),
        ("sort_dir=up", 1),
        (f"marker={first}&limit=2&detail=false", 43),
        (f"marker={ABSENT}", 1),
        ("marker=b", 1),
        ("limit=0", 1),
        ("limit=x", 1),
        ("limit=99999999999999999999", 1),
        ("limit=1&limit=2", 1),
        ("maintenance=true&limit=1", 8),
    ):
        # Before 1.8, Ironic's link to the next page is one that it refuses.
        older = [since - 1] if since > 1 and not (since == 8 and "limit" in query) else []
        c.get(f"/v1/nodes?{query}", since, *older)
        c.get(f"/v1/nodes/detail?{query}")


def ports(c: Comparison) -> None:
    node, second = c.enrol(name="holder", shard="s"), c.enrol()
    port = c.add_port(node, address="52:54:00:AA:00:01")
    path = f"/v1/ports/{port}"
    c.get(path, *edges(18, 19, 24, 34, 53, 88, 97, 100, 101, 111))
    for field, (value, since) in PORT_FIELDS.items():
        for version in {max(since - 1, 1), since}:
            c.add_port(second, version, **{field: value})
            c.get(f"{path}?fields={field}", version)
        if field != "name":
            c.assign(path, field, value, at=max(since - 1, 1))
        for tried in ODD_VALUES:
            c.assign(path, field, tried)
    for link in (
        {"port_id": "1"},
        {"port_id": "1", "hostname": "h"},
        {"port_id": "1", "switch_id": "0000AABBCCDDEEFF"},
        {"port_id": "1", "switch_id": "x"},
        {"port_id": "1", "switch_id": "0a:1b:2c:3d:4e:5f", "nope": "x"},
        {"network_type": "unmanaged"},
        {"network_type": "managed"},
        {"port_id": "1", "vtep-logical-switch": "l", "vtep-physical-switch": "p"},
        {"port_id": "1", "hostname": "h", "vtep-logical-switch": "l"},
    ):
        for version in (63, 90, 105):
            c.add_port(second, version, local_link_connection=link)
        c.add_port(second, is_smartnic=True, local_link_connection=link)
        c.assign(path, "local_link_connection", link)
    for address in ("52:54:00:aa:00:01", "52-54-00-aa-00-02", "", None, "52:54:00:AA:00:03"):
        c.add_port(second, address=address)
        c.assign(path, "address", address)
    for field, most in (("vendor", 32), ("category", 80), ("physical_network", 64)):
        c.add_port(second, **{field: "x" * (most + 1)})
    c.add_port(second, is_smartnic=None, extra=None, local_link_connection=None)
    c.add_port(second, uuid=port)
    c.add_port(ABSENT)
    c.add_port("holder")
    c.add_port(node, node_ident="holder")
    for version in (93, 94):
        body = {"uuid": str(uuid.uuid4()), "node_ident": "holder", "address": "52:54:00:aa:00:09"}
        c.check("POST", "/v1/ports", body | {"name": "named"}, at=version)
    for field, value in (("node_uuid", ABSENT), ("node_ident", node), ("uuid", ABSENT)):
        c.assign(path, field, value)
    for holder in (second, "holder"):
        c.assign(path, "node_uuid", holder)
    for field in ("address", "extra", "node_uuid", "physical_network", "portgroup_uuid"):
        c.check("PATCH", path, [{"op": "remove", "path": f"/{field}"}])

    for query in (
        "address=52:54:00:AA:00:09",
        "address=x",
        "node=holder",
        "node=nobody",
        f"node_uuid={node}&detail=true",
        "portgroup=x",
        "node=holder&portgroup=x",
        "shard=s",
        "shard=s&node=holder",
        "conductor_groups=x",
        "conductor_groups=x&node=holder",
        "description_contains=uplink",
        "fields=uuid,created_at",
        "fields=nope",
        "sort_key=address&limit=3",
        "sort_key=extra",
        "sort_key=pxe_enabled&sort_dir=desc",
        f"marker={port}&limit=2",
        f"marker={ABSENT}",
    ):
        c.get(f"/v1/ports?{query}", 8, NEWEST)
        c.get(f"/v1/ports/detail?{query}")
    c.get("/v1/ports?node=holder", 4, 5)
    for rest in (f"{node}/ports", f"{node}/ports/detail", f"{ABSENT}/ports", f"{node}/ports/x"):
        c.get(f"/v1/nodes/{rest}")
    c.check("GET", "/v1/nodes/holder/ports", known=Known.PORTS_BY_NODE_NAME)
    for ident in ("named", "nobody", "52:54:00:aa:00:09", ABSENT, port):
        c.get(f"/v1/ports/{ident}")
        c.check("DELETE", f"/v1/ports/{ident}")


def management(c: Comparison) -> None:
    node, bare = c.enrol(name="managed"), c.enrol(driver="redfish")
    path = f"/v1/nodes/{node}"
    for rest in (f"{node}/validate", f"{bare}/validate", "validate?node=managed"):
        c.get(f"/v1/nodes/{rest}", 4, NEWEST)
    c.get("/v1/nodes/validate")
    for rest in ("management/boot_device", "management/boot_device/supported", "inventory"):
        c.get(f"{path}/{rest}", 80, 81)
        c.get(f"/v1/nodes/{ABSENT}/{rest}")
    c.get(f"/v1/nodes/{bare}/management/boot_device")
    for body in ({"boot_device": "pxe", "persistent": "yes"}, {"boot_device": "disk"}, {}):
        c.check("PUT", f"{path}/management/boot_device", body)
    for reason in ({"reason": "fan é"}, {}, {"reason": 1}, {"why": "x"}, None, {"reason": "x"}):
        c.check("PUT", f"{path}/maintenance", reason)
        c.get(f"{path}?fields=maintenance,maintenance_reason")
    c.check("DELETE", f"{path}/maintenance")
    c.get(f"{path}?fields=maintenance,maintenance_reason")
    c.check("PUT", f"/v1/nodes/{c.enrol()}/maintenance", b"{oops", known=Known.UNREADABLE_BODY)

    for target in ("power on", "rebooting", "power off", "soft power off", "nope", None):
        c.move(node, "power", {"target": target}, at=26)
    for timeout in (5, "5", 5.0, 0, -1, "x"):
        c.move(node, "power", {"target": "power on", "timeout": timeout})
    c.move(node, "power", {"target": "power on", "timeout": 5}, at=26)
    c.move(node, "power", {"target": "soft rebooting"}, at=27)
    c.move(bare, "power", {"target": "power on"})
    c.move(c.enrol(disable_power_off=True), "power", {"target": "power off"})


def provisioning(c: Comparison) -> None:
    node = c.enrol()
    path = f"/v1/nodes/{node}/states/provision"

    def refused(*bodies: dict[str, Any], at: int = NEWEST) -> None:
        for body in bodies:
            c.check("PUT", path, body, at=at)

    verbs = {"manage": 4, "inspect": 6, "abort": 13, "clean": 15, "adopt": 17, "rescue": 38}
    for verb, since in (verbs | {"deploy": 73, "undeploy": 73, "unhold": 85}).items():
        refused({"target": verb}, at=since - 1)
    refused({}, *({"target": verb} for verb in ("provide", "active", "deleted", "done", "x", 1)))
    refused(
        {"target": "manage", "configdrive": "abcd"},
        {"target": "manage", "clean_steps": [{"interface": "deploy", "step": "x"}]},
        {"target": "manage", "rescue_password": "x"},
        {"target": "manage", "disable_ramdisk": False},
        {"target": "manage", "nope": 1},
    )
    c.move(node, "provision", {"target": "manage"}, at=4)
    step = {"interface": "deploy", "step": "erase_devices"}
    for steps in each(None, [], "x", [{}], [step | {"x": 1}], [step | {"interface": "boot"}]):
        refused({"target": "clean", "clean_steps": steps})
    refused({"target": "clean", "clean_steps": [{"interface": "vendor", "step": "send_raw"}]})
    refused({"target": "clean", "clean_steps": [step], "disable_ramdisk": True}, at=69)
    refused({"target": "clean", "runbook": "x"}, at=91)
    c.check("PUT", path, {"target": "clean", "runbook": "x"}, known=Known.RUNBOOK_NOT_SUPPORTED)
    c.move(node, "provision", {"target": "clean", "clean_steps": [step | {"step": "nope"}]})
    c.check("DELETE", f"/v1/nodes/{node}/maintenance")
    for verb in ("manage", "inspect", "provide"):
        c.move(node, "provision", {"target": verb})

    deploy_step = step | {"args": {}, "priority": 1}
    refused(
        {"target": "active", "configdrive": "not base64!"},
        {"target": "active", "configdrive": {"nope": {}}},
        {"target": "active", "configdrive": {"meta_data": "x"}},
        {"target": "active", "configdrive": 1},
        {"target": "deploy", "configdrive": "abcd"},
        {"target": "active", "deploy_steps": [step]},
        {"target": "active", "deploy_steps": [deploy_step | {"priority": -1}]},
    )
    refused({"target": "active", "configdrive": {"user_data": "x"}}, at=55)
    refused({"target": "active", "configdrive": {"vendor_data": {}}}, at=58)
    refused({"target": "active", "deploy_steps": [deploy_step]}, at=68)
    c.check("PUT", f"/v1/nodes/{node}/maintenance", {})
    refused({"target": "active"}, {"target": "deploy"})
    c.check("DELETE", f"/v1/nodes/{node}/maintenance")
    c.move(node, "provision", {"target": "active", "configdrive": {"user_data": "x"}})
    refused({"target": "rebuild", "configdrive": "abcd"}, at=34)
    refused({"target": "service"}, at=86)
    c.check("DELETE", f"/v1/nodes/{node}")
    c.assign(f"/v1/nodes/{node}", "raid_interface", "no-raid")
    c.assign(f"/v1/nodes/{node}", "protected", True)
    refused({"target": "deleted"})
    c.assign(f"/v1/nodes/{node}", "protected", False)
    c.move(node, "provision", {"target": "undeploy"})
    c.move(node, "provision", {"target": "manage"})
    c.check("PUT", path, {"target": "adopt"}, known=Known.VERB_NOT_SUPPORTED)
    c.services[0].settle(node)


def ramdisk(c: Comparison) -> None:
    node, other = c.enrol(instance_info={"configdrive": "abcd"}), c.enrol()
    c.add_port(node, address="52:54:00:bb:00:01")
    c.add_port(other, address="52:54:00:bb:00:02")
    for query in (
        "",
        "addresses=x",
        "addresses=x,52:54:00:BB:00:01",
        "addresses=52:54:00:bb:00:01,52:54:00:bb:00:02",
        "addresses=52:54:00:bb:00:03",
        f"node_uuid={node}&addresses=52:54:00:bb:00:02",
        f"node_uuid={ABSENT}",
        "node_uuid=x",
    ):
        c.get(f"/v1/lookup?{query}", 21, 61)
    beat = {"callback_url": "https://127.0.0.1:1", "agent_token": "x" * 43, "agent_version": "1"}
    for version in (21, 35, 68):
        c.check("POST", f"/v1/heartbeat/{node}", beat, at=version)
        c.check("POST", f"/v1/heartbeat/{ABSENT}", beat, at=version)
    for wrong in ({"callback_url": "ftp://x"}, {"agent_token": None}, {"agent_status": "x"}):
        c.check("POST", f"/v1/heartbeat/{node}", beat | wrong)
    for newer, since in (("agent_verify_ca", 68), ("agent_status", 72)):
        for version in edges(since):
            c.check("POST", f"/v1/heartbeat/{ABSENT}", beat | {newer: "end"}, at=version)
    for inventory in each(
        {},
        {"interfaces": []},
        {"interfaces": [{"name": "lo"}]},
        {"interfaces": [{"mac_address": "x"}]},
        {"interfaces": [{"mac_address": "x"}], "bmc_address": "192.0.2.1"},
        {"interfaces": [{"mac_address": "52:54:00:bb:00:01"}]},
    ):
        for version in (1, 83, 84):
            c.check("POST", "/v1/continue_inspection", {"inventory": inventory}, at=version)


SCENES = (
    discovery,
    drivers_and_conductors,
    node_fields,
    node_patches,
    node_lists,
    ports,
    management,
    provisioning,
    ramdisk,
)


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        return 2
    comparison = Comparison(Service(sys.argv[1]), Service(sys.argv[2]))
    for service in comparison.services:
        if service.nodes():
            print(f"{service.url} has nodes, and this test would delete them.", file=sys.stderr)
            return 2
    for scene in SCENES:
        try:
            scene(comparison)
        finally:
            comparison.clear()
    print(f"{comparison.passed} passed, {comparison.failed} failed")
    return 1 if comparison.failed else 0


if __name__ == "__main__":
    sys.exit(main())
