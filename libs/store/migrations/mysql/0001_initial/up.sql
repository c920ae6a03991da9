-- MySQL commits each statement, so each must be safe to repeat after an interrupted run.

CREATE TABLE IF NOT EXISTS canaries (
    id BIGINT PRIMARY KEY,
    sealed BLOB NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS conductors (
    hostname VARCHAR(255) PRIMARY KEY,
    conductor_group VARCHAR(255) NOT NULL,
    hardware_types LONGTEXT NOT NULL,
    created_at DATETIME(6) NOT NULL,
    updated_at DATETIME(6) NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS leases (
    id CHAR(36) PRIMARY KEY,
    hostname VARCHAR(255) NOT NULL,
    beat BIGINT NOT NULL,
    renewed_at DATETIME(6) NOT NULL,
    period_ms BIGINT NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS nodes (
    id BIGINT PRIMARY KEY AUTO_INCREMENT,
    uuid CHAR(36) NOT NULL,
    version BIGINT NOT NULL,
    created_at DATETIME(6) NOT NULL,
    updated_at DATETIME(6),
    lease CHAR(36),
    reservation VARCHAR(255),
    busy BOOLEAN NOT NULL,
    plans_sealed LONGBLOB,
    driver_info LONGTEXT NOT NULL,
    driver_info_sealed LONGBLOB,
    instance_info LONGTEXT NOT NULL,
    instance_info_sealed LONGBLOB,
    name VARCHAR(255),
    description LONGTEXT,
    driver VARCHAR(255) NOT NULL,
    interfaces LONGTEXT NOT NULL,
    instance_uuid CHAR(36),
    instance_name VARCHAR(255),
    properties LONGTEXT NOT NULL,
    extra LONGTEXT NOT NULL,
    network_data LONGTEXT NOT NULL,
    resource_class VARCHAR(80),
    conductor_group VARCHAR(255) NOT NULL,
    shard VARCHAR(255),
    owner VARCHAR(255),
    lessee VARCHAR(255),
    parent_node CHAR(36),
    maintenance BOOLEAN NOT NULL,
    maintenance_reason LONGTEXT,
    protected BOOLEAN NOT NULL,
    protected_reason LONGTEXT,
    retired BOOLEAN NOT NULL,
    retired_reason LONGTEXT,
    automated_clean BOOLEAN,
    disable_power_off BOOLEAN NOT NULL,
    provision_state VARCHAR(32) NOT NULL,
    target_provision_state VARCHAR(32),
    provision_updated_at DATETIME(6),
    power_state VARCHAR(32),
    target_power_state VARCHAR(32),
    last_error LONGTEXT,
    fault VARCHAR(32),
    boot_mode VARCHAR(32),
    secure_boot BOOLEAN,
    inspection_started_at DATETIME(6),
    inspection_finished_at DATETIME(6),
    driver_internal_info LONGTEXT NOT NULL,
    clean_step LONGTEXT NOT NULL,
    deploy_step LONGTEXT NOT NULL,
    UNIQUE KEY uuid (uuid),
    UNIQUE KEY name (name),
    UNIQUE KEY instance_uuid (instance_uuid),
    KEY busy (busy),
    KEY provision_state (provision_state)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS ports (
    id BIGINT PRIMARY KEY AUTO_INCREMENT,
    uuid CHAR(36) NOT NULL,
    created_at DATETIME(6) NOT NULL,
    updated_at DATETIME(6),
    internal_info LONGTEXT NOT NULL,
    node_uuid CHAR(36) NOT NULL,
    address CHAR(17) NOT NULL,
    name VARCHAR(255),
    description VARCHAR(255),
    extra LONGTEXT NOT NULL,
    local_link_connection LONGTEXT NOT NULL,
    pxe_enabled BOOLEAN NOT NULL,
    physical_network VARCHAR(64),
    is_smartnic BOOLEAN NOT NULL,
    vendor VARCHAR(32),
    category VARCHAR(80),
    available_for_dynamic_portgroup BOOLEAN NOT NULL,
    UNIQUE KEY uuid (uuid),
    UNIQUE KEY address (address),
    UNIQUE KEY name (name),
    KEY node_uuid (node_uuid),
    FOREIGN KEY (node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS boot_sessions (
    node_id BIGINT PRIMARY KEY,
    generation CHAR(36) NOT NULL,
    token_sealed BLOB,
    token_issued_at DATETIME(6),
    callback_url LONGTEXT,
    certificate LONGTEXT,
    agent_version LONGTEXT,
    heartbeat_at DATETIME(6),
    report_sealed LONGBLOB,
    FOREIGN KEY (node_id) REFERENCES nodes (id) ON DELETE CASCADE
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS artefacts (
    key_digest CHAR(64) PRIMARY KEY,
    node_id BIGINT NOT NULL,
    purpose VARCHAR(32) NOT NULL,
    manifest_sealed LONGBLOB NOT NULL,
    digests LONGTEXT NOT NULL,
    KEY node_id (node_id),
    FOREIGN KEY (node_id) REFERENCES nodes (id) ON DELETE CASCADE
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS inventories (
    node_id BIGINT PRIMARY KEY,
    inventory LONGTEXT NOT NULL,
    plugin_data LONGTEXT NOT NULL,
    FOREIGN KEY (node_id) REFERENCES nodes (id) ON DELETE CASCADE
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS events (
    id BIGINT PRIMARY KEY AUTO_INCREMENT,
    node_uuid CHAR(36) NOT NULL,
    created_at DATETIME(6) NOT NULL,
    request_id VARCHAR(255) NOT NULL,
    happening LONGTEXT NOT NULL,
    KEY node_uuid (node_uuid),
    KEY created_at (created_at),
    KEY request_id (request_id)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS key_holders (
    id CHAR(36) PRIMARY KEY,
    name LONGTEXT NOT NULL,
    newest_key CHAR(64) NOT NULL,
    active_key BIGINT NOT NULL,
    seen_at DATETIME(6) NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
