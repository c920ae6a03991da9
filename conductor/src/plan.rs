//! An operation as it is stored with its node.
//!
//! Plans outlive releases. Add variants, and fields that have a default; never rename or remove one.

use std::{collections::VecDeque, time::Duration};

use ferric_mesh::telemetry;
use ferric_model::{
    BootDevice, Error, PowerRequest, Result, Secret, Step, StepRequest, Timestamp, now,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Power(PowerRequest),
    Verify,
    Inspect,
    AutomatedClean,
    ManualClean,
    Deploy,
    TearDown,
}

/// The two kinds of operation that are made of named steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Flow {
    Clean,
    Deploy,
}

/// The unit of progress. After a crash the first action of a plan is performed again, so each one
/// either is harmless to repeat or finds out whether it has been done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    /// Lists the steps that are still to run, from what is offered and what was asked for.
    Schedule,
    /// Puts the next step's actions before itself, until there is none.
    NextStep,
    /// How `fake` interfaces spend their time.
    Pause(Duration),
    /// Reads the BMC, which proves its address and credentials.
    Verify,
    Power {
        request: PowerRequest,
        timeout: Option<Duration>,
    },
    BootFrom {
        device: BootDevice,
        persistent: bool,
    },
    /// Begins a boot session and freezes its artefacts.
    PrepareRamdisk,
    /// Makes the server boot those artefacts when it is next powered on.
    AttachRamdisk,
    /// Ends the boot session.
    DetachRamdisk,
    /// Settles where the agent gets the image, and its checksum.
    PrepareImage,
    AwaitAgent,
    Agent(Command),
    /// Has the ramdisk flush its writes and power the server off.
    StopAgent,
    /// Records the addresses by which an inventory can be matched to the node.
    NoteBmcAddresses,
    AwaitInventory,
    ApplyInventory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    ListSteps,
    /// The plan's current step.
    RunStep,
    WriteImage,
    GetPartitionUuids,
    InstallBootloader,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub operation: Operation,
    pub request_id: String,
    /// The request's W3C `traceparent`, which all of the operation's spans continue.
    pub trace: Option<String>,
    pub began: Timestamp,
    /// The lease that last worked on the plan.
    pub lease: Uuid,
    pub actions: VecDeque<Action>,
    /// When the first action began to wait.
    pub waiting_since: Option<Timestamp>,
    /// Since when another service, or the database, has kept the first action from running.
    pub blocked_since: Option<Timestamp>,
    pub requested: Vec<StepRequest>,
    pub steps: Vec<Scheduled>,
    /// How many of `steps` have been started.
    pub started: usize,
    /// Whether the last started step is still running.
    pub in_step: bool,
    /// The user asked to abort during a step that cannot be interrupted.
    pub abort_after_step: bool,
    /// Why the operation failed. What is left in `actions` then only tidies up.
    pub failure: Option<String>,
    /// Whether there is a boot session to end, and perhaps media to eject.
    pub booted_ramdisk: bool,
    /// Where the BMC fetches the boot ISO.
    pub boot_media: Option<Secret>,
    pub image: Option<Image>,
    pub ramdisk: Option<Ramdisk>,
    /// How often the ramdisk has been started over.
    pub fresh_boots: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scheduled {
    pub step: Step,
    /// Whether the agent offered it.
    pub in_band: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub id: String,
    pub url: Secret,
    pub hash_algorithm: String,
    pub hash: String,
    /// How many more times a failed download is tried. Ferric answers for the images that it serves.
    pub retries: u8,
}

/// What the plan knows of the agent's present boot. It is committed before each command is sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ramdisk {
    /// Tells one boot from the next.
    pub boot: String,
    /// The first step that this boot may have had a part in.
    pub first_step: usize,
    /// The last command that was seen to succeed. Any newer one is ours.
    pub last_command: Option<String>,
    pub running_command: Option<String>,
    pub unreachable_since: Option<Timestamp>,
    pub offered: Vec<Step>,
    /// The agent refuses a step if its hardware managers are no longer these.
    pub versions: Value,
    pub root_uuid: Option<String>,
}

impl Operation {
    /// As Ironic's history names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Power(_) => "power",
            Self::Verify => "verify",
            Self::Inspect => "introspection",
            Self::AutomatedClean | Self::ManualClean => "cleaning",
            Self::Deploy => "deploying",
            Self::TearDown => "unprovision",
        }
    }
}

impl Action {
    pub fn power(request: PowerRequest) -> Self {
        Self::Power { request, timeout: None }
    }

    /// Whether it only rearranges the plan, so that nothing need be committed first.
    pub fn is_pure(&self) -> bool {
        matches!(self, Self::Schedule | Self::NextStep)
    }
}

impl Plan {
    pub fn new(
        operation: Operation,
        request_id: String,
        lease: Uuid,
        actions: Vec<Action>,
    ) -> Self {
        Self {
            operation,
            request_id,
            trace: telemetry::current(),
            began: now(),
            lease,
            actions: actions.into(),
            waiting_since: None,
            blocked_since: None,
            requested: Vec::new(),
            steps: Vec::new(),
            started: 0,
            in_step: false,
            abort_after_step: false,
            failure: None,
            booted_ramdisk: false,
            boot_media: None,
            image: None,
            ramdisk: None,
            fresh_boots: 0,
        }
    }

    /// A span in the operation's trace, whichever request or process has caused the work.
    pub fn span(&self, node: Uuid, name: &str) -> tracing::Span {
        let span = tracing::info_span!(parent: None, "operation", otel.name = name, %node, request_id = self.request_id);
        telemetry::resume(&span, self.trace.as_deref().unwrap_or_default());
        span
    }

    pub fn is_power(&self) -> bool {
        matches!(self.operation, Operation::Power(_))
    }

    pub fn flow(&self) -> Flow {
        if self.operation == Operation::Deploy { Flow::Deploy } else { Flow::Clean }
    }

    pub fn current_step(&self) -> Option<&Scheduled> {
        self.steps.get(self.started.checked_sub(1)?).filter(|_| self.in_step)
    }
}

/// The agent's steps that do no harm when they are cut off and run again.
const REPEATABLE: &[&str] = &[
    "burnin_cpu",
    "burnin_disk",
    "burnin_gpu",
    "burnin_memory",
    "burnin_network",
    "erase_devices",
    "erase_devices_express",
    "erase_devices_metadata",
    "erase_pstore",
    "inject_files",
];

impl Scheduled {
    /// Firmware, RAID and unknown steps of the agent are not.
    pub fn is_repeatable(&self) -> bool {
        !self.in_band
            || REPEATABLE.iter().any(|name| self.step.is(ferric_model::InterfaceKind::Deploy, name))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "format")]
enum Stored<P> {
    #[serde(rename = "1")]
    V1 { plans: P },
}

pub fn encode(plans: &[Plan]) -> Result<Option<Secret<Vec<u8>>>> {
    if plans.is_empty() {
        return Ok(None);
    }
    let bytes = serde_json::to_vec(&Stored::V1 { plans }).map_err(Error::internal)?;
    Ok(Some(Secret::new(bytes)))
}

pub fn decode(stored: Option<&Secret<Vec<u8>>>) -> Result<Vec<Plan>> {
    let Some(bytes) = stored else { return Ok(Vec::new()) };
    // The parser's own message may quote a secret.
    let unreadable =
        |_| Error::internal("The node's plan was stored by a newer release of Ferric.");
    let Stored::V1 { plans } = serde_json::from_slice(bytes.expose()).map_err(unreadable)?;
    Ok(plans)
}
