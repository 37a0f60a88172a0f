//! `history` and `diff`. `tests/real/test_timeline.py` holds them against real releases.

use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{project, repository, run};

fn answer(folder: &Path, arguments: &[&str]) -> Value {
    let done = run(folder, &[arguments, &["--format", "json"]].concat());
    assert_eq!((done.status, &*done.stderr), (0, ""));
    let answer: Value = serde_json::from_str(&done.stdout).unwrap();
    assert_eq!(answer["schema"], 1);
    answer
}

fn story(name: &str) -> Value {
    answer(&repository(), &["history", name])["matches"][0].take()
}

/// The named fields of each item in a list.
fn columns(list: &Value, fields: &[&str]) -> Value {
    let row = |item: &Value| fields.iter().map(|field| item[field].clone()).collect::<Value>();
    list.as_array().unwrap().iter().map(row).collect()
}

fn changes_to(diff: &Value, symbol: &str, fields: &[&str]) -> Value {
    let changes = diff["changes"].as_array().unwrap().iter();
    columns(&changes.filter(|change| change["symbol"] == symbol).cloned().collect(), fields)
}

fn refusal(arguments: &[&str]) -> String {
    let done = run(&repository(), arguments);
    assert_eq!((done.status, &*done.stdout), (2, ""), "{arguments:?}");
    done.stderr
}

#[test]
fn history_takes_the_spellings_that_people_use() {
    for (spelling, symbol) in [
        ("nvvm.fmax", "cutlass._mlir.dialects.nvvm.fmax"),
        ("cutlass._mlir.dialects.nvvm.fmax", "cutlass._mlir.dialects.nvvm.fmax"),
        ("`nvvm.fmax(T.f32(), a, b)`", "cutlass._mlir.dialects.nvvm.fmax"),
        ("fmax", "cutlass.cute.arch.fmax"),
        ("@cute.jit", "cutlass.cute.jit"),
        ("cute.make_layout", "cutlass.cute.make_layout"),
        ("cutlass.cute.core:ThrMma", "cutlass.cute.core.ThrMma"),
        ("TiledMma.get_slice", "cutlass.cute.TiledMma.get_slice"),
        ("partition_A", "cutlass.cute.ThrMma.partition_A"),
        ("Float32.width", "cutlass.Float32.width"),
        ("T.f32", "cutlass._mlir.extras.types.f32"),
        ("sm90_utils.get_smem_store_op", "cutlass.utils.hopper_helpers.get_smem_store_op"),
        ("ampere_helpers", "cutlass.utils.ampere_helpers"),
        ("cutlass", "cutlass"),
        ("copy_utils.tiled_copy_2d", "quack.copy_utils.tiled_copy_2d"),
        // The package's function `rmsnorm` hides this module.
        ("quack.rmsnorm.rmsnorm_fwd", "quack.rmsnorm.rmsnorm_fwd"),
    ] {
        assert_eq!(story(spelling)["symbol"], symbol, "{spelling}");
    }
    let bare = answer(&repository(), &["history", "fmax"]);
    assert_eq!(bare["matches"][1]["symbol"], "cutlass._mlir.dialects.nvvm.fmax");
}

#[test]
fn history_gives_each_signature_its_releases_and_flavors() {
    let eras = &story("nvvm.fmax")["eras"];
    assert_eq!(eras[0]["releases"], "4.0.0 to 4.3.5, 4.4.0 to 4.5.3 (cu12)");
    assert!(eras[0]["signatures"][0].as_str().unwrap().starts_with("(res, a, b, *, c=None"));
    assert_eq!(eras[1]["releases"], "4.4.0 to 4.5.3 (cu13)");
    assert_eq!(eras[1]["builds"][0], json!({"version": "4.4.0", "flavor": "cu13"}));
    assert_eq!(eras[1]["changes"], json!(["drops `res`"]));

    let with_pre = answer(&repository(), &["history", "nvvm.fmax", "--pre"]);
    assert_eq!(with_pre["matches"][0]["eras"][1]["releases"], "4.4.0.dev1 to 4.5.3 (cu13)");
}

