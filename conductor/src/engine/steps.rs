//! Which named steps run, in what order, and how the node shows the one that is running.

use std::cmp::Reverse;

use ferric_mesh::config::Config;
use ferric_model::{Error, InterfaceKind as Kind, Node, Object, Result, Step, StepRequest};
use ferric_store::Happening;
use serde_json::json;

use super::{Outcome, operations};
use crate::{
    Conductor,
    drivers::Driver,
    held::Held,
    plan::{Action, Command, Flow, Operation, Plan, Scheduled},
};

/// Of steps with one priority, those of an earlier interface run first. No other interface has steps.
const INTERFACE_ORDER: [Kind; 7] = [
    Kind::Vendor,
    Kind::Power,
    Kind::Management,
    Kind::Firmware,
    Kind::Deploy,
    Kind::Bios,
    Kind::Raid,
];

/// In a deployment the agent runs after the step `deploy` and until the step `tear_down_agent`.
const AGENT_PRIORITIES: std::ops::RangeInclusive<u32> = 41..=99;

/// The driver's steps, then those of the agent's that the driver does not have itself.
fn offered(config: &Config, driver: &Driver, flow: Flow, agents: &[Step]) -> Vec<Scheduled> {
    let own = INTERFACE_ORDER.into_iter().flat_map(|kind| driver.interface(kind).steps(flow));
    let mut all: Vec<_> = own.map(|step| Scheduled { step, in_band: false }).collect();
    // The agent's RAID steps belong to the `agent` RAID interface, which Ferric does not have.
    for step in agents.iter().filter(|step| step.interface == Kind::Deploy) {
        if !all.iter().any(|known| known.step.is(step.interface, &step.step)) {
            all.push(Scheduled { step: step.clone(), in_band: true });
        }
    }
    if flow == Flow::Clean {
        for Scheduled { step, .. } in &mut all {
            step.priority = clean_priority(config, step).unwrap_or(step.priority);
        }
    }
    all
}

fn clean_priority(config: &Config, step: &Step) -> Option<u32> {
    let name = step.to_string();
    let mut overrides = config.conductor.clean_step_priority_override.iter();
    overrides.rfind(|(step, _)| *step == name).map(|(_, priority)| *priority).or(match &*name {
        "deploy.erase_devices" => config.deploy.erase_devices_priority,
        "deploy.erase_devices_metadata" => config.deploy.erase_devices_metadata_priority,
        _ => None,
    })
}

/// The offered step with the user's arguments and priority, if they fit it.
fn fit(request: &StepRequest, offer: &Scheduled, flow: Flow) -> Result<Scheduled> {
    let mut fitted = offer.clone();
    fitted.step.args = request.args.clone();
    if flow == Flow::Deploy {
        fitted.step.priority = request.priority.unwrap_or(offer.step.priority);
    }
    let (step, none) = (&fitted.step, Object::new());
    let (known, given) = (step.argsinfo.as_ref().unwrap_or(&none), &request.args.0);
    let disabled = flow == Flow::Deploy && step.priority == 0;
    let missing =
        known.iter().find(|(name, about)| about["required"] == true && !given.contains_key(*name));
    let mistake = if let Some(name) = given.keys().find(|name| !known.contains_key(*name)) {
        format!("takes no argument {name}")
    } else if disabled {
        return Ok(fitted);
    } else if let Some((name, _)) = missing {
        format!("needs the argument {name}")
    } else if flow == Flow::Deploy && step.is(Kind::Deploy, "deploy") {
        "can be turned off with priority 0, but not moved".to_owned()
    } else {
        return Ok(fitted);
    };
    Err(Error::invalid(format!("The {flow} step {step} {mistake}.")))
}

/// With `complete` unset, a step that nobody offers is passed over: the agent may yet offer it.
fn fit_all(
    requested: &[StepRequest],
    offered: &[Scheduled],
    flow: Flow,
    complete: bool,
) -> Result<Vec<Scheduled>> {
    let mut fitted: Vec<Scheduled> = Vec::new();
    for request @ StepRequest { interface, step, .. } in requested {
        let same = |other: &&Scheduled| other.step.is(*interface, step);
        if flow == Flow::Deploy && fitted.iter().any(|other| same(&other)) {
            return Err(Error::invalid(format!(
                "The deploy step {interface}.{step} is given twice."
            )));
        }
        match offered.iter().find(same) {
            Some(offer) => fitted.push(fit(request, offer, flow)?),
            None if complete => {
                let names: Vec<_> = offered.iter().map(|offer| offer.step.to_string()).collect();
                return Err(Error::invalid(format!(
                    "The node does not support the {flow} step {interface}.{step}. It has: {}.",
                    names.join(", ")
                )));
            }
            None => {}
        }
    }
    Ok(fitted)
}

