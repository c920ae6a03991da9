//! The tables of implementations and hardware types, and what the configuration enables of them.

use std::collections::BTreeMap;

use ferric_mesh::config::Config;
use ferric_model::{
    Error, ErrorClass, HardwareTypes, InterfaceChoice, InterfaceKind as Kind, Node, NodeSettings,
    Result, Sensitive,
};

use super::{
    Boot, Deploy, Inspect, Interface, Management, Power,
    absent::{Absent, Noop},
    direct::Direct,
    fake::Fake,
    in_band_inspection::InBandInspection,
    redfish::Redfish,
    virtual_media::VirtualMedia,
};
use crate::Conductor;

type Table<T> = &'static [(&'static str, &'static T)];

const BOOT: Table<dyn Boot> =
    &[("fake", &Fake(Kind::Boot)), ("redfish-virtual-media", &VirtualMedia)];
const DEPLOY: Table<dyn Deploy> = &[("fake", &Fake(Kind::Deploy)), ("direct", &Direct)];
const INSPECT: Table<dyn Inspect> = &[
    ("fake", &Fake(Kind::Inspect)),
    ("agent", &InBandInspection),
    ("no-inspect", &Absent(Kind::Inspect)),
];
const MANAGEMENT: Table<dyn Management> =
    &[("fake", &Fake(Kind::Management)), ("redfish", &Redfish), ("noop", &Noop)];
const POWER: Table<dyn Power> = &[("fake", &Fake(Kind::Power)), ("redfish", &Redfish)];

/// The implementations of an interface, by name.
fn implementations(kind: Kind) -> Vec<(&'static str, &'static dyn Interface)> {
    macro_rules! table {
        ($table:expr) => {
            $table.iter().map(|(name, one)| (*name, *one as &dyn Interface)).collect()
        };
    }
    macro_rules! fake_or_absent {
        ($kind:ident, $absent:literal) => {
            vec![("fake", &Fake(Kind::$kind)), ($absent, &Absent(Kind::$kind))]
        };
    }
    match kind {
        Kind::Boot => table!(BOOT),
        Kind::Deploy => table!(DEPLOY),
        Kind::Inspect => table!(INSPECT),
        Kind::Management => table!(MANAGEMENT),
        Kind::Power => table!(POWER),
        Kind::Bios => fake_or_absent!(Bios, "no-bios"),
        Kind::Console => fake_or_absent!(Console, "no-console"),
        Kind::Firmware => fake_or_absent!(Firmware, "no-firmware"),
        Kind::Raid => fake_or_absent!(Raid, "no-raid"),
        Kind::Rescue => fake_or_absent!(Rescue, "no-rescue"),
        Kind::Vendor => fake_or_absent!(Vendor, "no-vendor"),
        Kind::Network => vec![("noop", &Noop)],
        Kind::Storage => vec![("noop", &Noop), ("fake", &Fake(Kind::Storage))],
    }
}

/// It takes any enabled implementation, though it lists only its own.
const FAKE_HARDWARE: &str = "fake-hardware";

/// For each type, what it supports of each interface in the order of [`Kind::ALL`]. The first that is
/// enabled is the default.
#[rustfmt::skip]
const HARDWARE_TYPES: &[(&str, [&[&str]; 13])] = &[
    (FAKE_HARDWARE, [
        &["fake", "no-bios"], &["fake"], &["fake", "no-console"], &["fake", "direct"],
        &["fake", "no-firmware"], &["fake", "agent", "no-inspect"], &["fake"], &["noop"], &["fake"],
        &["fake", "no-raid"], &["fake", "no-rescue"], &["noop", "fake"], &["fake", "no-vendor"],
    ]),
    ("redfish", [
        &["no-bios"], &["redfish-virtual-media"], &["no-console"], &["direct"],
        &["no-firmware"], &["agent", "no-inspect"], &["redfish", "noop"], &["noop"], &["redfish"],
        &["no-raid"], &["no-rescue"], &["noop"], &["no-vendor"],
    ]),
];

/// A mistake in an option of `[DEFAULT]`.
#[derive(Debug)]
pub struct Misconfigured {
    pub option: String,
    pub problem: String,
}

impl std::fmt::Display for Misconfigured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[DEFAULT] {} {}", self.option, self.problem)
    }
}

fn unknown(option: String, name: &str, known: &[&str]) -> Misconfigured {
    Misconfigured {
        option,
        problem: format!("names {name}, which is not one of: {}", known.join(", ")),
    }
}

fn is_enabled(config: &Config, kind: Kind, name: &str) -> bool {
    config.default.enabled_interfaces(kind).is_none_or(|names| names.iter().any(|one| one == name))
}