#[test]
fn history_shows_where_a_name_went() {
    let fragment = story("cute.make_fragment");
    let successor = "cutlass.cute.make_rmem_tensor";
    assert_eq!(
        columns(&fragment["eras"], &["exists", "deprecated", "replacement"]),
        json!([[true, false, null], [true, true, successor], [false, false, successor]])
    );
    assert_eq!(
        columns(&fragment["defined_in"], &["name", "releases"]),
        json!([["cutlass.cute.core", "4.0.0 to 4.2.1"], ["cutlass.cute.tensor", "4.3.0 to 4.5.3"]])
    );
    assert_eq!(
        columns(&story("base_dsl.Arch")["eras"], &["exists", "replacement"]),
        json!([[false, null], [true, null], [false, "cutlass.base_dsl.arch.Arch"], [true, null]])
    );
    let raising = &story("cute.experimental")["eras"][1];
    assert_eq!(raising["releases"], "4.4.0 to 4.5.3 (cu12)");
    assert!(raising["notes"][0].as_str().unwrap().ends_with("raises NotImplementedError"));
}

#[test]
fn a_miss_gets_near_matches() {
    for (name, expected) in [
        ("cute.make_layuot", "cutlass.cute.make_layout"),
        ("cute.fmax", "cutlass.cute.arch.fmax"),
        ("nvmm.fmax", "cutlass._mlir.dialects.nvvm.fmax"),
        ("thrmma", "cutlass.cute.ThrMma"),
        ("TiledMma.get_slise", "cutlass.cute.TiledMma.get_slice"),
    ] {
        let message = refusal(&["history", name]);
        assert!(message.lines().any(|line| line.trim() == expected), "{message}");
    }
    for name in [
        "",
        ".",
        "é\u{1b}[2J.<module>",
        "<witness>:x",
        &format!("{}nowhere", "cutlass.torch.".repeat(5000)),
    ] {
        let message = refusal(&["history", name]);
        assert!(message.contains("no known release has") && !message.contains('\u{1b}'));
    }
}

#[test]
fn diff_lists_each_kind_of_change() {
    let diff = answer(&repository(), &["diff", "nvidia-cutlass-dsl", "4.5.2", "4.6.0"]);
    let fields = ["kind", "flavors", "breaking", "details", "replacement"];
    let both = ["cu12", "cu13"];
    for (symbol, expected) in [
        (
            "cute.make_fragment",
            json!([["removed", both, true, [], "cutlass.cute.make_rmem_tensor"]]),
        ),
        ("cute.core.ThrMma", json!([["moved", both, true, [], "cutlass.cute.ThrMma"]])),
        (
            "_mlir.dialects.nvvm.fmax",
            json!([
                ["changed", ["cu12"], true, ["drops `res`", "adds optional `results`"], null],
                ["changed", ["cu13"], false, ["adds optional `results`"], null],
            ]),
        ),
        ("cute.acos", json!([["changed", both, true, ["renames `a` to `x`"], null]])),
        ("cute.testing.tune", json!([["deprecated", both, false, [], "cutlass.testing.tune"]])),
        ("cute.FastDivmodDivisor.divisor", json!([["added", ["cu12"], false, [], null]])),
        ("testing", json!([["added", both, false, [], null]])),
        // A part of a new module, another spelling of a change, and an unchanged name.
        ("testing.tune", json!([])),
        ("cute.tensor.make_fragment", json!([])),
        ("cute.make_layout", json!([])),
    ] {
        assert_eq!(changes_to(&diff, &format!("cutlass.{symbol}"), &fields), expected, "{symbol}");
    }
    assert_eq!(
        changes_to(&diff, "cutlass.cute.make_fragment", &["aliases"]),
        json!([[["cutlass.cute.tensor.make_fragment"]]])
    );
}

#[test]
fn a_diff_backwards_swaps_what_came_and_went() {
    let names = |old, new, kinds: &[&str]| {
        let diff = answer(&repository(), &["diff", "quack", old, new, "--all"]);
        let changes = diff["changes"].as_array().unwrap().iter();
        let wanted = changes.filter(|change| kinds.iter().any(|kind| change["kind"] == *kind));
        let spellings = wanted.flat_map(|change| {
            change["aliases"].as_array().unwrap().iter().chain([&change["symbol"]])
        });
        spellings.map(ToString::to_string).sorted().collect_vec()
    };
    let added = names("0.2.10", "0.3.11", &["added"]);
    assert!(added.len() > 100);
    assert_eq!(added, names("0.3.11", "0.2.10", &["removed", "moved"]));
    assert_eq!(answer(&repository(), &["diff", "quack", "0.5", "0.5.0"])["changes"], json!([]));
}

