//! The names that GPUs are sold under.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use super::Arch;

/// The GPUs of one compute capability.
struct Model {
    number: u32,
    family: &'static str,
    /// How a report names those affected.
    best_known: &'static str,
    /// Separated by commas. Variants that share the capability, such as Ti and Super, are left out.
    products: &'static str,
}

const fn model(
    number: u32,
    family: &'static str,
    best_known: &'static str,
    products: &'static str,
) -> Model {
    Model { number, family, best_known, products }
}

/// The families are named as in `TORCH_CUDA_ARCH_LIST`. The mobile Quadros of Maxwell go by their
/// chips: published lists have the M620 at 5.2, and the M3000M to M5000M at 5.0.
#[rustfmt::skip]
const MODELS: [Model; 22] = [
    model(35, "Kepler", "Tesla K20, K40", "Tesla K20, Tesla K40, 910M"),
    model(37, "Kepler+Tesla", "Tesla K80", "Tesla K80"),
    model(50, "Maxwell", "GTX 750, Quadro K2200",
        "GTX 745, GTX 750, GTX 850M, GTX 950M, GTX 960M, 830M, 840M, 930M, 940M, 920MX, 930MX, \
         940MX, MX110, MX130, NVS 810, Quadro K620, Quadro K620M, Quadro K1200, Quadro K2200, \
         Quadro M500M, Quadro M520, Quadro M600M, Quadro M620, Quadro M1000M, Quadro M1200, \
         Quadro M2000M, Tesla M10"),
    model(52, "Maxwell", "GTX 900 series, Tesla M40, M60",
        "GTX 950, GTX 960, GTX 970, GTX 980, GTX 965M, GTX 970M, GTX 980M, GTX Titan X, \
         Titan X Maxwell, GTX 900 series, Quadro M2000, Quadro M2200, Quadro M3000M, \
         Quadro M4000, Quadro M4000M, Quadro M5000, Quadro M5000M, Quadro M5500M, Quadro M6000, \
         Tesla M4, Tesla M6, Tesla M40, Tesla M60"),
    model(53, "Maxwell+Tegra", "Jetson Nano, TX1", "Jetson Nano, Jetson TX1, Tegra X1"),
    model(60, "Pascal", "Tesla P100", "Tesla P100, Quadro GP100"),
    model(61, "Pascal", "GTX 10 series, Tesla P4, P40",
        "GT 1010, GT 1030, GTX 1050, GTX 1060, GTX 1070, GTX 1080, GTX 10 series, MX150, MX230, \
         MX250, MX330, MX350, Titan X Pascal, Titan Xp, Quadro P400, Quadro P500, Quadro P520, \
         Quadro P600, Quadro P620, Quadro P1000, Quadro P2000, Quadro P2200, Quadro P3000, \
         Quadro P3200, Quadro P4000, Quadro P4200, Quadro P5000, Quadro P5200, Quadro P6000, \
         Tesla P4, Tesla P6, Tesla P40, P102-100, P104-100, P106-100"),
    model(62, "Pascal+Tegra", "Jetson TX2", "Jetson TX2, Jetson TX2 NX, Tegra X2"),
    model(70, "Volta", "V100, Titan V", "Tesla V100, Tesla V100S, Titan V, Quadro GV100"),
    model(72, "Volta+Tegra", "Jetson Xavier",
        "Jetson Xavier, Jetson AGX Xavier, Jetson Xavier AGX, Jetson Xavier NX"),
    model(75, "Turing", "T4, RTX 20 series, GTX 16 series",
        "GTX 1630, GTX 1650, GTX 1660, MX450, MX550, RTX 2060, RTX 2070, RTX 2080, Titan RTX, \
         Quadro RTX 3000, Quadro RTX 4000, Quadro RTX 5000, Quadro RTX 6000, Quadro RTX 8000, \
         RTX 8000, T400, T400E, T500, T550, T600, Quadro T1000, T1200, Quadro T2000, Tesla T4, T4G, \
         Tesla T10, CMP 30HX, CMP 40HX, CMP 50HX, DGX Display, Matrox D-Series D2450, \
         Matrox D-Series D2480, GTX 16 series, RTX 20 series"),
    model(80, "Ampere", "A100, A30",
        "A30, A30X, A100, A100X, A800, AX800, CMP 170HX, A100-PG509-200, PG506-232, PG509-210"),
    model(86, "Ampere", "RTX 30 series, RTX A2000 to A6000, A10, A40",
        "RTX 2050, MX570, RTX 3050, RTX 3060, RTX 3070, RTX 3080, RTX 3090, RTX A400, RTX A500, \
         RTX A1000, RTX A2000, RTX A3000, RTX A4000, RTX A4500, RTX A5000, RTX A5500, RTX A6000, \
         A2, A10, A10G, A10M, A16, A40, CMP 70HX, CMP 90HX, MX570 A, RTX A4000H, RTX 30 series"),
    model(87, "Ampere+Tegra", "Jetson Orin",
        "Jetson Orin, Jetson AGX Orin, Jetson Orin AGX, Jetson Orin NX, Jetson Orin Nano"),
    model(89, "Ada", "RTX 40 series, RTX 6000 Ada, L4, L40S",
        "RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090, RTX 500 Ada, RTX 1000 Ada, \
         RTX 2000 Ada, RTX 2000E Ada, RTX 3000 Ada, RTX 3500 Ada, RTX 4000 Ada, RTX 4500 Ada, \
         RTX 5000 Ada, RTX 5880 Ada, RTX 6000 Ada, L2, L4, L20, L40, L40S, RTX 3050 A, \
         RTX 40 series"),
    model(90, "Hopper", "H100, H200, GH200", "H20, H100, H200, H800, GH200, Grace Hopper"),
    model(100, "Blackwell", "B200, GB200", "B100, B200, GB200"),
    model(103, "Blackwell", "B300, GB300", "B300, GB300"),
    model(107, "Rubin", "Rubin", ""),
    model(110, "Blackwell+Tegra", "Jetson Thor",
        "Jetson Thor, Jetson AGX Thor, Jetson T4000, Jetson T5000"),
    model(120, "Blackwell", "RTX 50 series, RTX PRO 6000",
        "RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX 5090, RTX PRO 500, RTX PRO 1000, \
         RTX PRO 2000, RTX PRO 3000, RTX PRO 4000, RTX PRO 4500, RTX PRO 5000, RTX PRO 6000, \
         RTX 50 series"),
    model(121, "Blackwell", "DGX Spark", "DGX Spark, GB10"),
];

