//! The virtual media ISO that boots a kernel and ramdisk under UEFI.

use ferric_model::Result;

use crate::{
    iso::{Extent, Volume},
    kernel_arguments::grub_menu,
};

/// The agent recognises its boot medium by this label.
const LABEL: &str = "VMEDIA_BOOT_ISO";
const KERNEL: &str = "/vmlinuz";
const RAMDISK: &str = "/initrd";
const BOOTLOADER: &str = "/boot/grub/efiboot.img";

pub struct BootIso<'a, F> {
    pub kernel: Extent<F>,
    pub ramdisk: Extent<F>,
    /// A FAT image that holds GRUB as the default UEFI loader.
    pub bootloader: Extent<F>,
    /// Where that GRUB looks for its menu.
    pub menu_path: &'a str,
    pub arguments: &'a [String],
}

impl<F> BootIso<'_, F> {
    pub fn lay_out(self) -> Result<Vec<Extent<F>>> {
        let menu = grub_menu(KERNEL, RAMDISK, self.arguments)?;
        let mut volume = Volume::new(LABEL);
        volume.add_uefi_boot_image(BOOTLOADER, self.bootloader)?;
        volume.add(KERNEL, self.kernel)?;
        volume.add(RAMDISK, self.ramdisk)?;
        volume
            .add(self.menu_path, Extent::Bytes(menu.into()))
            .map_err(|error| error.during("[DEFAULT] grub_config_path"))?;
        volume.lay_out()
    }
}

/// Finds, before anything is downloaded, the mistakes that do not depend on the files.
pub fn check(menu_path: &str, arguments: &[String]) -> Result<()> {
    let empty = || Extent::<()>::Zeros(0);
    let iso =
        BootIso { kernel: empty(), ramdisk: empty(), bootloader: empty(), menu_path, arguments };
    iso.lay_out().map(drop)
}
