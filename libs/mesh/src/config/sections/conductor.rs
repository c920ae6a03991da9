//! `[conductor]`.

use std::{
    collections::BTreeMap,
    path::{Component, PathBuf},
    time::Duration,
};

use crate::config::{
    Name, Place, Reader,
    value::{positive, require},
};

/// A lease must outlast two failed renewals.
const RENEWALS_PER_LEASE: u32 = 3;

section! {
    Conductor = "conductor" {
        /// This conductor manages the nodes of this group.
        conductor_group: String, check |name: &String| group_name(name);
        /// Clean a node before it becomes available, unless the node says otherwise.
        automated_clean: bool = "true";
        /// Let a node in maintenance change its provision state.
        allow_provisioning_in_maintenance: bool = "true";
        /// Let an available node be deleted.
        allow_deleting_available_nodes: bool = "true";
        /// How long a deployment waits for a silent agent. 0: for ever.
        deploy_callback_timeout: Option<Duration> = "1800";
        /// How long cleaning waits for a silent agent. 0: for ever.
        clean_callback_timeout: Option<Duration> = "1800";
        /// How long inspection waits for the inventory. 0: for ever.
        inspect_wait_timeout: Option<Duration> = "1800";
        /// How long a server may take to reach a power state.
        power_state_change_timeout: Duration = "60", check positive;
        /// How long a server may take to shut itself down.
        soft_power_off_timeout: Duration = "600", check positive;
        /// How many times a request tries to lock a node.
        node_locked_retry_attempts: u32 = "3";
        /// The pause between those tries.
        node_locked_retry_interval: Duration = "1";
        /// How often a conductor renews its lease.
        heartbeat_interval: Duration = "2", ironic "10", check positive;
        /// How long a lease lasts; then another conductor may take over. At least three times
        /// `heartbeat_interval`.
        heartbeat_timeout: Duration = "10", ironic "60";
        /// The URL of the agent's kernel, for a node that names none.
        deploy_kernel: Option<String>;
        /// The URL of the agent's ramdisk, for a node that names none.
        deploy_ramdisk: Option<String>;
        /// The URL of the EFI system partition image that boots an ISO, for a node that names none.
        bootloader: Option<String>;
        /// Replaces `deploy_kernel` by the node's `cpu_arch`, as in `aarch64:URL,x86_64:URL`.
        deploy_kernel_by_arch: BTreeMap<String, String>;
        /// Replaces `deploy_ramdisk` by the node's `cpu_arch`.
        deploy_ramdisk_by_arch: BTreeMap<String, String>;
        /// Replaces `bootloader` by the node's `cpu_arch`.
        bootloader_by_arch: BTreeMap<String, String>;
        /// Priorities of automated clean steps, as in `deploy.erase_devices:0`. The highest runs
        /// first, and 0 turns a step off.
        clean_step_priority_override: Vec<(String, u32)>, check |steps: &Vec<_>| step_names(steps);
        /// Power a node off when its cleaning fails. That can ruin a firmware update.
        poweroff_in_cleanfail: bool = "false";
        /// While this many nodes are being cleaned or torn down, requests to undeploy or clean get 503. It limits what a runaway script can wipe.
        max_concurrent_clean: u32 = "50", check positive;
        /// While this many nodes are being deployed, requests to deploy get 503.
        max_concurrent_deploy: u32 = "250", check positive;
        /// The directories that `file://` images may come from. Empty: none.
        file_url_allowed_paths: Vec<PathBuf> = "/var/lib/ironic",
            check |paths: &Vec<_>| plain_absolute(paths);
        /// The formats that a disk image may have.
        permitted_image_formats: Vec<String> = "raw,gpt,qcow2,iso";
        /// Skip the safety checks on an image's content. An image can then read the files of the
        /// machine that converts it.
        disable_deep_image_inspection: bool = "false";
    }
}

impl Conductor {
    pub(in crate::config) fn check_lease(reader: &mut Reader<'_>) {
        let interval = reader.get::<Duration>("conductor", "heartbeat_interval", &[]);
        let timeout = reader.get::<Duration>("conductor", "heartbeat_timeout", &[]);
        let Some((interval, timeout)) = interval.zip(timeout) else { return };
        if timeout < interval * RENEWALS_PER_LEASE {
            let mut name = Name::new("conductor", "heartbeat_timeout");
            if reader.settings.of(&name).iter().all(|setting| setting.place == Place::Default) {
                name = Name::new("conductor", "heartbeat_interval");
            }
            let problem = format!(
                "leaves too short a lease: heartbeat_timeout ({timeout:?}) must be at least \
                 {RENEWALS_PER_LEASE} times heartbeat_interval ({interval:?})"
            );
            reader.refuse(&name, problem);
        }
    }
}

fn group_name(name: &str) -> Result<(), String> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    require(plain && name.len() <= 255, "must be at most 255 letters, digits, '-', '_' and '.'")
}

fn step_names(steps: &[(String, u32)]) -> Result<(), String> {
    let named = steps.iter().all(|(step, _)| step.contains('.'));
    require(named, "must name each step as interface.step")
}

fn plain_absolute(paths: &[PathBuf]) -> Result<(), String> {
    let plain = |path: &PathBuf| {
        path.is_absolute() && path.components().all(|part| part != Component::ParentDir)
    };
    require(paths.iter().all(plain), "must be absolute paths without '..'")
}
