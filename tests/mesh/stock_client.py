"""Works the API at argv[1] with python-ironicclient, without retries, until SIGTERM.

Prints a line for each round. The first request that fails ends the program with its error.
"""

import itertools
import signal
import sys
import threading
import time

from ironicclient import client
from keystoneauth1 import noauth, session

stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())

login = session.Session(auth=noauth.NoAuth(sys.argv[1]), timeout=60)
api = client.get_client(1, session=login, os_ironic_api_version="latest", max_retries=0)


def wait_for(name, field, value):
    deadline = time.monotonic() + 60
    while getattr(node := api.node.get(name), field) != value or node.reservation:
        assert not node.last_error and time.monotonic() < deadline, node
        time.sleep(0.05)


for number in itertools.count():
    name = f"client-{number}"
    node = api.node.create(name=name, driver="fake-hardware")
    port = api.port.create(node_uuid=node.uuid, address="02:00:00:00:00:01")
    api.node.update(name, [{"op": "add", "path": "/extra/round", "value": number}])
    assert api.node.get(name).extra == {"round": number}
    assert name in [listed.name for listed in api.node.list()]
    api.node.validate(name)
    api.node.set_provision_state(name, "manage")
    wait_for(name, "provision_state", "manageable")
    api.node.set_power_state(name, "on")
    wait_for(name, "power_state", "power on")
    api.port.delete(port.uuid)
    api.node.delete(name)
    print("round", number, flush=True)
    if stopping.is_set():
        break
