//! The steps that a user asks for with `clean` and with a deployment.

use ferric_model::{Sensitive, StepRequest};
use serde_json::Value;

use crate::{
    error::{Refusal, Result},
    shape::{OBJECT, Shape, optional, required},
    values::{Values, into_object},
};

const INTERFACE: Shape =
    Shape::Choice(&["bios", "deploy", "firmware", "management", "power", "raid", "vendor"]);
const NAME: Shape = Shape::Text(1, 255);
const RANK: Shape = Shape::Such("a whole number", |value| rank(value).is_some());

pub const CLEAN: Shape = Shape::Array(&Shape::Closed(&[
    required("interface", INTERFACE),
    required("step", NAME),
    optional("args", OBJECT),
    // Steps run in the order of the array. Runbooks carry this, and clients pass it along.
    optional("order", RANK),
    optional("execute_on_child_nodes", Shape::Bool),
    optional("limit_child_node_execution", Shape::Array(&Shape::Any)),
]));

pub const DEPLOY: Shape = Shape::Array(&Shape::Closed(&[
    required("interface", INTERFACE),
    required("step", NAME),
    required("args", OBJECT),
    required("priority", RANK),
]));

fn rank(value: &Value) -> Option<u32> {
    match value {
        Value::String(digits) if !digits.starts_with('+') => digits.parse().ok(),
        _ => value.as_u64()?.try_into().ok(),
    }
}

/// Reads the parameter `name`, whose shape is [`CLEAN`] or [`DEPLOY`].
pub fn read(name: &str, shape: Shape, steps: Option<Value>) -> Result<Vec<StepRequest>> {
    let Some(mut steps) = steps else { return Ok(Vec::new()) };
    shape.conform(name, &mut steps)?;
    let steps = steps.as_array_mut().into_iter().flatten();
    steps.map(|step| one(Values(into_object(step.take())))).collect()
}

fn one(mut step: Values) -> Result<StepRequest> {
    if step.is_true("execute_on_child_nodes") {
        return Err(Refusal::invalid("Running a step on child nodes is not supported."));
    }
    let (interface, name) = (step.text("interface"), step.text("step"));
    if (interface, name) == (Some("vendor"), Some("send_raw")) {
        return Err(Refusal::invalid("The step vendor.send_raw is not allowed."));
    }
    Ok(StepRequest {
        interface: interface.unwrap_or_default().parse().map_err(Refusal::invalid)?,
        step: name.unwrap_or_default().to_owned(),
        priority: step.get("priority").and_then(rank),
        args: Sensitive(step.take_object("args")),
    })
}