/// Refuses deploy steps that are wrong whatever the agent will offer.
pub fn check_requested(
    conductor: &Conductor,
    node: &Node,
    requested: &[StepRequest],
) -> Result<()> {
    let offered = offered(&conductor.config, &Driver::of(conductor, node)?, Flow::Deploy, &[]);
    fit_all(requested, &offered, Flow::Deploy, false).map(drop)
}

pub fn schedule(conductor: &Conductor, node: &Node, plan: &mut Plan) -> Result<Outcome> {
    let (driver, flow) = (Driver::of(conductor, node)?, plan.flow());
    let agents = plan.ramdisk.as_ref().map(|ramdisk| &*ramdisk.offered);
    let offered = offered(&conductor.config, &driver, flow, agents.unwrap_or_default());
    let complete = agents.is_some() || !driver.deploy.boots_agent();
    let mut steps = fit_all(&plan.requested, &offered, flow, complete)?;
    if plan.operation != Operation::ManualClean {
        let among = |steps: &[Scheduled], step: &Step| {
            steps.iter().any(|other| other.step.is(step.interface, &step.step))
        };
        let unasked: Vec<_> =
            offered.into_iter().filter(|offer| !among(&steps, &offer.step)).collect();
        steps.extend(unasked);
        let done = plan.steps.get(..plan.started).unwrap_or_default();
        steps.retain(|next| next.step.priority > 0 && !among(done, &next.step));
        steps.sort_by_key(|Scheduled { step, .. }| {
            (
                Reverse(step.priority),
                INTERFACE_ORDER.iter().position(|kind| *kind == step.interface),
            )
        });
    }
    let misplaced =
        |next: &&Scheduled| next.in_band && !AGENT_PRIORITIES.contains(&next.step.priority);
    if let Some(Scheduled { step, .. }) =
        steps.iter().find(misplaced).filter(|_| flow == Flow::Deploy)
    {
        return Err(Error::invalid(format!(
            "The deploy step {step} runs in the agent, so its priority must be from 41 to 99."
        )));
    }
    plan.steps.truncate(plan.started);
    plan.steps.extend(steps);
    if flow == Flow::Deploy && plan.steps.is_empty() {
        return Err(Error::invalid("Every deploy step is turned off."));
    }
    Ok(Outcome::DONE)
}

pub fn next(conductor: &Conductor, held: &mut Held, plan: &mut Plan) -> Result<Outcome> {
    if plan.abort_after_step {
        operations::stop_for_abort(plan);
        // The engine takes this action off the plan, so it goes back on.
        plan.actions.push_front(Action::NextStep);
        return Ok(Outcome::DONE);
    }
    plan.in_step = false;
    let mut actions = Vec::new();
    if let Some(Scheduled { step, in_band }) = plan.steps.get(plan.started) {
        if *in_band {
            actions.push(Action::Agent(Command::RunStep));
            actions.extend(step.reboot_requested.then(crate::agent::reboot).into_iter().flatten());
        } else {
            let driver = Driver::of(conductor, held.node())?;
            actions = driver.interface(step.interface).actions(&conductor.config, step);
        }
        actions.push(Action::NextStep);
        held.tell(Happening::StepStarted { step: step.to_string() });
        plan.started += 1;
        plan.in_step = true;
    }
    show(held, plan);
    Ok(Outcome::Done(actions))
}

/// Makes the node's `clean_step` and `deploy_step` agree with the plan.
pub fn show(held: &mut Held, plan: &Plan) {
    let status = &mut held.open.node.status;
    (status.clean_step, status.deploy_step) = Default::default();
    let Some(Scheduled { step, .. }) = plan.current_step() else { return };
    let shown = match plan.flow() {
        Flow::Clean => &mut status.clean_step,
        Flow::Deploy => &mut status.deploy_step,
    };
    let mut put = |key: &str, value| shown.insert(key.to_owned(), value);
    put("interface", json!(step.interface));
    put("step", json!(step.step));
    put("priority", json!(step.priority));
    put("abortable", json!(step.abortable));
    put("argsinfo", json!(step.argsinfo));
    if !step.args.0.is_empty() {
        put("args", step.args.masked().into());
    }
    if plan.abort_after_step {
        put("abort_after", true.into());
    }
}
