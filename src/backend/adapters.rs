//! Finds GPUs, and picks the ones that the user means.

use wgpu::{
    Adapter, AdapterInfo, Backend, Backends, DeviceType, Instance, InstanceDescriptor, InstanceFlags,
    MemoryBudgetThresholds,
};

use super::DeviceInfo;
use super::scheduler::Grant;
use super::visible::{Visible, uuid_of};
use crate::error::{Error, Result, bad_input, quoted, require};
use crate::setting::{DEVICE, DEVICES};

/// In one list, where a card may be named more than once.
const MAX_CARDS: usize = 64;
const WHAT_TO_INSTALL: &str = "install your GPU's Vulkan, Metal or DirectX 12 driver (on Debian or Ubuntu, libvulkan1 \
    with nvidia-vulkan-icd or mesa-vulkan-drivers), or choose the cpu backend";

/// Which cards this process may take without being told to.
pub enum Allowance {
    Everything,
    Granted(Grant),
    Visible(Visible),
}

impl Allowance {
    pub fn of_this_process() -> Self {
        let visible = || Visible::from_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into()));
        Grant::of_this_task().map(Self::Granted).or_else(|| visible().map(Self::Visible)).unwrap_or(Self::Everything)
    }

    /// Those that limit it outside a scheduler's job, with their values.
    pub fn variables(&self) -> Option<String> {
        if let Self::Visible(visible) = self { Some(visible.settings()) } else { None }
    }
}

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

/// The number that `device` takes for an adapter's card.
pub fn number_of(adapter: &Adapter) -> Option<usize> {
    all().iter().position(|card| card.get_info() == adapter.get_info())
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
    DeviceInfo { kind: "gpu".into(), name: name_of(&info), software: info.device_type == DeviceType::Cpu }
}

fn name_of(info: &AdapterInfo) -> String {
    format!("{} ({:?})", info.name, info.backend)
}

/// The adapters that `wanted` stands for, as [`places`] reads it.
pub fn choose(wanted: Option<&str>, allowance: &Allowance) -> Result<Vec<(Adapter, Identity)>> {
    let adapters = every_adapter();
    let infos: Vec<AdapterInfo> = adapters.iter().map(Adapter::get_info).collect();
    let identified = |place: usize| {
        let first = Identity { info: infos[place].clone(), nth: 0 };
        let nth = adapters[..place].iter().filter(|adapter| first.fits(adapter)).count();
        (adapters[place].clone(), Identity { nth, ..first })
    };
    Ok(places(&infos, wanted, allowance)?.into_iter().map(identified).collect())
}

/// `wanted` is `all`, or a list of cards' numbers and parts of adapters' names. By default the cards are those that a
/// scheduler has granted or a variable has left visible, or else the discrete ones, or else the first.
fn places(infos: &[AdapterInfo], wanted: Option<&str>, allowance: &Allowance) -> Result<Vec<usize>> {
    let cards = distinct((0..infos.len()).collect(), |&at| infos[at].clone());
    let of_type = |fits: fn(DeviceType) -> bool| -> Vec<usize> {
        cards.iter().copied().filter(|&at| fits(infos[at].device_type)).collect()
    };
    let (hardware, discrete) =
        (of_type(|kind| kind != DeviceType::Cpu), of_type(|kind| kind == DeviceType::DiscreteGpu));
    let wants_all = wanted.is_some_and(|wanted| wanted.trim().eq_ignore_ascii_case("all"));
    match (wanted.filter(|_| !wants_all), allowance) {
        // Unless a control group hides them, the node's GPUs can be seen by a job that has no right to them.
        (None, Allowance::Granted(grant)) if grant.is_empty() && !hardware.is_empty() => {
            Err(bad_input!("this job was given no GPU: ask for one with --gres=gpu:1, or name one with {DEVICE}"))
        }
        (None, Allowance::Granted(grant)) if !grant.is_empty() => {
            Ok(grant.cards(hardware.len())?.into_iter().map(|number| cards[number]).collect())
        }
        _ if cards.is_empty() => Err(Error::Device(format!("no usable GPU was found: {WHAT_TO_INSTALL}"))),
        (None, Allowance::Visible(visible)) if !wants_all => {
            let numbered = if hardware.is_empty() { &cards } else { &hardware };
            let left = visible.among(&Vec::from_iter(numbered.iter().map(|&at| &infos[at])), uuid_of);
            require!(!left.is_empty(), "{} leaves no GPU to use, unless {DEVICE} names one", visible.settings());
            Ok(left.into_iter().map(|nth| numbered[nth]).collect())
        }
        (None, _) => {
            let chosen = if wants_all { hardware } else { discrete };
            Ok(if chosen.is_empty() { vec![cards[0]] } else { chosen })
        }
        (Some(list), _) => {
            let place_of = |item: &str| {
                let named = |info: &AdapterInfo| name_of(info).to_lowercase().contains(&item.to_lowercase());
                let numbered = item.parse().ok().and_then(|number: usize| cards.get(number).copied());
                numbered
                    .or_else(|| infos.iter().position(named).filter(|_| item.len() > 2))
                    .ok_or_else(|| bad_input!("no GPU matches {DEVICE} {}; see {DEVICES}", quoted(item)))
            };
            require!(list.split(',').count() <= MAX_CARDS, "{DEVICE} takes at most {MAX_CARDS} cards");
            // A name may have a comma of its own.
            place_of(list).map(|place| vec![place]).or_else(|_| list.split(',').map(str::trim).map(place_of).collect())
        }
    }
}

