//! Saves and restores the interpreter's state, around code that is evaluated but does not run here.

use super::frame::Flow;
use super::{Activity, Interpreter};
use crate::analysis::uses::Doubt;
use crate::packages::{EnvSet, PerEnv};
use crate::snapshots::Exception;

pub(super) struct Checkpoint {
    flow: Flow,
    activity: Activity,
    diverted: EnvSet,
    breaks: PerEnv<Exception>,
    raises: PerEnv<Exception>,
    /// One for each frame.
    doubts: Vec<Doubt>,
}

impl Interpreter<'_> {
    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            flow: self.flow.clone(),
            activity: self.activity,
            diverted: self.diverted.clone(),
            breaks: self.breaks.clone(),
            raises: self.raises.clone(),
            doubts: self.frames.iter().map(|frame| frame.doubted.clone()).collect(),
        }
    }

    pub(super) fn restore(&mut self, saved: Checkpoint) {
        (self.flow, self.activity, self.diverted) = (saved.flow, saved.activity, saved.diverted);
        (self.breaks, self.raises) = (saved.breaks, saved.raises);
        for (frame, doubt) in self.frames.iter_mut().zip(saved.doubts) {
            frame.doubted = doubt;
        }
    }
}
