"""Runs the stock agent and reports its HTTP traffic and its commands to the host.

Recording inside the guest sees through TLS and works whatever service is in charge. The host adds
the time, because the guest's clock may be a second out.

The agent erases every disk it finds. Only ramdisk-init, inside the VM, may run this.
"""

import io
import json
import threading
import time
from pathlib import Path
from typing import Any

if Path("/sys/class/dmi/id/product_name").read_text().strip() != "ferric-metal-vm":
    raise SystemExit("refusing to run outside the rig's VM")

import requests
import werkzeug
from ironic_python_agent.api import app
from ironic_python_agent.cmd import agent
from ironic_python_agent.extensions import base

port = next(Path("/dev").glob("vport*p2")).open("w", buffering=1)
lock = threading.Lock()
real_send = requests.Session.send
real_serve = app.Application.__call__
real_run = base.AsyncCommandResult.run


def record(event: str, **details: object) -> None:
    line = json.dumps({"event": event, **details})
    with lock:
        print(line, file=port)


def decode(body: Any) -> object:
    try:
        return json.loads(body) if body else None
    except ValueError:
        return f"<{len(body)} bytes>"


def send(session: requests.Session, request: requests.PreparedRequest, **options: Any) -> Any:
    # Recorded first, since the service may cut the power as soon as it has the request.
    record("sending", method=request.method, url=request.url, body=decode(request.body))
    response = real_send(session, request, **options)
    reply = None if options.get("stream") else response.content
    record("answered", url=request.url, status=response.status_code, reply=decode(reply))
    return response


def serve(application: object, environ: dict[str, Any], start_response: Any) -> Any:
    started = time.monotonic()
    request = werkzeug.Request(environ)
    body = request.get_data()
    environ["wsgi.input"] = io.BytesIO(body)
    response = werkzeug.Response.from_app(
        lambda *args: real_serve(application, *args), environ, buffered=True
    )
    record(
        "served",
        took=time.monotonic() - started,
        method=request.method,
        url=request.url,
        body=decode(body),
        status=response.status_code,
        reply=decode(response.get_data()),
    )
    return response(environ, start_response)


def run(command: Any) -> None:
    started = time.monotonic()
    name = command.command_params.get("step", {}).get("step", command.command_name)
    record("running", name=name)
    real_run(command)
    record("ran", name=name, took=time.monotonic() - started)


print(file=port)  # Ends any line that the last power cut left unfinished.
record("booted", cmdline=Path("/proc/cmdline").read_text())
requests.Session.send = send  # type: ignore[method-assign, assignment]
app.Application.__call__ = serve
base.AsyncCommandResult.run = run
agent.run()
