//! Booting from the virtual CD, as far as the kernel's command line.

mod drive;
mod grub;
mod iso;

use self::{drive::Drive, iso::Volume};
use crate::machine::Machine;

const MENUS: [&str; 2] = ["boot/grub/grub.cfg", "EFI/BOOT/grub.cfg"];

pub(crate) async fn kernel_arguments(machine: &Machine, url: &str) -> Result<Vec<String>, String> {
    let mut volume = Volume::mount(Drive::open(machine, url).await?).await?;
    for path in MENUS {
        let Some(file) = volume.find(path).await? else { continue };
        let entry = grub::first_entry(&String::from_utf8_lossy(&volume.read(file).await?))?;
        for path in &entry.files {
            volume.find(path).await?.ok_or(format!("GRUB finds no {path} on the CD"))?;
        }
        return Ok(entry.arguments);
    }
    Err(format!("The CD has no GRUB menu at {}", MENUS.join(" or ")))
}
