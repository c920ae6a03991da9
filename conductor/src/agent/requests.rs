//! What each command sends to the agent, and what is kept of its result.

use std::collections::BTreeMap;

use ferric_image::config_drive;
use ferric_mesh::config::Config;
use ferric_model::{Error, Node, Object, Result, Step};
use ferric_store::{Page, PortFilter};
use serde_json::{Value, json};

use crate::{
    Conductor,
    drivers::{self, image},
    plan::{Command, Flow, Plan, Ramdisk},
};

pub fn name(command: Command, flow: Flow) -> &'static str {
    match (command, flow) {
        (Command::ListSteps, Flow::Clean) => "clean.get_clean_steps",
        (Command::ListSteps, Flow::Deploy) => "deploy.get_deploy_steps",
        (Command::RunStep, Flow::Clean) => "clean.execute_clean_step",
        (Command::RunStep | Command::WriteImage, _) => "deploy.execute_deploy_step",
        (Command::GetPartitionUuids, _) => "standby.get_partition_uuids",
        (Command::InstallBootloader, _) => "image.install_bootloader",
    }
}

pub async fn params(
    conductor: &Conductor,
    node: &Node,
    plan: &Plan,
    command: Command,
) -> Result<Value> {
    let (config, ramdisk) = (&conductor.config, plan.ramdisk.as_ref());
    let step = match command {
        Command::GetPartitionUuids => return Ok(json!({})),
        Command::InstallBootloader => {
            return Ok(json!({
                "root_uuid": ramdisk.map(|ramdisk| &ramdisk.root_uuid),
                "efi_system_part_uuid": null,
                "prep_boot_part_uuid": null,
                "target_boot_mode": drivers::boot_mode(config, node)?,
            }));
        }
        Command::ListSteps => None,
        Command::RunStep => plan.current_step().map(|current| json!(current.step)),
        Command::WriteImage => Some(write_image(config, node, plan).await?),
    };
    let filter = PortFilter { node_uuid: Some(node.uuid), ..PortFilter::default() };
    let ports = conductor.store.ports(&filter, &Page::default()).await?;
    let ports = ports.iter().map(|port| merged(json!(port.settings), json!({"uuid": port.uuid})));
    let mut params = json!({"node": described(config, node), "ports": ports.collect::<Value>()});
    if let Some(step) = step {
        params["step"] = step;
        params[format!("{}_version", plan.flow())] =
            json!(ramdisk.map(|ramdisk| &ramdisk.versions));
    }
    Ok(params)
}

fn merged(mut base: Value, more: Value) -> Value {
    if let (Value::Object(base), Value::Object(more)) = (&mut base, more) {
        base.extend(more);
    }
    base
}

/// The node without its secrets. Hardware managers may read any field.
fn described(config: &Config, node: &Node) -> Value {
    let options = &config.deploy;
    let erasure = json!({
        "agent_erase_devices_iterations": options.shred_random_overwrite_iterations,
        "agent_erase_devices_zeroize": options.shred_final_overwrite_with_zeros,
        "agent_continue_if_secure_erase_failed": options.continue_if_disk_secure_erase_fails,
        "agent_continue_if_ata_erase_failed": options.continue_if_disk_secure_erase_fails,
        "agent_enable_ata_secure_erase": options.enable_ata_secure_erase,
        "agent_enable_nvme_secure_erase": options.enable_nvme_secure_erase,
        "agent_erase_skip_read_only": options.erase_skip_read_only,
        "disk_erasure_concurrency": options.disk_erasure_concurrency,
    });
    let rest = json!({
        "uuid": node.uuid,
        "driver_info": node.driver_info.masked(),
        "instance_info": node.instance_info.masked(),
        "driver_internal_info": merged(json!(node.status.driver_internal_info), erasure),
        "target_raid_config": {},
    });
    merged(merged(json!(node.settings), json!(node.status)), rest)
}

async fn write_image(config: &Config, node: &Node, plan: &Plan) -> Result<Value> {
    let image = plan.image.as_ref().ok_or_else(|| Error::internal("The plan has no image."))?;
    let mut info = json!({
        "id": image.id,
        "urls": [image.url],
        "os_hash_algo": image.hash_algorithm,
        "os_hash_value": image.hash,
        "disk_format": node.instance_info.text("image_disk_format"),
        "container_format": node.instance_info.text("image_container_format"),
        "stream_raw_images": config.agent.stream_raw_images,
        "node_uuid": node.uuid,
    });
    let proxy = |scheme: &str| {
        Some((scheme.to_owned(), node.driver_info.text(&format!("image_{scheme}_proxy"))?.into()))
    };
    let proxies: Object = ["http", "https"].into_iter().filter_map(proxy).collect();
    if !proxies.is_empty() {
        info = merged(
            info,
            json!({"proxies": proxies, "no_proxy": node.driver_info.text("image_no_proxy")}),
        );
    }
    let sent = image::config_drive(node);
    let building = tokio::task::spawn_blocking(|| sent.map(|sent| config_drive::prepare(&sent)));
    let drive = building.await.map_err(Error::internal)?.transpose()?;
    Ok(
        json!({"interface": "deploy", "step": "write_image", "args": {"image_info": info, "configdrive": drive}}),
    )
}

pub fn absorb(
    ramdisk: &mut Ramdisk,
    command: Command,
    flow: Flow,
    mut result: Value,
) -> Result<()> {
    match command {
        Command::ListSteps => {
            // A list that is only partly understood could leave out an erasure.
            let listed =
                result.get_mut(format!("{flow}_steps")).map(Value::take).unwrap_or_default();
            let by_manager: BTreeMap<String, Vec<Step>> =
                serde_json::from_value(listed).map_err(|cause| {
                    Error::hardware(format!(
                        "The agent's list of {flow} steps is malformed: {cause}."
                    ))
                })?;
            ramdisk.offered = by_manager.into_values().flatten().collect();
            ramdisk.versions = result["hardware_manager_version"].clone();
        }
        Command::GetPartitionUuids => {
            ramdisk.root_uuid = result["root uuid"].as_str().map(str::to_owned)
        }
        Command::RunStep | Command::WriteImage | Command::InstallBootloader => {}
    }
    Ok(())
}