/// What this configuration offers.
pub fn enabled_types(config: &Config) -> Result<HardwareTypes, Misconfigured> {
    for kind in Kind::ALL.iter().copied() {
        let mut known: Vec<_> = implementations(kind).into_iter().map(|(name, _)| name).collect();
        let mut written = config.default.enabled_interfaces(kind).unwrap_or_default().iter();
        if let Some(name) = written.find(|name| !known.contains(&name.as_str())) {
            return Err(unknown(format!("enabled_{kind}_interfaces"), name, &known));
        }
        known.retain(|name| is_enabled(config, kind, name));
        if let Some(name) =
            config.default.default_interface(kind).filter(|name| !known.contains(name))
        {
            return Err(unknown(format!("default_{kind}_interface"), name, &known));
        }
    }
    let mut types = HardwareTypes::new();
    for name in &config.default.enabled_hardware_types {
        let Some((_, supported)) = HARDWARE_TYPES.iter().find(|(known, _)| known == name) else {
            let known: Vec<_> = HARDWARE_TYPES.iter().map(|(name, _)| *name).collect();
            return Err(unknown("enabled_hardware_types".to_owned(), name, &known));
        };
        for (kind, supported) in Kind::ALL.iter().copied().zip(supported) {
            let enabled = supported.iter().filter(|one| is_enabled(config, kind, one));
            let enabled: Vec<String> = enabled.map(ToString::to_string).collect();
            let Some(first) = enabled.first() else {
                return Err(Misconfigured {
                    option: format!("enabled_{kind}_interfaces"),
                    problem: format!(
                        "needs one of these for the type {name}: {}",
                        supported.join(", ")
                    ),
                });
            };
            let default = config.default.default_interface(kind).unwrap_or(first);
            let default =
                (name == FAKE_HARDWARE || supported.contains(&default)).then(|| default.to_owned());
            types
                .entry(name.clone())
                .or_default()
                .insert(kind, InterfaceChoice { default, enabled });
        }
    }
    Ok(types)
}

fn choices<'a>(
    conductor: &'a Conductor,
    driver: &str,
) -> Result<&'a BTreeMap<Kind, InterfaceChoice>> {
    let missing =
        || ErrorClass::NotFound.error(format!("The hardware type {driver} is not enabled."));
    conductor.hardware_types.get(driver).ok_or_else(missing)
}

fn find(
    conductor: &Conductor,
    driver: &str,
    kind: Kind,
    name: &str,
) -> Result<&'static dyn Interface> {
    let listed =
        choices(conductor, driver)?.get(&kind).map(|choice| &*choice.enabled).unwrap_or_default();
    let allowed = listed.iter().any(|one| one == name)
        || driver == FAKE_HARDWARE && is_enabled(&conductor.config, kind, name);
    let found = implementations(kind).into_iter().find(|(known, _)| allowed && *known == name);
    found.map(|(_, one)| one).ok_or_else(|| {
        Error::invalid(format!(
            "The {kind} interface {name} is not enabled for the hardware type {driver}. It has: {}.",
            listed.join(", ")
        ))
    })
}

/// Gives the settings the default of each interface that they lack, and checks them all.
pub fn complete(
    conductor: &Conductor,
    settings: &mut NodeSettings,
    instance_info: &Sensitive,
) -> Result<()> {
    let driver = &settings.driver;
    for (kind, choice) in choices(conductor, driver)? {
        let name = settings.interfaces.get(kind).or(choice.default.as_ref()).ok_or_else(|| {
            Error::invalid(format!(
                "The default {kind} interface does not suit the hardware type {driver}. Set {kind}_interface."
            ))
        })?;
        for name in [Some(name.as_str()), overridden(instance_info, *kind)].into_iter().flatten() {
            find(conductor, driver, *kind, name)?;
        }
        settings.interfaces.insert(*kind, name.clone());
    }
    Ok(())
}

/// An instance may choose another implementation for as long as it lasts.
fn overridden(instance_info: &Sensitive, kind: Kind) -> Option<&str> {
    instance_info.text(&format!("{kind}_interface"))
}

/// The `driver_info` keys of a hardware type's default interfaces.
pub fn properties(conductor: &Conductor, driver: &str) -> Result<BTreeMap<String, String>> {
    let mut all = BTreeMap::new();
    for (kind, choice) in choices(conductor, driver)? {
        if let Some(name) = &choice.default {
            let own = find(conductor, driver, *kind, name)?.properties().iter();
            all.extend(own.map(|(key, about)| (key.to_string(), about.to_string())));
        }
    }
    Ok(all)
}

/// A node's implementations.
pub struct Driver {
    pub boot: &'static dyn Boot,
    pub deploy: &'static dyn Deploy,
    pub inspect: &'static dyn Inspect,
    pub management: &'static dyn Management,
    pub power: &'static dyn Power,
    all: BTreeMap<Kind, &'static dyn Interface>,
}

impl Driver {
    pub fn of(conductor: &Conductor, node: &Node) -> Result<Self> {
        fn pick<T: ?Sized>(table: Table<T>, name: &str) -> Result<&'static T> {
            let found = table.iter().find(|(known, _)| *known == name).map(|(_, one)| *one);
            found.ok_or_else(|| Error::internal(format!("There is no interface {name}.")))
        }
        let name = |kind| {
            let own = node.settings.interfaces.get(&kind).map(String::as_str);
            overridden(&node.instance_info, kind).or(own).unwrap_or_default()
        };
        let each =
            |kind: &Kind| Ok((*kind, find(conductor, &node.settings.driver, *kind, name(*kind))?));
        Ok(Self {
            all: Kind::ALL.iter().map(each).collect::<Result<_>>()?,
            boot: pick(BOOT, name(Kind::Boot))?,
            deploy: pick(DEPLOY, name(Kind::Deploy))?,
            inspect: pick(INSPECT, name(Kind::Inspect))?,
            management: pick(MANAGEMENT, name(Kind::Management))?,
            power: pick(POWER, name(Kind::Power))?,
        })
    }

    pub fn interface(&self, kind: Kind) -> &'static dyn Interface {
        self.all.get(&kind).copied().unwrap_or(&Noop)
    }

    pub fn validate(&self, config: &Config, node: &Node, kinds: &[Kind]) -> Result<()> {
        kinds.iter().try_for_each(|kind| self.interface(*kind).validate(config, self, node))
    }
}
