"""Prints what Ironic's own hooks make of each case, one JSON line per report and option set.

With Ironic 39 installed: python record.py cases.json > ironic-39.jsonl
"""

import copy
import json
import sys
import tempfile
import types
import uuid

import ironic.command  # Chooses the threading backend, and so must come first.
from ironic import objects
from ironic.common import context, exception
from ironic.conf import CONF
from ironic.db.sqlalchemy import models
from ironic.drivers.modules import inspect_utils
from oslo_db.sqlalchemy import enginefacade


def inspect(cases, report):
    admin = context.get_admin_context()
    node = objects.Node(
        admin, uuid=str(uuid.uuid4()), driver="fake-hardware", properties=dict(cases["properties"])
    )
    node.create()
    for port in cases["ports"]:
        objects.Port(admin, node_id=node.id, **copy.deepcopy(port)).create()
    names = [name.strip() for name in CONF.inspector.hooks.split(",")]
    # Ironic caches the hooks under the first argument.
    hooks = inspect_utils.validate_inspection_hooks(CONF.inspector.hooks, names)
    task = types.SimpleNamespace(node=node, context=admin)
    plugin_data = report.get("plugin_data", {})
    try:
        inspect_utils.run_inspection_hooks(task, report["inventory"], plugin_data, hooks, None)
        plugin_data.pop("logs", None)  # Ironic's conductor does this after the hooks.
        ports = [
            {key: port[key] for key in ("address", "pxe_enabled", "extra")}
            for port in objects.Port.list_by_node_id(admin, node.id)
        ]
        return {
            "properties": objects.Node.get(admin, node.uuid).properties,
            "ports": ports,
            "plugin_data": plugin_data,
        }
    except (exception.HardwareInspectionFailure, exception.InvalidNodeInventory):
        return "fails"
    finally:
        node.destroy()


def main(scratch):
    with open(sys.argv[1]) as file:
        cases = json.load(file)
    objects.register_all()
    for options in cases["options"]:
        with open(f"{scratch}/ironic.conf", "w") as file:
            file.write(f"[database]\nconnection = sqlite:///{scratch}/db\n[inspector]\n{options}\n")
        CONF(["--config-file", file.name])
        models.Base.metadata.create_all(enginefacade.writer.get_engine())
        for name, report in cases["reports"].items():
            result = inspect(cases, copy.deepcopy(report))
            print(json.dumps({"report": name, "options": options, "result": result}))


with tempfile.TemporaryDirectory() as directory:
    main(directory)
