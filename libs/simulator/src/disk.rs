//! A server's disks, and the agent's way of choosing the one to write to.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::{Value, json};

use crate::Object;

const GIB: u64 = 1 << 30;

/// A disk as the inventory shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Disk {
    pub name: &'static str,
    pub model: &'static str,
    /// In bytes.
    pub size: u64,
    pub rotational: bool,
    pub wwn: String,
    pub serial: String,
    pub vendor: &'static str,
    pub wwn_with_extension: String,
    pub wwn_vendor_extension: Option<String>,
    pub hctl: String,
    pub by_path: String,
    pub logical_sectors: u32,
    pub physical_sectors: u32,
    pub tran: &'static str,
}

impl Disk {
    /// The disks of the server with this number. The smallest is not the first.
    pub(crate) fn set(server: usize) -> Vec<Self> {
        let kinds = [
            ("/dev/sda", "Capacity HDD", 2000, true),
            ("/dev/sdb", "Boot SSD", 240, false),
            ("/dev/sdc", "Fast SSD", 960, false),
        ];
        let disks = kinds.into_iter().enumerate().map(|(bay, (name, model, gib, rotational))| {
            let wwn = format!("0x5000f0{server:08x}{bay:02x}");
            Self {
                name,
                model,
                size: gib * GIB,
                rotational,
                wwn_with_extension: wwn.clone(),
                wwn,
                serial: format!("SIM{server:05}D{bay}"),
                vendor: "ATA",
                wwn_vendor_extension: None,
                hctl: format!("{bay}:0:0:0"),
                by_path: format!("/dev/disk/by-path/pci-0000:00:17.0-ata-{}", bay + 1),
                logical_sectors: 512,
                physical_sectors: 4096,
                tran: "sata",
            }
        });
        disks.collect()
    }
}

/// The first disk that fits every hint, or without hints the smallest.
pub(crate) fn choose(disks: Vec<Disk>, hints: Option<&Object>) -> Result<Disk, String> {
    let Some(hints) = hints else {
        return disks.into_iter().min_by_key(|disk| disk.size).ok_or("There is no disk".into());
    };
    for disk in disks {
        let mut fits = true;
        for (name, hint) in hints {
            let unusable = || format!("The root device hint {name}={hint} is not valid");
            fits &= satisfies(&json!(disk), name, hint).ok_or_else(unusable)?;
        }
        if fits {
            return Ok(disk);
        }
    }
    Err(format!("No disk fits the root device hints {}", json!(hints)))
}

/// `None` if the hint is malformed.
fn satisfies(disk: &Value, name: &str, hint: &Value) -> Option<bool> {
    let text = hint.as_str().map_or_else(|| hint.to_string(), str::to_owned).trim().to_lowercase();
    match (name, disk.get(name)?) {
        ("size", size) => {
            let gib = size.as_u64()? / GIB;
            evaluate(&text, "", |operand| Some(gib.cmp(&operand.parse().ok()?)))
        }
        (_, Value::Bool(actual)) => match text.as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" => Some(*actual),
            "false" | "f" | "no" | "n" | "off" | "0" => Some(!actual),
            _ => None,
        },
        (_, Value::Null) => Some(false),
        (_, Value::String(actual)) if hint.is_string() => {
            let actual = actual.to_lowercase();
            match text.strip_prefix("<in>") {
                Some(part) => Some(actual.contains(part.trim())),
                None => evaluate(&text, "s", |operand| Some(actual.as_str().cmp(operand))),
            }
        }
        _ => None,
    }
}

/// Evaluates `[OPERATOR] OPERAND` or `<or> A <or> B`. Operators on text begin with `s`.
fn evaluate(text: &str, prefix: &str, compare: impl Fn(&str) -> Option<Ordering>) -> Option<bool> {
    type Test = fn(Ordering) -> bool;
    const OPERATORS: [(&str, Test); 7] = [
        ("==", Ordering::is_eq),
        ("!=", Ordering::is_ne),
        (">=", Ordering::is_ge),
        ("<=", Ordering::is_le),
        (">", Ordering::is_gt),
        ("<", Ordering::is_lt),
        ("=", Ordering::is_ge),
    ];
    if let Some(choices) = text.strip_prefix("<or>") {
        let equal = |any, choice: &str| Some(compare(choice.trim())?.is_eq() || any);
        return choices.split("<or>").try_fold(false, equal);
    }
    let operation = OPERATORS.iter().find_map(|(operator, test)| {
        Some((*test, text.strip_prefix(prefix)?.strip_prefix(operator)?))
    });
    let (test, operand) = operation.unwrap_or((Ordering::is_eq, text));
    compare(operand.trim()).map(test)
}
