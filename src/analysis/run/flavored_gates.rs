//! Gates that let an architecture through in some environments, and turn it away in others.
//!
//! ```python
//! # With CUDA 12, `sm_110f` can be another name of `sm_101f`, which comes before `sm_103a`.
//! assert Arch.sm_100 <= target <= Arch.sm_110f
//! ```

use ruff_text_size::TextRange;

use super::Interpreter;
use crate::analysis::model::hardware;
use crate::analysis::targeting::{FlavoredGate, TargetRefusal};
use crate::analysis::value::Truth;
use crate::arch::names;
use crate::syntax;

impl Interpreter<'_> {
    /// Notes a test of the architecture whose answer for one GPU differs between environments.
    pub(super) fn note_flavored_gate(&mut self, range: TextRange, truth: &Truth) {
        let sides = [&truth.yes - &truth.no, &truth.no - &truth.yes];
        let mut targets = self.timeline.universe().targets();
        if !targets.any(|(_, own)| sides.iter().all(|side| side.intersects(&own))) {
            return;
        }
        let text = &self.program.project.file(self.module()).source.text[range];
        let is_about_gpu = |word: &str| {
            hardware::is_inquiry(word) || names::spells_gpu(word) || word.ends_with("major")
        };
        // `CUDA_VERSION.major` is no GPU's.
        let text = text.replace("VERSION.major", "");
        if syntax::words(&text).any(is_about_gpu) {
            let node = self.frame().node;
            self.record.gates.flavored.push(FlavoredGate { node, range, sides });
        }
    }

    /// Notes a `raise` or a failed `assert` to which only one side of such a gate leads.
    pub(super) fn note_refused_target(&mut self, statement: TextRange) {
        if !self.try_frames.is_empty() {
            return;
        }
        let node = self.frame().node;
        let gates = self.record.gates.flavored.iter().rev().take_while(|gate| gate.node == node);
        let mut refusals = Vec::new();
        for FlavoredGate { range, sides: [yes, no], .. } in gates {
            // Under an ordinary condition, the code may raise for another reason.
            let raising = if statement.contains_range(*range) {
                self.flow.reach.clone()
            } else {
                &self.flow.reach - &self.flow.conditional
            };
            for (_, own) in self.timeline.universe().targets() {
                let Some(refused) = (&raising & &own).non_empty() else { continue };
                let other =
                    [(yes, no), (no, yes)].into_iter().find(|(it, _)| refused.is_subset(it));
                if let Some(accepted) = other.and_then(|(_, other)| (other & &own).non_empty()) {
                    refusals.push(TargetRefusal { site: self.site(&refused, statement), accepted });
                }
            }
        }
        self.record.gates.refusals.append(&mut refusals);
    }
}
