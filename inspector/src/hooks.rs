//! The hooks that an operator can list, and the order in which they run.

mod interfaces;
mod ports;

use ferric_mesh::config::Inspector as Options;
use ferric_model::{Error, Result};
use serde_json::Value;

use crate::inspection::Inspection;

struct Hook {
    name: &'static str,
    /// The hooks that must be listed before this one.
    after: &'static [&'static str],
    phase: Phase,
    run: fn(&mut Inspection, &Options) -> Result<()>,
}

/// Every hook that checks runs before any that applies, wherever it is in the list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Check,
    Apply,
}

const HOOKS: &[Hook] = &[
    Hook { name: "ramdisk-error", after: &[], phase: Phase::Check, run: ramdisk_error },
    Hook { name: "validate-interfaces", after: &[], phase: Phase::Check, run: interfaces::run },
    Hook { name: "ports", after: &["validate-interfaces"], phase: Phase::Apply, run: ports::run },
    Hook { name: "architecture", after: &[], phase: Phase::Apply, run: architecture },
];

pub struct Pipeline(Vec<&'static Hook>);

impl Pipeline {
    pub fn new(names: &[String]) -> Result<Self> {
        let mut hooks: Vec<&Hook> = Vec::new();
        let mut problems = Vec::new();
        for name in names {
            let Some(hook) = HOOKS.iter().find(|hook| hook.name == name) else {
                let known: Vec<_> = HOOKS.iter().map(|hook| hook.name).collect();
                problems.push(format!("{name:?} is not one of {}", known.join(", ")));
                continue;
            };
            let listed = |name: &str| hooks.iter().any(|earlier| earlier.name == name);
            for needed in hook.after.iter().filter(|needed| !listed(needed)) {
                problems.push(format!("{name} needs {needed} before it"));
            }
            if !listed(name) {
                hooks.push(hook);
            }
        }
        if !problems.is_empty() {
            return Err(Error::invalid(format!("[inspector] hooks: {}.", problems.join("; "))));
        }
        hooks.sort_by_key(|hook| hook.phase);
        Ok(Self(hooks))
    }

    pub fn run(&self, inspection: &mut Inspection, options: &Options) -> Result<()> {
        self.0.iter().try_for_each(|hook| {
            let _span = tracing::info_span!("hook", otel.name = hook.name).entered();
            (hook.run)(inspection, options)
        })
    }
}

fn ramdisk_error(inspection: &mut Inspection, _: &Options) -> Result<()> {
    let error = match inspection.plugin_data.get("error") {
        None | Some(Value::Null | Value::Bool(false)) => return Ok(()),
        Some(Value::String(error)) if error.is_empty() => return Ok(()),
        Some(Value::Array(errors)) if errors.is_empty() => return Ok(()),
        Some(Value::Object(errors)) if errors.is_empty() => return Ok(()),
        Some(Value::String(error)) => error.clone(),
        Some(error) => error.to_string(),
    };
    Err(Error::hardware(format!("The ramdisk could not inspect the server: {error}")))
}

fn architecture(inspection: &mut Inspection, _: &Options) -> Result<()> {
    let architecture = inspection.inventory.architecture().ok_or_else(|| {
        Error::hardware("The inventory does not name the CPU's architecture (cpu.architecture).")
    })?;
    inspection.properties.insert("cpu_arch".into(), architecture.clone());
    Ok(())
}
