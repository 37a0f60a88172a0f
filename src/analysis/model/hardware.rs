//! How host code asks which GPU it has, and how it spells the answer.

use std::sync::Arc;

use crate::analysis::value::{Atom, Value};
use crate::arch::names;
use crate::gpu::Arch;
use crate::packages::Universe;

const CAPABILITY_GETTERS: [&str; 4] = [
    "get_compute_capability",
    "get_device_capability",
    "get_device_capacity",
    "nvmlDeviceGetCudaComputeCapability",
];
const PROPERTY_GETTER: &str = "get_device_properties";
const NAME_GETTERS: [&str; 2] = ["get_device_name", "nvmlDeviceGetName"];
/// A smaller number is a major version.
const OLDEST: i64 = 50;
pub(in crate::analysis) const MAJORS: std::ops::RangeInclusive<i64> = 7..=12;

/// A value that the architecture decides.
pub(in crate::analysis) fn per_target(universe: &Universe, atom: impl Fn(Arch) -> Atom) -> Value {
    Value::per_env(universe.targets().map(|(arch, envs)| (envs, atom(arch))))
}

/// Whether code that uses this name may be asking about the GPU.
pub(in crate::analysis) fn is_inquiry(name: &str) -> bool {
    name == PROPERTY_GETTER
        || CAPABILITY_GETTERS.contains(&name)
        || NAME_GETTERS.contains(&name)
        || names::is_architectural(name)
}

/// Whether it is what a GPU may be called, or a list that has such a name.
pub(in crate::analysis) fn spells_gpu(atom: &Atom) -> bool {
    atom.as_text().is_some_and(names::spells_gpu)
        || atom.items().is_some_and(|items| items.iter().any(spells_gpu))
}

pub(super) fn major(arch: Arch) -> Atom {
    Atom::Int(arch.family().into())
}

pub(super) fn minor(arch: Arch) -> Atom {
    Atom::Int((arch.capability() % 10).into())
}

/// What a function of torch's, or of a library of kernels, gives on a GPU. They are known by name,
/// since few can be followed as far as the driver.
pub(in crate::analysis) fn inquiry(name: &str, argument: Option<&Atom>, gpu: Arch) -> Atom {
    let asked = || argument.and_then(capability);
    let listed = || argument?.items()?.iter().map(capability).collect::<Option<Vec<_>>>();
    let answer = match name {
        _ if CAPABILITY_GETTERS.contains(&name) => {
            return Atom::Tuple(Arc::new([major(gpu), minor(gpu)]));
        }
        PROPERTY_GETTER => return Atom::Device(gpu),
        "is_device_capability" => asked().map(|asked| gpu.capability() == asked.capability()),
        "is_device_capability_family" => asked().map(|asked| gpu.family() == asked.family()),
        "has_device_capability" => asked().map(|asked| gpu.capability() >= asked.capability()),
        "supported_compute_capability" => {
            listed().map(|listed| listed.iter().any(|one| one.capability() == gpu.capability()))
        }
        _ if names::is_question(name) => names::answer(name, gpu),
        _ => None,
    };
    answer.map_or(Atom::Opaque, Atom::Bool)
}

/// The architecture that a constant such as `120`, `(12, 0)` or `"sm_120a"` stands for.
pub(in crate::analysis) fn capability(atom: &Atom) -> Option<Arch> {
    let number = match (atom, atom.items()) {
        (Atom::Target(arch), _) => return Some(*arch),
        (Atom::Str(text), _) => i64::from(text.parse::<Arch>().ok()?.number),
        (Atom::Int(number), _) => *number,
        (_, Some([Atom::Int(major), Atom::Int(minor @ 0..10)])) => major.checked_mul(10)? + minor,
        _ => return None,
    };
    (OLDEST..MAJORS.end() * 10 + 10).contains(&number).then_some(())?;
    Some(Arch::plain(number.try_into().ok()?))
}

/// The family that a key in a table of kernels stands for.
pub(in crate::analysis) fn family(key: &Atom) -> Option<u32> {
    match key {
        Atom::Int(major) if MAJORS.contains(major) => u32::try_from(*major).ok(),
        _ => capability(key).map(Arch::family),
    }
}

/// An attribute of a device's properties, or of a capability that is a named tuple.
pub(super) fn attribute(owner: &Atom, name: &str) -> Atom {
    let arch = if let Atom::Device(gpu) = owner { Some(*gpu) } else { capability(owner) };
    match (arch, name) {
        (Some(arch), "major") => major(arch),
        (Some(arch), "minor") => minor(arch),
        (Some(_), "name") => Atom::Opaque,
        _ => Atom::Unknown,
    }
}

/// Whether what is worked out from it may tell architectures apart.
pub(in crate::analysis) fn is_telling(atom: &Atom) -> bool {
    match atom {
        Atom::Tuple(items) => !items.is_empty() && items.iter().all(is_telling),
        other => matches!(other, Atom::Int(_) | Atom::Str(_) | Atom::Target(_) | Atom::Opaque),
    }
}
