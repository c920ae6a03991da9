//! How each operation begins, ends and fails.

use std::time::Duration;

use ferric_mesh::config::Config;
use ferric_model::{
    Error, Event, Fault, Object, PowerRequest, ProvisionState, Result, Sensitive, StepRequest,
    Timestamp, now,
};
use ferric_store::{Happening, Purpose, Write};

use super::steps;
use crate::{
    Conductor,
    drivers::Driver,
    held::Held,
    metrics,
    plan::{Action, Flow, Operation, Plan},
};

/// Gives the node a plan for the operation. The caller has made the transition.
pub fn begin(
    conductor: &Conductor,
    held: &mut Held,
    operation: Operation,
    requested: Vec<StepRequest>,
) -> Result<()> {
    let (config, node) = (&*conductor.config, held.node());
    let driver = Driver::of(conductor, node)?;
    let steps = vec![Action::Schedule, Action::NextStep];
    let actions = match operation {
        Operation::Power(request) => vec![Action::power(request)],
        Operation::Verify => vec![Action::Verify],
        Operation::Inspect => driver.inspect.inspect(config),
        Operation::AutomatedClean
            if !node.settings.automated_clean.unwrap_or(config.conductor.automated_clean) =>
        {
            Vec::new()
        }
        Operation::AutomatedClean | Operation::ManualClean => {
            [driver.deploy.prepare(config, Flow::Clean), steps, driver.deploy.after_cleaning()]
                .concat()
        }
        Operation::Deploy => [driver.deploy.prepare(config, Flow::Deploy), steps].concat(),
        Operation::TearDown => driver.deploy.tear_down(config),
    };
    if node.settings.disable_power_off && actions.contains(&Action::power(PowerRequest::Off)) {
        return Err(Error::invalid(format!(
            "{} needs the server powered off, but the node has disable_power_off set.",
            title(operation)
        )));
    }
    let mut plan =
        Plan::new(operation, held.open.request_id.clone(), held.tenure.lease.id.0, actions);
    plan.requested = requested;
    let status = &mut held.open.node.status;
    status.last_error = None;
    match operation {
        Operation::Power(request) => status.target_power_state = Some(request.outcome()),
        Operation::ManualClean => status.target_provision_state = Some(ProvisionState::Manageable),
        _ => {}
    }
    if !plan.is_power() {
        held.plans.clear();
        steps::show(held, &plan);
    }
    held.plans.push(plan);
    Ok(())
}

/// How long the operation waits for a sign of life. `None` is the operator's "for ever".
pub fn timeout(config: &Config, operation: Operation) -> Option<Duration> {
    let options = &config.conductor;
    match operation {
        Operation::Inspect => options.inspect_wait_timeout,
        Operation::AutomatedClean | Operation::ManualClean => options.clean_callback_timeout,
        Operation::Deploy => options.deploy_callback_timeout,
        Operation::Power(_) | Operation::Verify | Operation::TearDown => {
            Some(options.power_state_change_timeout)
        }
    }
}

/// Until when an agent that called while this conductor was away may call again.
pub fn grace(conductor: &Conductor, operation: Operation) -> Timestamp {
    let period = conductor.config.api.ramdisk_heartbeat_timeout;
    conductor.lease.recovered_at()
        + timeout(&conductor.config, operation).map_or(period, |timeout| timeout.min(period))
}

fn title(operation: Operation) -> String {
    match operation {
        Operation::Power(request) => return format!("The power request \"{request}\""),
        Operation::Verify => "Verification",
        Operation::Inspect => "Inspection",
        Operation::AutomatedClean | Operation::ManualClean => "Cleaning",
        Operation::Deploy => "Deployment",
        Operation::TearDown => "Tear-down",
    }
    .to_owned()
}

/// Turns the rest of the plan into tidying up. The node shows the failure once that is over.
pub fn fail(conductor: &Conductor, held: &mut Held, plan: &mut Plan, error: &Error) {
    plan.waiting_since = None;
    if let Some(failure) = &mut plan.failure {
        tracing::warn!(node = %held.node().uuid, %error, "cannot tidy up after a failure");
        if !failure.contains(&error.message) {
            *failure = format!("{} Tidying up failed too: {error}", sentence(failure));
        }
        plan.actions.pop_front();
        return;
    }
    let step = plan.current_step();
    let place = step.map(|current| format!(" in step {}", current.step)).unwrap_or_default();
    let message = format!("{} failed{place}: {error}", title(plan.operation));
    let config = &conductor.config;
    let interruptible = step.is_none_or(|current| current.is_repeatable());
    let power_off = match plan.operation {
        Operation::AutomatedClean | Operation::ManualClean if step.is_some() => {
            // The disks are in an unknown state, so a person must look before the node is used.
            let node = &mut held.open.node;
            node.status.fault = Some(Fault::Clean);
            node.settings.maintenance = true;
            node.settings.maintenance_reason.get_or_insert_with(|| message.clone());
            config.conductor.poweroff_in_cleanfail && interruptible
        }
        Operation::Deploy => config.deploy.power_off_after_deploy_failure && interruptible,
        Operation::Inspect => config.inspector.power_off,
        _ => true,
    };
    wind_down(plan, message, power_off);
}

fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}

fn wind_down(plan: &mut Plan, failure: String, power_off: bool) {
    plan.actions.clear();
    if plan.booted_ramdisk {
        plan.actions.extend(power_off.then(|| Action::power(PowerRequest::Off)));
        plan.actions.push_back(Action::DetachRamdisk);
    }
    plan.waiting_since = None;
    plan.failure = Some(failure);
}

/// Stops the operation for its user, now if its step can be interrupted and otherwise after the step.
pub fn abort(held: &mut Held) -> Result<()> {
    held.accepts(Event::Abort)?;
    held.tell(Happening::AbortRequested);
    let Some(mut plan) = held.plans.pop() else { return held.fire(Event::Abort) };
    if plan.current_step().is_some_and(|current| !current.step.abortable) {
        plan.abort_after_step = true;
        steps::show(held, &plan);
    } else {
        held.fire(Event::Abort)?;
        stop_for_abort(&mut plan);
        held.open.node.status.last_error.clone_from(&plan.failure);
    }
    held.plans.push(plan);
    Ok(())
}

pub fn stop_for_abort(plan: &mut Plan) {
    // Metal3 looks for the word "aborted".
    let place = plan.current_step().map(|current| format!(" at step {}", current.step));
    let message =
        format!("{} was aborted by request{}.", title(plan.operation), place.unwrap_or_default());
    wind_down(plan, message, true);
}

/// Ends a plan that has no actions left, and begins the one that follows from it.
pub fn finish(conductor: &Conductor, held: &mut Held, mut plan: Plan) -> Result<()> {
    if let Some(failure) = &plan.failure {
        tracing::warn!(node = %held.node().uuid, request_id = plan.request_id, "{failure}");
        held.open.node.status.last_error = Some(failure.clone());
        held.tell(Happening::Failed {
            error: failure.clone(),
            during: held.circumstances(plan.operation),
        });
    }
    let name = plan.operation.name();
    metrics::OPERATIONS.inc(&[name, if plan.failure.is_some() { "failure" } else { "success" }]);
    metrics::OPERATION_DURATION.observe(&[name], (now() - plan.began).to_std().unwrap_or_default());
    if plan.is_power() {
        held.open.node.status.target_power_state = None;
        // The operation underneath may now have a whole boot to wait for.
        held.plans.iter_mut().for_each(|waiting| waiting.waiting_since = Some(now()));
        return Ok(());
    }
    plan.in_step = false;
    steps::show(held, &plan);
    held.open.node.status.driver_internal_info.shift_remove(super::inspection::BMC_ADDRESSES);
    if plan.booted_ramdisk || plan.image.is_some() || plan.operation == Operation::TearDown {
        // Whatever the BMC did, the token and the URLs stop working.
        held.open.queue(Write::EndSession);
        held.open.queue(Write::RemoveArtefact(Purpose::BootIso));
        held.open.queue(Write::RemoveArtefact(Purpose::Image));
    }
    if plan.operation == Operation::TearDown {
        let node = &mut held.open.node;
        node.instance_info = Sensitive(Object::new());
        (node.settings.instance_uuid, node.settings.instance_name) = (None, None);
        node.status.driver_internal_info.shift_remove(crate::drivers::DEPLOY_BOOT_MODE);
    }
    match (plan.operation, plan.failure) {
        // An abort has put the node in its failed state already.
        (_, Some(_)) if held.accepts(Event::Fail).is_err() => Ok(()),
        (_, Some(_)) => held.fire(Event::Fail),
        (Operation::ManualClean, None) => held.fire(Event::Manage),
        (Operation::AutomatedClean, None) if held.node().settings.retired => {
            held.fire(Event::Manage)
        }
        (Operation::TearDown, None) => {
            held.fire(Event::Clean)?;
            begin(conductor, held, Operation::AutomatedClean, Vec::new()).or_else(|error| {
                held.open.node.status.last_error = Some(error.during("Cleaning failed").message);
                held.fire(Event::Fail)
            })
        }
        (_, None) => held.fire(Event::Done),
    }
}
