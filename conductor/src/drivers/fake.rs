//! The `fake` interfaces, which touch nothing and take the time that `[fake]` gives them.

use std::time::Duration;

use async_trait::async_trait;
use ferric_mesh::config::Config;
use ferric_model::{
    BootDevice, InterfaceKind as Kind, Node, PowerRequest, PowerState, Result, Secret, Step,
};
use ferric_proto::{conductor::BootSetting, image_server::Artefact};
use serde_json::json;

use super::{Boot, Deploy, Driver, Inspect, Interface, Management, Power, absent::require_listed};
use crate::{
    Conductor,
    plan::{Action, Flow},
};

pub struct Fake(pub Kind);

/// Flow, interface, name, priority, and whether it needs the argument `settings`.
const STEPS: &[(Flow, Kind, &str, u32, bool)] = &[
    (Flow::Deploy, Kind::Deploy, "deploy", 100, false),
    (Flow::Clean, Kind::Bios, "apply_configuration", 0, true),
    (Flow::Clean, Kind::Bios, "cache_bios_settings", 0, false),
    (Flow::Clean, Kind::Bios, "factory_reset", 0, false),
    (Flow::Clean, Kind::Firmware, "update", 0, true),
    (Flow::Clean, Kind::Vendor, "log_passthrough", 1, false),
];

impl Fake {
    /// Drawn from the configured range, with short times the likeliest (a triangular distribution).
    fn delay(&self, config: &Config) -> Duration {
        let (least, most) = config.fake.delay(self.0);
        least + most.saturating_sub(least).mul_f64(1.0 - rand::random::<f64>().sqrt())
    }

    async fn idle(&self, conductor: &Conductor) {
        let delay = self.delay(&conductor.config);
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    }

    fn pause(&self, config: &Config) -> Vec<Action> {
        Some(self.delay(config))
            .filter(|delay| !delay.is_zero())
            .map(Action::Pause)
            .into_iter()
            .collect()
    }
}

impl Interface for Fake {
    fn steps(&self, flow: Flow) -> Vec<Step> {
        let own = STEPS.iter().filter(|(of, kind, ..)| (*of, *kind) == (flow, self.0));
        own.map(|&(_, kind, name, priority, settings)| {
            let about = json!({"description": "A list of names and values.", "required": true});
            Step {
                abortable: flow == Flow::Deploy,
                argsinfo: settings.then(|| [("settings".to_owned(), about)].into_iter().collect()),
                ..Step::new(kind, name, priority)
            }
        })
        .collect()
    }

    fn actions(&self, config: &Config, _: &Step) -> Vec<Action> {
        self.pause(config)
    }
}

#[async_trait]
impl Power for Fake {
    async fn state(&self, conductor: &Conductor, node: &Node) -> Result<Option<PowerState>> {
        self.idle(conductor).await;
        Ok(node.status.power_state)
    }

    async fn set(
        &self,
        conductor: &Conductor,
        _: &Node,
        _: PowerRequest,
        _: Duration,
    ) -> Result<()> {
        self.idle(conductor).await;
        Ok(())
    }
}

#[async_trait]
impl Management for Fake {
    fn boot_devices(&self) -> &'static [BootDevice] {
        &[BootDevice::Pxe]
    }

    async fn boot_device(&self, conductor: &Conductor, _: &Node) -> Result<BootSetting> {
        self.idle(conductor).await;
        Ok(BootSetting { boot_device: Some(BootDevice::Pxe), persistent: Some(false) })
    }

    async fn set_boot_device(
        &self,
        conductor: &Conductor,
        _: &mut Node,
        device: BootDevice,
        _: bool,
    ) -> Result<()> {
        self.idle(conductor).await;
        require_listed(self, device)
    }
}

#[async_trait]
impl Boot for Fake {
    async fn prepare(
        &self,
        conductor: &Conductor,
        _: &Node,
        _: Vec<String>,
        _: &Secret,
    ) -> Result<Option<Artefact>> {
        self.idle(conductor).await;
        Ok(None)
    }

    async fn attach(
        &self,
        _: &Conductor,
        _: &Driver,
        _: &mut Node,
        _: Option<&Secret>,
    ) -> Result<()> {
        Ok(())
    }

    async fn detach(&self, conductor: &Conductor, _: &Node) -> Result<()> {
        self.idle(conductor).await;
        Ok(())
    }
}

impl Deploy for Fake {
    fn boots_agent(&self) -> bool {
        false
    }

    fn prepare(&self, config: &Config, flow: Flow) -> Vec<Action> {
        if flow == Flow::Deploy { self.pause(config) } else { Vec::new() }
    }

    fn after_cleaning(&self) -> Vec<Action> {
        Vec::new()
    }

    fn tear_down(&self, config: &Config) -> Vec<Action> {
        [self.pause(config), self.pause(config)].concat()
    }
}

impl Inspect for Fake {
    fn inspect(&self, config: &Config) -> Vec<Action> {
        self.pause(config)
    }
}