#[test]
fn a_diff_is_readable() {
    let text = run(&repository(), &["diff", "dsl", "4.5.2/cu12", "4.5.2/cu13"]).stdout;
    assert!(text.starts_with("nvidia-cutlass-dsl 4.5.2/cu12 to 4.5.2/cu13\n"));
    assert!(text.contains("\n  cutlass._mlir.dialects.nvvm.fmax: drops `res`\n"));
    // Only a name may be too long.
    let is_too_long = |line: &&str| line.len() > 100 && line.trim().contains(' ');
    assert_eq!(text.lines().find(is_too_long), None);
}

#[test]
fn used_by_keeps_what_the_project_uses_and_says_what_breaks() {
    let code = "\
import cutlass.cute as cute
from cutlass._mlir.dialects import nvvm
def f(a, b):
    if hasattr(cute, 'make_fragment'):
        cute.make_fragment(a, b)
    cute.core.ThrMma
    cute.make_layout(a), cute.no_such_name
    return nvvm.fmax(None, a, b)
";
    // The project's own pin must not hide the release that it is about to take.
    let folder = project(&[
        ("src/a.py", code),
        ("src/torn.py", "import cutlass\ndef ("),
        ("other.py", "from cutlass.cute.core import ThrCopy"),
        ("requirements.txt", "nvidia-cutlass-dsl==4.5.2"),
    ]);
    let arguments = ["diff", "dsl", "4.5.2", "4.6.0", "--used-by", "src"];
    let diff = answer(folder.path(), &arguments);
    let fmax = "cutlass._mlir.dialects.nvvm.fmax";
    let at = |line| json!([{"path": "src/a.py", "line": line}]);
    assert_eq!(
        columns(&diff["changes"], &["symbol"]),
        json!([["cutlass.cute.make_fragment"], ["cutlass.cute.core.ThrMma"], [fmax], [fmax]])
    );
    assert_eq!(diff["changes"][1]["uses"], at(6));
    assert_eq!(
        columns(&diff["usage"]["breaks"], &["rule", "flavors", "sites"]),
        json!([["bad-call", ["cu12"], at(8)], ["missing-name", ["cu12", "cu13"], at(6)]])
    );
    let text = run(folder.path(), &arguments).stdout;
    assert!(text.ends_with("do not parse: src/torn.py\nThe bump breaks 2 lines.\n"), "{text}");
}

#[test]
fn used_by_minds_the_pin_on_the_other_package() {
    let diff = |pin: &str| {
        let folder = project(&[("a.py", "import quack"), ("requirements.txt", pin)]);
        answer(folder.path(), &["diff", "dsl", "4.5.2", "4.6.0", "--used-by", "."])
    };
    let pinned = diff("quack-kernels==0.5.0");
    assert_eq!(pinned["usage"]["breaks"][0]["rule"], "broken-dependency");
    assert_eq!(diff("quack-kernels>=0.5.0")["usage"]["breaks"], json!([]));
    assert!(diff("quack-kernels==0.6.5")["notes"].to_string().contains("cannot be installed"));
}

#[test]
fn diff_refuses_what_it_cannot_compare() {
    for (arguments, expected) in [
        ("torch 1 2", "`torch` is not a tracked package"),
        ("dsl 4.5.2 latest", "`latest` is not a version"),
        ("dsl 4.5.2 4.5.9", "nearest known: 4.5.3 and 4.6.0.dev0"),
        ("dsl 4.5.2 99", "`dslcheck snapshot nvidia-cutlass-dsl==99`"),
        ("dsl 4.2.0/cu13 4.6.0", "4.2.0 has no flavor cu13"),
        ("dsl 4.2.0 4.3.0 --flavor cu13", "has the flavor cu13"),
        ("dsl 4.5.2 4.6.0 --used-by nowhere", "nowhere"),
    ] {
        let message = refusal(&["diff"].into_iter().chain(arguments.split(' ')).collect_vec());
        assert!(message.contains(expected), "{message}");
    }
}
