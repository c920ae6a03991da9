//! `validate-interfaces`: chooses the NICs that deserve a port.

use ferric_mesh::config::{AddPorts, Inspector as Options};
use ferric_model::{Error, Result};
use serde_json::Value;

use crate::{inspection::Inspection, inventory::Nic};

pub fn run(inspection: &mut Inspection, options: &Options) -> Result<()> {
    let nics = inspection.inventory.nics();
    let candidates: Vec<&Nic> = nics.iter().filter(|nic| !nic.is_loopback()).collect();
    if candidates.is_empty() {
        return Err(Error::hardware(
            "The inventory has no network interface with a name and a MAC address, other than \
             loopback. The ramdisk may lack the driver.",
        ));
    }
    let (wanted, lacking): (fn(&Nic) -> bool, _) = match options.add_ports {
        AddPorts::Pxe if inspection.inventory.boot_mac().is_some() => {
            (|nic| nic.booted, "the MAC address that the ramdisk booted from")
        }
        AddPorts::Active => (|nic| nic.address().is_some(), "an IP address"),
        AddPorts::Pxe | AddPorts::All | AddPorts::Disabled => (|_| true, "a MAC address"),
    };
    let selected: Vec<Nic> = candidates.into_iter().filter(|nic| wanted(nic)).cloned().collect();
    if selected.is_empty() {
        return Err(Error::hardware(format!(
            "No network interface has {lacking}, which [inspector] add_ports = {} requires.",
            options.add_ports
        )));
    }
    let macs = selected.iter().filter_map(|nic| nic.record.get("mac_address").cloned()).collect();
    inspection.plugin_data.insert("all_interfaces".into(), by_name(&nics));
    inspection.plugin_data.insert("valid_interfaces".into(), by_name(&selected));
    inspection.plugin_data.insert("macs".into(), macs);
    inspection.nics = nics;
    inspection.selected = selected;
    Ok(())
}

fn by_name(nics: &[Nic]) -> Value {
    nics.iter().map(|nic| (nic.name.clone(), nic.record.clone())).collect()
}
