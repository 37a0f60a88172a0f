//! What a name in the project's code says about architectures.

use std::sync::LazyLock;

use crate::gpu::Arch;

const ARCHITECTURE_WORDS: [&str; 7] =
    ["arch", "archs", "capability", "capabilities", "cc", "ccs", "capacity"];
const GENERATIONS: [(&str, &[u32]); 5] = [
    ("ampere", &[80, 86, 87]),
    ("ada", &[89]),
    ("hopper", &[90]),
    ("blackwell", &[100, 103]),
    ("rubin", &[107]),
];
const PRODUCTS: [&str; 15] = [
    "a100", "a800", "b100", "b200", "b300", "gb10", "gb200", "gb300", "gh200", "h20", "h100",
    "h200", "h800", "l40s", "rtx",
];
/// What only some architectures have, and code may do without.
const OPTIONS: [&str; 5] = ["2cta", "clc", "cluster", "pdl", "tma"];
const TENSOR_CORES: [&str; 4] = ["tcgen05", "tmem", "umma", "wgmma"];
const QUESTIONS: [&str; 13] = [
    "available",
    "check",
    "enable",
    "enabled",
    "has",
    "have",
    "is",
    "on",
    "require",
    "requires",
    "support",
    "supported",
    "supports",
];

fn words(name: &str) -> impl Iterator<Item = &str> + Clone {
    name.split('_').filter(|word| !word.is_empty())
}

fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).any(|word| wanted.iter().any(|one| one.eq_ignore_ascii_case(word)))
}

/// The digits and the letter of a word such as `sm90a` or `sm12x`.
fn numbered(word: &str) -> Option<(u32, &str)> {
    let rest =
        word.get(..2).filter(|start| start.eq_ignore_ascii_case("sm")).map(|_| &word[2..])?;
    let digits = rest.trim_end_matches(char::is_alphabetic);
    Some((digits.parse().ok().filter(|number| *number < 1000)?, &rest[digits.len()..]))
}

fn generation(word: &str) -> Option<&'static [u32]> {
    GENERATIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, its)| *its)
}

/// Whether a text such as `sm_100a`, `sm_10` or `NVIDIA B200` is what a GPU may be called.
pub(crate) fn spells_gpu(text: &str) -> bool {
    let target = text.strip_prefix("sm_").or(text.strip_prefix("compute_"));
    let is_gpu = |word| numbered(word).is_some() || generation(word).is_some();
    target.is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()))
        || text.split([' ', '-']).any(|word| is_gpu(word) || has_word(word, &PRODUCTS))
}

/// Whether it names an architecture, a generation, a product or one of their instructions.
pub(crate) fn mentions_hardware(name: &str) -> bool {
    words(name).any(|word| numbered(word).is_some() || generation(word).is_some())
        || has_word(name, &PRODUCTS)
        || has_word(name, &OPTIONS)
        || has_word(name, &TENSOR_CORES)
}

/// Such as `arch`, `device_capability` or `sm_version`: it holds an architecture, or tests one.
pub(crate) fn holds_architecture(name: &str) -> bool {
    let is_number = || {
        let is_about = |word: &str| has_word(word, &["sm", "get", "version", "major", "minor"]);
        has_word(name, &["sm"]) && words(name).all(is_about)
    };
    // A capacity is a capability only on a device.
    let is_room = || has_word(name, &["capacity"]) && !has_word(name, &["device"]);
    has_word(name, &ARCHITECTURE_WORDS) && !is_room() || is_number()
}

/// Such as `is_sm90a_supported`, `has_tcgen05` or `use_pdl`.
pub(crate) fn is_question(name: &str) -> bool {
    let is_asked = has_word(name, &QUESTIONS);
    let is_choice = has_word(name, &["use"]) && has_word(name, &OPTIONS);
    is_asked && (mentions_hardware(name) || has_word(name, &["sm"])) || is_choice
}

/// Such as `supports_prefill` or `is_fused_available`.
pub(crate) fn asks_for_support(name: &str) -> bool {
    has_word(name, &["available", "support", "supported", "supports"])
}

fn key_words() -> impl Iterator<Item = &'static str> {
    let listed =
        [&ARCHITECTURE_WORDS[..], &PRODUCTS, &OPTIONS, &TENSOR_CORES].into_iter().flatten();
    listed.chain(GENERATIONS.iter().map(|(name, _)| name)).copied()
}

