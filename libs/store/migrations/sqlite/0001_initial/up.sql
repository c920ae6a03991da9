CREATE TABLE canaries (
    id INTEGER PRIMARY KEY,
    sealed BLOB NOT NULL
) STRICT;

CREATE TABLE conductors (
    hostname TEXT PRIMARY KEY,
    conductor_group TEXT NOT NULL,
    hardware_types TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL
) STRICT;

CREATE TABLE leases (
    id TEXT PRIMARY KEY,
    hostname TEXT NOT NULL,
    beat INTEGER NOT NULL,
    renewed_at TEXT NOT NULL,
    period_ms INTEGER NOT NULL
) STRICT;

CREATE TABLE nodes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT,
    lease TEXT,
    reservation TEXT,
    busy INTEGER NOT NULL,
    plans_sealed BLOB,
    driver_info TEXT NOT NULL,
    driver_info_sealed BLOB,
    instance_info TEXT NOT NULL,
    instance_info_sealed BLOB,
    name TEXT,
    description TEXT,
    driver TEXT NOT NULL,
    interfaces TEXT NOT NULL,
    instance_uuid TEXT,
    instance_name TEXT,
    properties TEXT NOT NULL,
    extra TEXT NOT NULL,
    network_data TEXT NOT NULL,
    resource_class TEXT,
    conductor_group TEXT NOT NULL,
    shard TEXT,
    owner TEXT,
    lessee TEXT,
    parent_node TEXT,
    maintenance INTEGER NOT NULL,
    maintenance_reason TEXT,
    protected INTEGER NOT NULL,
    protected_reason TEXT,
    retired INTEGER NOT NULL,
    retired_reason TEXT,
    automated_clean INTEGER,
    disable_power_off INTEGER NOT NULL,
    provision_state TEXT NOT NULL,
    target_provision_state TEXT,
    provision_updated_at TEXT,
    power_state TEXT,
    target_power_state TEXT,
    last_error TEXT,
    fault TEXT,
    boot_mode TEXT,
    secure_boot INTEGER,
    inspection_started_at TEXT,
    inspection_finished_at TEXT,
    driver_internal_info TEXT NOT NULL,
    clean_step TEXT NOT NULL,
    deploy_step TEXT NOT NULL,
    UNIQUE (uuid),
    UNIQUE (name),
    UNIQUE (instance_uuid)
) STRICT;
CREATE INDEX nodes_busy ON nodes (busy);
CREATE INDEX nodes_provision_state ON nodes (provision_state);

CREATE TABLE ports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT,
    internal_info TEXT NOT NULL,
    node_uuid TEXT NOT NULL,
    address TEXT NOT NULL,
    name TEXT,
    description TEXT,
    extra TEXT NOT NULL,
    local_link_connection TEXT NOT NULL,
    pxe_enabled INTEGER NOT NULL,
    physical_network TEXT,
    is_smartnic INTEGER NOT NULL,
    vendor TEXT,
    category TEXT,
    available_for_dynamic_portgroup INTEGER NOT NULL,
    UNIQUE (uuid),
    UNIQUE (address),
    UNIQUE (name),
    FOREIGN KEY (node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE
) STRICT;
CREATE INDEX ports_node_uuid ON ports (node_uuid);

CREATE TABLE boot_sessions (
    node_id INTEGER PRIMARY KEY,
    generation TEXT NOT NULL,
    token_sealed BLOB,
    token_issued_at TEXT,
    callback_url TEXT,
    certificate TEXT,
    agent_version TEXT,
    heartbeat_at TEXT,
    report_sealed BLOB,
    FOREIGN KEY (node_id) REFERENCES nodes (id) ON DELETE CASCADE
) STRICT;

CREATE TABLE artefacts (
    key_digest TEXT PRIMARY KEY,
    node_id INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    manifest_sealed BLOB NOT NULL,
    digests TEXT NOT NULL,
    FOREIGN KEY (node_id) REFERENCES nodes (id) ON DELETE CASCADE
) STRICT;
CREATE INDEX artefacts_node_id ON artefacts (node_id);

CREATE TABLE inventories (
    node_id INTEGER PRIMARY KEY,
    inventory TEXT NOT NULL,
    plugin_data TEXT NOT NULL,
    FOREIGN KEY (node_id) REFERENCES nodes (id) ON DELETE CASCADE
) STRICT;

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    node_uuid TEXT NOT NULL,
    created_at TEXT NOT NULL,
    request_id TEXT NOT NULL,
    happening TEXT NOT NULL
) STRICT;
CREATE INDEX events_node_uuid ON events (node_uuid);
CREATE INDEX events_created_at ON events (created_at);
CREATE INDEX events_request_id ON events (request_id);

CREATE TABLE key_holders (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    newest_key TEXT NOT NULL,
    active_key INTEGER NOT NULL,
    seen_at TEXT NOT NULL
) STRICT;
