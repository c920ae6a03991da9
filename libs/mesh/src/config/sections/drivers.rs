//! `[redfish]` and `[fake]`.

use std::time::Duration;

use ferric_model::InterfaceKind;

use crate::{config::value::positive, http::Trust};

choices!(RedfishAuth { Basic = "basic", Session = "session", Auto = "auto" });

section! {
    Redfish = "redfish" {
        /// How to log in to a BMC whose node has no `redfish_auth_type`. `auto` tries a session,
        /// then basic authentication.
        auth_type: RedfishAuth = "auto";
        /// Kernel arguments for a ramdisk on virtual media, unless the node has its own.
        kernel_append_params: String = "nofb vga=normal";
        /// How many times to try a BMC that cannot be reached.
        connection_attempts: u32 = "5", check positive;
        /// The pause between those tries.
        connection_retry_interval: Duration = "4";
        /// Which authorities vouch for a BMC whose node's `redfish_verify_ca` is missing or true.
        /// Unset: the machine's.
        verify_ca: Option<Trust>;
    }
}

section! {
    Fake = "fake" {
        /// How long the fake bios interface takes, or the shortest and longest time.
        bios_delay: (Duration, Duration) = "0";
        /// How long the fake boot interface takes, or the shortest and longest time.
        boot_delay: (Duration, Duration) = "0";
        /// How long the fake deploy interface takes, or the shortest and longest time.
        deploy_delay: (Duration, Duration) = "0";
        /// How long the fake firmware interface takes, or the shortest and longest time.
        firmware_delay: (Duration, Duration) = "0";
        /// How long the fake inspect interface takes, or the shortest and longest time.
        inspect_delay: (Duration, Duration) = "0";
        /// How long the fake management interface takes, or the shortest and longest time.
        management_delay: (Duration, Duration) = "0";
        /// How long the fake power interface takes, or the shortest and longest time.
        power_delay: (Duration, Duration) = "0";
        /// How long the fake raid interface takes, or the shortest and longest time.
        raid_delay: (Duration, Duration) = "0";
        /// How long the fake rescue interface takes, or the shortest and longest time.
        rescue_delay: (Duration, Duration) = "0";
        /// How long the fake storage interface takes, or the shortest and longest time.
        storage_delay: (Duration, Duration) = "0";
        /// How long the fake vendor interface takes, or the shortest and longest time.
        vendor_delay: (Duration, Duration) = "0";
    }
}

impl Fake {
    /// The shortest and the longest time that an operation of this fake interface takes.
    pub fn delay(&self, kind: InterfaceKind) -> (Duration, Duration) {
        match kind {
            InterfaceKind::Bios => self.bios_delay,
            InterfaceKind::Boot => self.boot_delay,
            InterfaceKind::Deploy => self.deploy_delay,
            InterfaceKind::Firmware => self.firmware_delay,
            InterfaceKind::Inspect => self.inspect_delay,
            InterfaceKind::Management => self.management_delay,
            InterfaceKind::Power => self.power_delay,
            InterfaceKind::Raid => self.raid_delay,
            InterfaceKind::Rescue => self.rescue_delay,
            InterfaceKind::Storage => self.storage_delay,
            InterfaceKind::Vendor => self.vendor_delay,
            InterfaceKind::Console | InterfaceKind::Network => (Duration::ZERO, Duration::ZERO),
        }
    }
}
