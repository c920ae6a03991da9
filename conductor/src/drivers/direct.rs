//! The `direct` deploy interface: the agent fetches a whole-disk image and writes it.

use ferric_mesh::config::Config;
use ferric_model::{BootDevice, InterfaceKind, Node, PowerRequest, Result, Step};

use super::{Deploy, Driver, Interface, Properties, capabilities, image, root_device};
use crate::{
    agent,
    plan::{Action, Command, Flow},
};

pub struct Direct;

const ON: Action = Action::Power { request: PowerRequest::On, timeout: None };
const OFF: Action = Action::Power { request: PowerRequest::Off, timeout: None };

/// Name, priority and actions. The `noop` network interface has nothing to switch.
const STEPS: &[(&str, u32, &[Action])] = &[
    ("deploy", 100, &[ON, Action::AwaitAgent, Action::Agent(Command::ListSteps), Action::Schedule]),
    ("write_image", 80, &[Action::Agent(Command::WriteImage)]),
    (
        "prepare_instance_boot",
        60,
        &[
            Action::Agent(Command::GetPartitionUuids),
            Action::Agent(Command::InstallBootloader),
            Action::BootFrom { device: BootDevice::Disk, persistent: true },
        ],
    ),
    ("tear_down_agent", 40, &[Action::StopAgent, Action::DetachRamdisk]),
    ("switch_to_tenant_network", 30, &[]),
    ("boot_instance", 20, &[ON]),
];

impl Interface for Direct {
    fn properties(&self) -> Properties {
        &[
            (
                "agent_verify_ca",
                "Whom to trust when the agent sends no certificate: true, false or a path. Optional.",
            ),
            (
                "deploy_forces_oob_reboot",
                "true to have the BMC, not the agent, power the server off after deployment. Optional.",
            ),
            (
                "image_download_source",
                "http for the agent to fetch the image from its URL, or local to fetch it through Ferric's cache. Optional.",
            ),
            (
                "image_http_proxy",
                "The proxy through which the agent fetches http images. Optional.",
            ),
            (
                "image_https_proxy",
                "The proxy through which the agent fetches https images. Optional.",
            ),
            (
                "image_no_proxy",
                "Hosts that the agent reaches without the proxy, joined by commas. Optional.",
            ),
        ]
    }

    fn validate(&self, config: &Config, driver: &Driver, node: &Node) -> Result<()> {
        driver.boot.validate(config, driver, node)?;
        capabilities::validate(node)?;
        root_device::validate(node)?;
        image::validate(config, node)
    }

    fn steps(&self, flow: Flow) -> Vec<Step> {
        let own = STEPS.iter().filter(|_| flow == Flow::Deploy);
        own.map(|(name, priority, _)| Step {
            abortable: true,
            ..Step::new(InterfaceKind::Deploy, name, *priority)
        })
        .collect()
    }

    fn actions(&self, _: &Config, step: &Step) -> Vec<Action> {
        let found = STEPS.iter().find(|(name, ..)| *name == step.step);
        found.map(|(.., actions)| actions.to_vec()).unwrap_or_default()
    }
}

impl Deploy for Direct {
    fn boots_agent(&self) -> bool {
        true
    }

    fn prepare(&self, _: &Config, flow: Flow) -> Vec<Action> {
        match flow {
            Flow::Clean => agent::reboot(),
            // The image comes first, so that a rebuild with a bad one leaves the old system running.
            Flow::Deploy => {
                vec![Action::PrepareImage, OFF, Action::PrepareRamdisk, Action::AttachRamdisk]
            }
        }
    }

    fn after_cleaning(&self) -> Vec<Action> {
        vec![OFF, Action::DetachRamdisk]
    }

    fn tear_down(&self, _: &Config) -> Vec<Action> {
        vec![OFF, Action::DetachRamdisk]
    }
}