/// The cards that this process has a right to.
pub fn allowed(allowance: &Allowance) -> Vec<Adapter> {
    match allowance {
        Allowance::Everything => all(),
        _ => choose(None, allowance).into_iter().flatten().map(|(adapter, _)| adapter).collect(),
    }
}

/// The numbers of the cards that the backend `auto` takes.
#[cfg(feature = "cli")]
pub fn automatic() -> Vec<usize> {
    let infos: Vec<AdapterInfo> = all().iter().map(Adapter::get_info).collect();
    let chosen = places(&infos, None, &Allowance::of_this_process()).unwrap_or_default();
    chosen.into_iter().filter(|&at| infos[at].device_type != DeviceType::Cpu).collect()
}

/// The GPUs that can be used, in the order that `--device` numbers them, and then the CPU.
pub fn devices() -> Vec<DeviceInfo> {
    all().iter().map(describe).chain([super::cpu::info()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_every_discrete_card_and_a_list_is_taken_as_given() {
        let card = |(at, (kind, name)): (usize, &(DeviceType, &str))| AdapterInfo {
            name: (*name).into(),
            device_pci_bus_id: at.to_string(),
            ..AdapterInfo::new(*kind, Backend::Vulkan)
        };
        let kinds = [
            (DeviceType::DiscreteGpu, "RTX 4090"),
            (DeviceType::DiscreteGpu, "RTX 4090"),
            (DeviceType::IntegratedGpu, "Iris"),
            (DeviceType::Cpu, "llvmpipe (LLVM 15, 256 bits)"),
        ];
        let infos: Vec<AdapterInfo> = kinds.iter().enumerate().map(card).collect();
        for (wanted, expected) in [
            (None, vec![0, 1]),
            (Some("All"), vec![0, 1, 2]),
            (Some("1, 1,0"), vec![1, 1, 0]),
            (Some("iris,4090"), vec![2, 0]),
            (Some("LLVM 15, 256"), vec![3]),
        ] {
            assert_eq!(places(&infos, wanted, &Allowance::Everything).unwrap(), expected, "{wanted:?}");
        }
        let only = |list: &str| Allowance::Visible(Visible::from_variables(|_| Some(list.into())).unwrap());
        for (wanted, list, expected) in
            [(None, "1", vec![1]), (Some("0"), "1", vec![0]), (Some("all"), "", vec![0, 1, 2])]
        {
            assert_eq!(places(&infos, wanted, &only(list)).unwrap(), expected, "{wanted:?} {list}");
        }
        assert!(places(&infos, None, &only("3")).unwrap_err().to_string().contains("leaves no GPU"));
        assert_eq!(places(&infos[2..], None, &Allowance::Everything).unwrap(), [0]);
        assert_eq!(places(&infos[3..], Some("all"), &Allowance::Everything).unwrap(), [0]);
        for (wanted, cause) in [("0,7", "'7'"), ("0,", "''"), (&["0"; 65].join(","), "at most 64")] {
            assert!(
                places(&infos, Some(wanted), &Allowance::Everything).unwrap_err().to_string().contains(cause),
                "{wanted}"
            );
        }
    }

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
