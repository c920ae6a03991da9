//! The `no-*` interfaces, which refuse, and the `noop` ones, which leave the job to the site.

use async_trait::async_trait;
use ferric_mesh::config::Config;
use ferric_model::{BootDevice, Error, ErrorClass, InterfaceKind, Node, Result};
use ferric_proto::conductor::BootSetting;

use super::{Driver, Inspect, Interface, Management};
use crate::{Conductor, plan::Action};

pub struct Absent(pub InterfaceKind);

impl Interface for Absent {
    fn validate(&self, _: &Config, _: &Driver, node: &Node) -> Result<()> {
        Err(ErrorClass::Unsupported.error(format!(
            "Driver {} does not support {} (disabled or not implemented).",
            node.settings.driver, self.0
        )))
    }
}

impl Inspect for Absent {
    fn inspect(&self, _: &Config) -> Vec<Action> {
        Vec::new()
    }
}

pub struct Noop;

impl Interface for Noop {}

/// For servers whose boot order is set by hand: the network first, then the disk.
#[async_trait]
impl Management for Noop {
    fn boot_devices(&self) -> &'static [BootDevice] {
        &[BootDevice::Pxe, BootDevice::Disk]
    }

    async fn boot_device(&self, _: &Conductor, _: &Node) -> Result<BootSetting> {
        Ok(BootSetting { boot_device: Some(BootDevice::Pxe), persistent: Some(true) })
    }

    async fn set_boot_device(
        &self,
        _: &Conductor,
        _: &mut Node,
        device: BootDevice,
        _: bool,
    ) -> Result<()> {
        require_listed(self, device)
    }
}

pub fn require_listed(management: &dyn Management, device: BootDevice) -> Result<()> {
    let refusal =
        || Error::invalid(format!("The node's management interface cannot boot from {device}."));
    management.boot_devices().contains(&device).then_some(()).ok_or_else(refusal)
}