/// Capabilities that nvcc has built for, and that no product above is listed under.
const UNSOLD: [u32; 4] = [30, 32, 88, 101];

/// Words of a full name that never decide the capability.
const VARIANTS: &str = "nvidia geforce gpu ti super d v2 laptop mobile max q with design sff \
                        generation edition workstation server blackwell lovelace pcie nvl nvl72 \
                        sxm sxm2 sxm3 sxm4 sxm5 sxm6 hbm2 hbm2e hbm3 hbm3e 3e tensor core \
                        ac active dgxs fhhl mig nvgpu fe founders superchip developer kit \
                        embedded oem lc nvl16";

/// What people leave out at the start of a name.
const BRANDS: [&str; 6] = ["rtx", "gtx", "tesla", "quadro", "jetson", "dgx"];

/// What people put before a name: a former brand, or the system that the GPU is in.
const PREFIXES: [&str; 5] = ["tesla", "quadro", "dgx", "hgx", "grid"];

/// The numbers of the `GeForce` cards that are also sold as a Ti.
const WITH_TI: &str =
    "750 980 1050 1070 1080 1650 1660 2080 3050 3060 3070 3080 3090 4060 4070 5060 5070";

pub(crate) fn best_known(gpu: Arch) -> Option<&'static str> {
    MODELS.iter().find(|model| model.number == gpu.capability()).map(|model| model.best_known)
}

pub(super) fn capabilities() -> impl Iterator<Item = u32> {
    MODELS.iter().map(|model| model.number).chain(UNSOLD).sorted()
}

pub(super) fn family(name: &str) -> Vec<Arch> {
    let spaced = name.to_lowercase().replace(['-', '_'], " ");
    let name = match spaced.trim_start_matches("nvidia ") {
        "ada lovelace" | "lovelace" => "ada",
        "blackwell ultra" => return vec![Arch::plain(103)],
        name => name,
    };
    let members = MODELS.iter().filter(|model| model.family.eq_ignore_ascii_case(name));
    members.map(|model| Arch::plain(model.number)).collect()
}