pub(crate) fn is_architectural(name: &str) -> bool {
    // Every name in the project comes here, and few have one of the words that both kinds need.
    // For each first letter, this has a bit for each length that such a word may have. That is more
    // than twice as fast as comparing with every word.
    static LENGTHS: LazyLock<[u64; 256]> = LazyLock::new(|| {
        let mut lengths = [0; 256];
        for word in key_words() {
            lengths[usize::from(word.as_bytes()[0])] |= 1 << word.len();
        }
        lengths
    });
    let is_promising = |word: &[u8]| match word {
        [b's' | b'S', b'm' | b'M'] | [b's' | b'S', b'm' | b'M', b'0'..=b'9', ..] => true,
        [first, ..] if word.len() < 64 => {
            LENGTHS[usize::from(first.to_ascii_lowercase())] >> word.len() & 1 == 1
                && key_words().any(|key| key.as_bytes().eq_ignore_ascii_case(word))
        }
        _ => false,
    };
    name.as_bytes().split(|byte| *byte == b'_').any(is_promising)
        && (holds_architecture(name) || is_question(name))
}

/// What a function of such a name answers on a GPU, where libraries agree on that.
pub(crate) fn answer(name: &str, gpu: Arch) -> Option<bool> {
    let mut named =
        words(name).filter(|word| numbered(word).is_some() || generation(word).is_some());
    let (Some(word), None) = (named.next(), named.next()) else { return None };
    let is_floor = has_word(name, &["later", "newer", "above", "higher", "plus", "least"]);
    let fillers =
        ["is", "on", "supported", "available", "gpu", "device", "arch", "family", "or", "at"];
    let strangers =
        words(name).filter(|other| *other != word && !has_word(other, &fillers)).count();
    if strangers != usize::from(is_floor) {
        return None;
    }

    let own = gpu.capability();
    if let Some(members) = generation(word) {
        return match own {
            _ if own < members[0] => Some(false),
            _ if is_floor || members.contains(&own) => Some(true),
            // Libraries disagree on what else is Blackwell, and on whether Ada is Ampere.
            _ if members[0] == 100 || gpu.family() == members[0] / 10 => None,
            _ => (!has_word(name, &["supported"])).then_some(false),
        };
    }
    let (number, letter) = numbered(word)?;
    let is_family = letter.eq_ignore_ascii_case("x");
    let first = Arch::plain(if is_family { number * 10 } else { number });
    match own {
        _ if own < first.capability() => Some(false),
        _ if is_floor || own == first.capability() => Some(true),
        _ if gpu.family() == first.family() => (is_family || letter == "f").then_some(true),
        _ => (!letter.is_empty() || !has_word(name, &["supported"])).then_some(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_architectures_are_taken_for_them() {
        for name in ["arch", "_get_device_arch", "sm_version", "IS_HOPPER", "use_pdl", "has_tmem"] {
            assert!(is_architectural(name), "{name}");
        }
        let generations = GENERATIONS.map(|(name, _)| name);
        for word in
            [&OPTIONS[..], &TENSOR_CORES, &generations, &ARCHITECTURE_WORDS, &PRODUCTS].concat()
        {
            assert!(is_architectural(&format!("has_device_{word}")), "{word}");
        }
        for name in ["sm_scale", "num_sms", "smem_capacity", "sm100_utils", "search", "is_causal"] {
            assert!(!is_architectural(name), "{name}");
        }
    }

    #[test]
    fn a_name_answers_only_where_it_leaves_no_doubt() {
        let answers = |name| [80, 90, 100, 103, 120].map(|gpu| answer(name, Arch::plain(gpu)));
        let (yes, no) = (Some(true), Some(false));
        assert_eq!(answers("is_sm90a_supported"), [no, yes, no, no, no]);
        assert_eq!(answers("is_sm90_supported"), [no, yes, None, None, None]);
        assert_eq!(answers("is_sm10x"), [no, no, yes, yes, no]);
        assert_eq!(answers("is_sm100_or_later"), [no, no, yes, yes, yes]);
        assert_eq!(answers("is_blackwell"), [no, no, yes, yes, None]);
        assert_eq!(answers("is_not_sm90"), [None; 5]);
    }
}
