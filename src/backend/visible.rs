//! The cards that `CUDA_VISIBLE_DEVICES` and AMD's like variables leave to this process. Vulkan itself ignores them.

use wgpu::AdapterInfo;

use crate::error::quoted;

const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;
const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const HIP: &str = "HIP_VISIBLE_DEVICES";
const ROCR: &str = "ROCR_VISIBLE_DEVICES";

/// Each variable's value, if it is set.
#[derive(Debug)]
pub struct Visible {
    cuda: Option<String>,
    hip: Option<String>,
    rocr: Option<String>,
}

/// Such as `GPU-5e1c…`. wgpu does not give it, and on Linux NVIDIA's driver does.
pub fn uuid_of(card: &AdapterInfo) -> Option<String> {
    let text = std::fs::read_to_string(format!("/proc/driver/nvidia/gpus/{}/information", card.device_pci_bus_id));
    text.ok()?.lines().find_map(|line| Some(line.strip_prefix("GPU UUID:")?.trim().to_owned()))
}

impl Visible {
    /// `None` if none of them is set.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let [cuda, hip, rocr] = [CUDA, HIP, ROCR].map(variable);
        (cuda.is_some() || hip.is_some() || rocr.is_some()).then_some(Self { cuda, hip, rocr })
    }

    /// The variables with their values, for a message.
    pub fn settings(&self) -> String {
        let each = [(CUDA, &self.cuda), (HIP, &self.hip), (ROCR, &self.rocr)].into_iter();
        Vec::from_iter(each.filter_map(|(name, list)| Some(format!("{name}={}", quoted(list.as_ref()?)))))
            .join(" with ")
    }

    /// The places of those that may be used, among `cards` in the order of the PCI bus.
    pub fn among(&self, cards: &[&AdapterInfo], uuid_of: impl Fn(&AdapterInfo) -> Option<String>) -> Vec<usize> {
        // As in CUDA, a list ends at its first entry that names no card, such as -1.
        let listed = |places: Vec<usize>, list: Option<&String>| {
            let Some(list) = list else { return places };
            let named = |entry: &str| {
                let has_uuid = |&&at: &&usize| uuid_of(cards[at]).is_some_and(|uuid| uuid.starts_with(entry));
                match entry.parse::<usize>() {
                    Ok(number) => places.get(number).copied(),
                    Err(_) => places.iter().find(has_uuid).copied().filter(|_| entry.len() > "GPU-".len()),
                }
            };
            list.split(',').map(str::trim).map_while(named).collect()
        };
        // Each variable numbers its own maker's cards. HIP's numbers those that ROCr's has left.
        let made_by = |maker: u32| Vec::from_iter((0..cards.len()).filter(|&at| cards[at].vendor == maker));
        let (nvidia, amd) = (made_by(NVIDIA), made_by(AMD));
        let [cuda, hip, rocr] = [&self.cuda, &self.hip, &self.rocr].map(Option::as_ref);
        // HIP takes CUDA's variable in place of its own.
        let hip = hip.or(cuda.filter(|_| nvidia.is_empty()));
        let of_nvidia = (cuda.is_some() && !nvidia.is_empty()).then(|| listed(nvidia, cuda));
        let of_amd = (hip.or(rocr).is_some() && !amd.is_empty()).then(|| listed(listed(amd, rocr), hip));
        let mut places = match (of_nvidia, of_amd) {
            (None, None) => listed((0..cards.len()).collect(), cuda.or(hip).or(rocr)),
            (of_nvidia, of_amd) => of_nvidia.into_iter().chain(of_amd).flatten().collect(),
        };
        places.sort_unstable();
        places.dedup();
        places
    }
}

#[cfg(test)]
mod tests {
    use wgpu::{Backend, DeviceType};

    use super::*;

    const INTEL: u32 = 0x8086;

    fn places(makers: &[u32], variables: &[(&str, &str)]) -> Vec<usize> {
        let card = |(at, &vendor): (usize, &u32)| AdapterInfo {
            vendor,
            device_pci_bus_id: at.to_string(),
            ..AdapterInfo::new(DeviceType::DiscreteGpu, Backend::Vulkan)
        };
        let cards = Vec::from_iter(makers.iter().enumerate().map(card));
        let value = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|pair| pair.1.into());
        let uuid_of = |card: &AdapterInfo| Some(format!("GPU-{}f-77", card.device_pci_bus_id));
        Visible::from_variables(value).unwrap().among(&Vec::from_iter(&cards), uuid_of)
    }

    #[test]
    fn a_list_is_read_as_cuda_reads_it() {
        for (list, expected) in [
            ("2", &[2][..]),
            ("3, 1,1", &[1, 3]),
            ("", &[]),
            ("-1", &[]),
            ("NoDevFiles", &[]),
            ("4", &[]),
            ("0,-1,2", &[0]),
            ("GPU-2f,GPU-0f-77", &[0, 2]),
            ("GPU-9", &[]),
            ("MIG-2f", &[]),
        ] {
            assert_eq!(places(&[NVIDIA; 4], &[(CUDA, list)]), expected, "{list}");
        }
    }

    #[test]
    fn each_variable_numbers_its_own_makers_cards() {
        let mixed = [AMD, NVIDIA, INTEL, NVIDIA, AMD];
        assert_eq!(places(&mixed, &[(CUDA, "1")]), [3]);
        assert_eq!(places(&mixed, &[(HIP, "1")]), [4]);
        assert_eq!(places(&mixed, &[(CUDA, "0"), (ROCR, "0")]), [0, 1]);
        assert_eq!(places(&mixed, &[(CUDA, "")]), [0; 0]);
        assert_eq!(places(&[AMD; 4], &[(ROCR, "2,3"), (HIP, "1")]), [3]);
        assert_eq!(places(&[AMD; 4], &[(CUDA, "2")]), [2]);
        assert_eq!(places(&[NVIDIA; 2], &[(CUDA, "1"), (HIP, "")]), [1]);
        assert_eq!(places(&[INTEL; 2], &[(CUDA, "1")]), [1]);
        assert_eq!(places(&[NVIDIA; 2], &[(ROCR, "")]), [0; 0]);
    }
}
