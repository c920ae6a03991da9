//! The `agent` inspect interface: the ramdisk reports what the server has.

use ferric_mesh::config::Config;
use ferric_model::{Node, PowerRequest, Result};

use super::{Driver, Inspect, Interface};
use crate::{agent, plan::Action};

pub struct InBandInspection;

impl Interface for InBandInspection {
    fn validate(&self, config: &Config, driver: &Driver, node: &Node) -> Result<()> {
        driver.boot.validate(config, driver, node)
    }
}

impl Inspect for InBandInspection {
    fn inspect(&self, config: &Config) -> Vec<Action> {
        let mut actions = vec![Action::NoteBmcAddresses];
        actions.extend(agent::start());
        actions.extend([Action::AwaitInventory, Action::ApplyInventory]);
        actions.extend(config.inspector.power_off.then(|| Action::power(PowerRequest::Off)));
        actions.push(Action::DetachRamdisk);
        actions
    }
}
