//! Finds GPUs, and picks the one that the user means.

use wgpu::{
    Adapter, AdapterInfo, Backend, Backends, DeviceType, Instance, InstanceDescriptor, InstanceFlags,
    MemoryBudgetThresholds,
};

use super::DeviceInfo;
use super::scheduler::Grant;
use crate::error::{Error, Result, bad_input, quoted};
use crate::setting::{DEVICE, DEVICES};

const WHAT_TO_INSTALL: &str = "install your GPU's Vulkan, Metal or DirectX 12 driver (on Debian or Ubuntu, libvulkan1 \
    with nvidia-vulkan-icd or mesa-vulkan-drivers), or choose the cpu backend";

/// Every adapter that can compute: hardware first, then in the order of the PCI bus, which is
/// how schedulers number them. One card may have several.
fn every_adapter() -> Vec<Adapter> {
    let backends = Backends::from_env().unwrap_or(Backends::PRIMARY);
    let flags = InstanceFlags::empty().with_env();
    let instance = Instance::new(InstanceDescriptor {
        backends,
        flags,
        // Past its budget a driver pages, and is silently slow. A failed allocation makes us plan on less.
        memory_budget_thresholds: MemoryBudgetThresholds { for_resource_creation: Some(95), for_device_loss: None },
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

/// Whether an adapter is only another way to a card that an earlier one reaches.
fn is_same_card(first: &AdapterInfo, later: &AdapterInfo) -> bool {
    let is_same_model = (first.vendor, first.device) == (later.vendor, later.device);
    match (first.backend == later.backend, later.backend) {
        _ if [first, later].iter().any(|info| info.device_type == DeviceType::Cpu) => first.name == later.name,
        // Two manifests, or two drivers. DirectX lists each card once, and gives cards of one model the same address.
        (true, Backend::Vulkan) => {
            !first.device_pci_bus_id.is_empty() && first.device_pci_bus_id == later.device_pci_bus_id
        }
        (true, _) => false,
        // OpenGL knows no model number, and MoltenVK's is not Metal's.
        (false, Backend::Gl) => first.vendor == later.vendor || later.name.contains(&first.name),
        (false, _) => is_same_model || first.name == later.name,
    }
}

/// One adapter for each card.
fn distinct<T>(adapters: Vec<T>, info_of: impl Fn(&T) -> AdapterInfo) -> Vec<T> {
    let mut seen: Vec<AdapterInfo> = Vec::new();
    let is_new = |adapter: &T| {
        let info = info_of(adapter);
        let is_new = !seen.iter().any(|first| is_same_card(first, &info));
        seen.push(info);
        is_new
    };
    adapters.into_iter().filter(is_new).collect()
}

pub fn all() -> Vec<Adapter> {
    distinct(every_adapter(), Adapter::get_info)
}

/// What finds an adapter in a later enumeration.
pub struct Identity {
    info: AdapterInfo,
    /// Among the adapters that cannot be told from it.
    nth: usize,
}

impl Identity {
    fn fits(&self, adapter: &Adapter) -> bool {
        let key = |info: &AdapterInfo| (info.backend, info.name.clone(), info.device_pci_bus_id.clone());
        key(&adapter.get_info()) == key(&self.info)
    }

    pub fn find(&self) -> Result<Adapter> {
        let found = every_adapter().into_iter().filter(|adapter| self.fits(adapter)).nth(self.nth);
        found.ok_or_else(|| Error::Device(format!("{} is no longer there", self.info.name)))
    }
}

pub fn describe(adapter: &Adapter) -> DeviceInfo {
    let info = adapter.get_info();
    DeviceInfo {
        kind: "gpu".into(),
        name: format!("{} ({:?})", info.name, info.backend),
        software: info.device_type == DeviceType::Cpu,
    }
}

/// The card with this number, or the adapter with this in its name. By default it is the card that a scheduler has
/// granted, or else the first.
pub fn choose(wanted: Option<&str>, grant: Option<&Grant>) -> Result<(Adapter, Identity)> {
    let mut adapters = every_adapter();
    let cards = distinct((0..adapters.len()).collect(), |&at| adapters[at].get_info());
    let hardware = cards.iter().filter(|&&at| !describe(&adapters[at]).software).count();
    let place = match (wanted, grant) {
        // Unless a control group hides them, the node's GPUs can be seen by a job that has no right to them.
        (None, Some(grant)) if grant.is_empty() && hardware > 0 => {
            return Err(bad_input!(
                "this job was given no GPU: ask for one with --gres=gpu:1, or name one with {DEVICE}"
            ));
        }
        (None, Some(grant)) if !grant.is_empty() => cards[grant.card(hardware)?],
        _ if cards.is_empty() => return Err(Error::Device(format!("no usable GPU was found: {WHAT_TO_INSTALL}"))),
        (None, _) => cards[0],
        (Some(wanted), _) => {
            let named = |adapter: &Adapter| describe(adapter).name.to_lowercase().contains(&wanted.to_lowercase());
            let numbered = wanted.parse().ok().and_then(|number: usize| cards.get(number).copied());
            numbered
                .or_else(|| adapters.iter().position(named).filter(|_| wanted.len() > 2))
                .ok_or_else(|| bad_input!("no GPU matches {DEVICE} {}; see {DEVICES}", quoted(wanted)))?
        }
    };
    let first = Identity { info: adapters[place].get_info(), nth: 0 };
    let nth = adapters[..place].iter().filter(|adapter| first.fits(adapter)).count();
    Ok((adapters.swap_remove(place), Identity { nth, ..first }))
}

/// The cards that this process has a right to: in a scheduler's job the one that it was granted, if any.
pub fn allowed(grant: Option<&Grant>) -> Vec<Adapter> {
    match grant {
        Some(grant) => choose(None, Some(grant)).map(|(adapter, _)| adapter).into_iter().collect(),
        None => all(),
    }
}

/// The GPUs that can be used, in the order that `--device` numbers them, and then the CPU.
pub fn devices() -> Vec<DeviceInfo> {
    all().iter().map(describe).chain([super::cpu::info()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_card_is_listed_once_and_twin_cards_twice() {
        let card = |backend, model, address: &str| AdapterInfo {
            name: format!("Model {model}"),
            vendor: 0x10de,
            device: model,
            device_pci_bus_id: address.into(),
            ..AdapterInfo::new(DeviceType::DiscreteGpu, backend)
        };
        let kept = |infos: &[AdapterInfo]| distinct((0..infos.len()).collect(), |&at: &usize| infos[at].clone());
        let [one, two] = ["0000:01:00.0", "0000:02:00.0"].map(|address| card(Backend::Vulkan, 7, address));
        let (directx, unplaced) = (card(Backend::Dx12, 7, "0000:01:00.0"), card(Backend::Vulkan, 7, ""));
        assert_eq!(kept(&[one.clone(), one.clone(), two.clone(), two.clone()]), [0, 2]);
        assert_eq!(kept(&[one.clone(), two, directx.clone(), directx.clone(), card(Backend::Dx12, 8, "")]), [0, 1, 4]);
        assert_eq!(kept(&[directx.clone(), directx]), [0, 1]);
        assert_eq!(kept(&[unplaced.clone(), unplaced]), [0, 1]);
        assert_eq!(kept(&[one, card(Backend::Gl, 0, "")]), [0]);
    }
}
