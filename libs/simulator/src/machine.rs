//! The server itself: its power, its choice of boot device, and what is on its disks.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{Disk, Faults, Report, agent, firmware, options::spend, pause::Points, rack::Site};

pub(crate) struct Machine {
    pub site: Arc<Site>,
    pub name: String,
    pub mac: String,
    pub faults: watch::Sender<Faults>,
    pub points: Points,
    pub index: usize,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub report: Report,
    pub boot: BootOverride,
    /// Until then the power is changing.
    settled_at: Instant,
    /// Cancelled to end all that runs on the machine.
    running: Option<CancellationToken>,
}

/// In Redfish's words.
#[derive(Clone, Copy, Hash)]
pub(crate) struct BootOverride {
    pub target: &'static str,
    pub enabled: &'static str,
    pub mode: &'static str,
}

impl BootOverride {
    /// The device for this boot. A one-time override is used up.
    fn take(&mut self) -> &'static str {
        let target = if self.enabled == "Disabled" { "None" } else { self.target };
        if self.enabled == "Once" {
            (self.target, self.enabled) = ("None", "Disabled");
        }
        target
    }
}

impl State {
    pub fn power_state(&self) -> &'static str {
        match (self.report.powered_on, Instant::now() < self.settled_at) {
            (true, false) => "On",
            (true, true) => "PoweringOn",
            (false, false) => "Off",
            (false, true) => "PoweringOff",
        }
    }
}

impl Machine {
    pub fn new(site: Arc<Site>, index: usize) -> Arc<Self> {
        let ([a, b], [.., c, d]) = (site.number.to_be_bytes(), index.to_be_bytes());
        let state = State {
            report: Report::default(),
            boot: BootOverride { target: "None", enabled: "Disabled", mode: "UEFI" },
            settled_at: Instant::now(),
            running: None,
        };
        Arc::new(Self {
            site,
            name: format!("sim-{index}"),
            mac: format!("02:fe:{a:02x}:{b:02x}:{c:02x}:{d:02x}"),
            faults: watch::Sender::default(),
            points: Points::default(),
            index,
            state: Mutex::new(state),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn disks(&self) -> Vec<Disk> {
        Disk::set(self.index)
    }

    pub fn has_fault(&self, fault: impl FnOnce(&Faults) -> bool) -> bool {
        fault(&self.faults.borrow())
    }

    /// Returns once the fault is absent.
    pub async fn outlast(&self, fault: impl Fn(&Faults) -> bool) {
        self.faults.subscribe().wait_for(|faults| !fault(faults)).await.ok();
    }

    pub fn note_problem(&self, problem: String) {
        tracing::debug!(server = self.name, problem);
        self.state().report.problem = Some(problem);
    }

    pub fn power_off(&self) {
        let mut state = self.state();
        if let Some(running) = state.running.take() {
            running.cancel();
            state.report.powered_on = false;
            state.settled_at = Instant::now() + self.site.options.timing.power_change;
        }
    }

    pub fn power_on(self: &Arc<Self>) {
        let mut state = self.state();
        if !state.report.powered_on {
            self.start(&mut state, false);
        }
    }

    pub fn restart(self: &Arc<Self>) {
        self.start(&mut self.state(), false);
    }

    pub fn crash(self: &Arc<Self>) {
        let mut state = self.state();
        if state.report.powered_on {
            self.start(&mut state, true);
        }
    }

    fn start(self: &Arc<Self>, state: &mut State, prefer_cd: bool) {
        let timing = self.site.options.timing;
        let running = self.site.stop.child_token();
        if let Some(previous) = state.running.replace(running.clone()) {
            previous.cancel();
        }
        state.settled_at = Instant::now() + timing.power_change;
        state.report.powered_on = true;
        state.report.boots += 1;
        state.report.problem = None;
        let from_cd = prefer_cd || state.boot.take() == "Cd";
        let delay = timing.power_change + timing.boot;
        let (machine, stop) = (self.clone(), running.clone());
        // With no delay, the boot must show in the report as soon as the power does.
        let at_once = delay.is_zero().then(|| state.select_device(from_cd));
        tokio::spawn(running.run_until_cancelled_owned(async move {
            spend(delay).await;
            let cd = at_once.unwrap_or_else(|| machine.state().select_device(from_cd));
            if let Some(cd) = cd
                && let Err(problem) = machine.boot_cd(&cd, stop).await
            {
                machine.note_problem(problem);
            }
        }));
    }

    async fn boot_cd(self: &Arc<Self>, cd: &str, stop: CancellationToken) -> Result<(), String> {
        let arguments = firmware::kernel_arguments(self, cd).await?;
        agent::run(self.clone(), arguments, stop).await
    }
}

impl State {
    /// The CD to boot. Otherwise the firmware falls back on the disk.
    fn select_device(&mut self, from_cd: bool) -> Option<String> {
        let report = &mut self.report;
        let cd = report.inserted_cd.clone().filter(|_| from_cd);
        match (&cd, &report.written_disk) {
            (Some(_), _) => {}
            (None, Some(_)) => report.tenant_boots += 1,
            (None, None) => report.problem = Some("No bootable device".into()),
        }
        cd
    }
}
