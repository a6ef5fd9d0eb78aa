//! Finds GPUs, and picks the one that the user means.

use wgpu::{Adapter, Backends, DeviceType, Instance, InstanceDescriptor, InstanceFlags};

use super::DeviceInfo;
use crate::error::{Error, Result, bad_input, quoted};
use crate::setting::DEVICE;

const WHAT_TO_INSTALL: &str = "install your GPU's Vulkan, Metal or DirectX 12 driver (on Debian or Ubuntu, libvulkan1 \
    with nvidia-vulkan-icd or mesa-vulkan-drivers), or choose the cpu backend";

/// Every adapter that can compute: hardware first, then in the order of the PCI bus, which is
/// how schedulers number them.
pub fn all() -> Vec<Adapter> {
    let backends = Backends::from_env().unwrap_or(Backends::PRIMARY);
    let flags = InstanceFlags::empty().with_env();
    let instance = Instance::new(InstanceDescriptor {
        backends,
        flags,
        ..InstanceDescriptor::new_without_display_handle_from_env()
    });
    let mut adapters = pollster::block_on(instance.enumerate_adapters(backends));
    adapters
        .retain(|adapter| adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS));
    adapters.sort_by_cached_key(|adapter| {
        let info = adapter.get_info();
        (
            info.device_type == DeviceType::Cpu,
            info.device_type != DeviceType::DiscreteGpu,
            info.backend as u8,
            info.device_pci_bus_id,
        )
    });
    adapters
}

pub fn describe(adapter: &Adapter) -> DeviceInfo {
    let info = adapter.get_info();
    DeviceInfo {
        kind: "gpu".into(),
        name: format!("{} ({:?})", info.name, info.backend),
        software: info.device_type == DeviceType::Cpu,
    }
}

/// The adapter with this number or with this in its name, or else the first.
pub fn choose(wanted: Option<&str>) -> Result<Adapter> {
    let mut adapters = all();
    if adapters.is_empty() {
        return Err(Error::Device(format!("no usable GPU was found: {WHAT_TO_INSTALL}")));
    }
    let Some(wanted) = wanted else { return Ok(adapters.swap_remove(0)) };
    let named = |adapter: &Adapter| describe(adapter).name.to_lowercase().contains(&wanted.to_lowercase());
    let place = wanted.parse().ok().filter(|&number| number < adapters.len());
    let place = place.or_else(|| adapters.iter().position(named).filter(|_| wanted.len() > 2));
    place
        .map(|place| adapters.swap_remove(place))
        .ok_or_else(|| bad_input!("no GPU matches {DEVICE} {}; see `widetail devices`", quoted(wanted)))
}

/// The GPUs that can be used, in the order that `--device` numbers them, and then the CPU.
pub fn devices() -> Vec<DeviceInfo> {
    all().iter().map(describe).chain([super::cpu::info()]).collect()
}
