//! `ports`: adds, updates and drops ports to match the NICs.

use std::collections::{HashMap, HashSet};

use ferric_mesh::config::{AddPorts, Inspector as Options, KeepPorts};
use ferric_model::{MacAddress, Object, Result};

use crate::{
    inspection::{Inspection, Port},
    inventory::Nic,
};

pub fn run(inspection: &mut Inspection, options: &Options) -> Result<()> {
    let Inspection { ports, nics, selected, .. } = inspection;
    if options.add_ports != AddPorts::Disabled {
        // The members of a bond, and a VLAN and its parent, share an address.
        let mut taken: HashSet<MacAddress> = ports.iter().map(|port| port.address).collect();
        ports.extend(selected.iter().filter(|nic| taken.insert(nic.mac)).map(new_port));
    }
    let (present, added) = (by_mac(nics), by_mac(selected));
    ports.retain(|port| match options.keep_ports {
        KeepPorts::All => true,
        KeepPorts::Present => present.contains_key(&port.address),
        KeepPorts::Added => added.contains_key(&port.address),
    });
    for port in ports {
        let nic = present.get(&port.address);
        if options.update_pxe_enabled {
            port.pxe_enabled = nic.is_some_and(|nic| nic.booted);
        }
        port.extra.extend(nic.map(|nic| extra(nic)).unwrap_or_default());
    }
    Ok(())
}

fn new_port(nic: &Nic) -> Port {
    Port { address: nic.mac, pxe_enabled: nic.booted, extra: extra(nic) }
}

fn extra(nic: &Nic) -> Object {
    nic.client_id().map(|id| ("client-id".to_owned(), id.into())).into_iter().collect()
}

fn by_mac(nics: &[Nic]) -> HashMap<MacAddress, &Nic> {
    nics.iter().map(|nic| (nic.mac, nic)).collect()
}
