use itertools::Itertools;

use crate::api::{Link, SymbolId, Timeline, in_memory::Snapshot};
use crate::packages::Package;
use crate::snapshots::CallShape;

const MAGIC: &str = "dslcheck-signatures";

/// The input is the DSL's file and then quack's. Whatever opens can be asked about all its names,
/// and what the store writes of it opens again and does not change when written a second time.
pub fn snapshots(input: &[u8]) -> bool {
    let _ = Snapshot::parse(input, Package::DSL);
    let text = String::from_utf8_lossy(input);
    let mut opened = Vec::new();
    for (file, package) in text.split(MAGIC).skip(1).zip(Package::BASE) {
        let open = |text: &str| Snapshot::parse(text.as_bytes(), package);
        let Ok(snapshot) = open(&signed(file)) else { return false };
        if let Ok(written) = snapshot.rewritten() {
            assert_eq!(open(&written).unwrap().rewritten().unwrap(), written);
        }
        opened.push(snapshot);
    }
    let is_accepted = !opened.is_empty();
    let timeline = Snapshot::timeline(opened);
    for module in timeline.modules() {
        ask(&timeline, module, timeline.follow(module), 2);
    }
    is_accepted
}

/// With the right checksum, without which no mutation would get past the header.
fn signed(file: &str) -> String {
    let Some((format, package, _, body)) = file.splitn(4, '\n').collect_tuple() else {
        return file.into();
    };
    format!("{MAGIC}{format}\n{package}\nchecksum\t{:x}\n{body}", crc32fast::hash(body.as_bytes()))
}

fn ask(timeline: &Timeline, key: &str, id: SymbolId, depth: usize) {
    let call = CallShape { positional: 1, keywords: vec!["loc".into()], ..CallShape::default() };
    assert!(timeline.rejecting(id, &call).is_subset(&timeline[id].present));
    for (_, callable) in timeline.callables(id) {
        if let Ok(Some(signature)) = callable.bind(&call) {
            signature.abridged(40, &[]);
        }
    }
    timeline.import_failures(id);
    timeline.call_failures(id);
    timeline.calls_on_self(id);
    timeline.attribute(timeline.link(id, Link::Result), "absent");
    if depth == 0 {
        return;
    }
    let (separator, owner) =
        if key.contains(':') { ('.', timeline.link(id, Link::Declared)) } else { (':', id) };
    for name in timeline.names_under(key) {
        ask(
            timeline,
            &format!("{key}{separator}{name}"),
            timeline.attribute(owner, &name),
            depth - 1,
        );
    }
}