pub(super) fn product(name: &str) -> Option<Arch> {
    static KEYS: LazyLock<Vec<(String, u32)>> =
        LazyLock::new(|| listed().map(|(name, number)| (key(name), number)).collect());
    // `5.0 8.0` is a list of capabilities, though its digits spell an RTX 5080.
    if !name.contains(char::is_alphabetic) && name.contains(['.', ' ']) {
        return None;
    }
    // These lose what sets them apart with their variant or their brand.
    let wanted = match key(name) {
        key if key == "rtx6000" && name.to_lowercase().contains("6000d") => "rtxpro6000".into(),
        key if key == "titanx" && name.trim().eq_ignore_ascii_case("nvidia titan x") => {
            "titanxpascal".into()
        }
        key => key,
    };
    let is_short_for = |full: &str| {
        // "RTX 4000" alone may be a Quadro, an Ada or a PRO, and "Titan X" a Maxwell or a Pascal.
        let is_ambiguous = full.starts_with("quadrortx") || full == "gtxtitanx";
        !is_ambiguous && BRANDS.iter().any(|brand| full.strip_prefix(brand) == Some(&wanted))
    };
    let is_branded = |full: &str| PREFIXES.iter().any(|it| wanted.strip_prefix(it) == Some(full));
    let found = KEYS
        .iter()
        .find(|(full, _)| *full == wanted)
        .or_else(|| KEYS.iter().find(|(full, _)| is_short_for(full) || is_branded(full)));
    // "H100 Blackwell" is a list of two, not a variant of the first.
    let is_list = |gpu: &Arch| name.to_lowercase().contains("blackwell") && gpu.family() < 10;
    found.map(|(_, number)| Arch::plain(*number)).filter(|gpu| !is_list(gpu))
}

/// The products and families that a name may have been meant for, the likeliest first.
pub(super) fn near(name: &str) -> Vec<String> {
    let wanted = key(name);
    let names = listed().map(|(name, _)| name).chain(MODELS.iter().map(|model| model.family));
    let scored = names.unique().filter_map(|name| {
        let full =
            Some(key(name)).filter(|key| !key.is_empty()).unwrap_or_else(|| name.to_lowercase());
        let is_part = wanted.len() >= 4
            && (full.contains(&wanted) || full.replace("rtxpro", "rtx") == wanted);
        let edits = if is_part { 0 } else { strsim::damerau_levenshtein(&full, &wanted) };
        // Of equally close names, one that begins alike is likelier.
        let start = full.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count();
        (edits <= (wanted.len() / 3).clamp(1, 3)).then_some((edits, usize::MAX - start, name))
    });
    let scored = scored.sorted().collect_vec();
    let closest = scored.iter().take_while(|(edits, ..)| *edits == scored[0].0);
    let ending = name.rsplit(|letter: char| letter.is_ascii_digit()).next().unwrap_or("");
    let wants_ti = ending.trim_start().starts_with(['t', 'T']);
    let spelled = |name: &str| {
        let has_ti = name.split(' ').any(|word| WITH_TI.split(' ').contains(word));
        if wants_ti && has_ti { format!("{name} Ti") } else { name.into() }
    };
    closest.take(4).map(|(.., name)| spelled(name)).collect()
}

fn listed() -> impl Iterator<Item = (&'static str, u32)> {
    let names = MODELS
        .iter()
        .flat_map(|model| model.products.split(", ").zip([model.number].into_iter().cycle()));
    names.filter(|(name, _)| !name.is_empty())
}

/// A name without its letter case, spacing, memory size and variant.
fn key(name: &str) -> String {
    // A virtual GPU's profile, such as `8Q`, is its share of the memory.
    static SIZE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[^a-z\d]\d{1,3}(?: ?gb|[gqc])(?:\b|_)").expect("the pattern is valid")
    });
    static TRAILING_PRO: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\d+) ?pro\b").expect("the pattern is valid"));
    let lower = name.to_lowercase();
    let without_size = SIZE.replace_all(&lower, " ");
    let reordered = TRAILING_PRO.replace(&without_size, "pro $1");
    let words = reordered.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| !VARIANTS.split(' ').contains(word));
    let attached = |word| {
        let word: &str = word;
        let bare = ["super", "ti", "d"].iter().fold(word, |word, end| word.trim_end_matches(end));
        if bare.ends_with(|last: char| last.is_ascii_digit()) { bare } else { word }
    };
    words.map(attached).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_product_resolves_to_its_own_capability() {
        for (name, number) in listed() {
            assert_eq!(product(name), Some(Arch::plain(number)), "{name}");
        }
    }
}
