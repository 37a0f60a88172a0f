//! Runs a helper for its answer, or recalls what an equal call did.
//!
//! A call is recalled only where running it would give the same, so it does not matter which
//! thread got there first.

use std::mem::{replace, take};
use std::sync::{Arc, PoisonError, RwLock};

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Activity, Interpreter, Phase, Reading};
use crate::analysis::definitions::FunctionId;
use crate::analysis::targeting::ParameterKey;
use crate::analysis::uses::Doubt;
use crate::analysis::value::{Arguments, Atom, Value};
use crate::packages::{EnvSet, add_to, covered};
use crate::snapshots::Exception;

/// How many calls of one helper are kept, and how many statements one must run to be worth that.
const CALLS_KEPT: usize = 32;
const LEAST_STATEMENTS: usize = 6;

#[derive(Clone)]
pub(super) struct Answer {
    pub(super) value: Value,
    /// What it found out about the GPU, if it is a helper for that.
    pub(super) discovered: Option<Value>,
    /// Where it raises on purpose. A break that nothing caught does not count, lest it hide others.
    pub(super) ended: EnvSet,
    /// The packages decided some branch in it.
    pub(super) was_decided: bool,
}

/// What the helpers of the current call have come up against.
#[derive(Default)]
pub(super) struct InlineStats {
    /// The functions that were worth following.
    pub(super) functions: Vec<FunctionId>,
    /// How often a call was too deep to follow.
    pub(super) too_deep: usize,
    /// How often a new chain of helpers began, with fuel of its own.
    pub(super) refills: usize,
    /// How many functions and classes they defined, which each run does anew.
    pub(super) definitions: usize,
}

#[derive(Default)]
pub(in crate::analysis) struct PastCalls(RwLock<Vec<Arc<PastCall>>>);

struct PastCall {
    arguments: Arguments,
    setting: Setting,
    depth: usize,
    fuel_before: usize,
    fuel_after: usize,
    inline_stats: InlineStats,
    consulted: Vec<ParameterKey>,

    answer: Answer,
    activity: Activity,
    diverted: EnvSet,
    /// Where a raise left it, and the doubt that it cast on the rest of its callers.
    raised: EnvSet,
    doubted: Doubt,
}

/// What a helper sees of the place of its call.
#[derive(PartialEq)]
struct Setting {
    phase: Phase,
    reach: EnvSet,
    conditional: EnvSet,
    repeats: usize,
}

impl PastCalls {
    /// Drops the calls that read one of these. Returns whether any is left.
    pub(in crate::analysis) fn forget(&self, changed: &FxHashSet<ParameterKey>) -> bool {
        let mut calls = self.0.write().unwrap_or_else(PoisonError::into_inner);
        calls.retain(|call| !call.consulted.iter().any(|key| changed.contains(key)));
        !calls.is_empty()
    }
}

impl PastCall {
    fn is_worth_keeping(&self) -> bool {
        let may_be_new = |atom: &Atom| {
            !atom.is_unknown()
                && !matches!(atom, Atom::Opaque | Atom::None | Atom::Bool(_) | Atom::Str(_))
        };
        self.fuel_before >= self.fuel_after + LEAST_STATEMENTS
            && (self.inline_stats.definitions == 0 || !self.answer.value.any(may_be_new))
            && !self.arguments.values().any(|value| value.any(Atom::has_spelling))
    }
}

impl Interpreter<'_> {
    /// The caller restores the flow, and has emptied `diverted`.
    pub(super) fn answer(&mut self, id: FunctionId, arguments: &Arguments) -> Answer {
        // While top levels run, names are still being defined. A handler takes what is raised, and
        // a stand-in notes the doubts of all its callers.
        let is_watched = !self.try_frames.is_empty() || self.has_stand_in;
        if self.phase == Phase::TopLevels || self.reading != Reading::Helper || is_watched {
            return self.run_helper(id, arguments);
        }
        let past = self.program.past_calls.get(&id, || id, Arc::default);
        let setting = Setting {
            phase: self.phase,
            reach: self.flow.reach.clone(),
            conditional: self.flow.conditional.clone(),
            repeats: self.repeats,
        };
        let is_equal = |call: &&Arc<PastCall>| {
            call.setting == setting && call.arguments == *arguments && self.could_repeat(call)
        };
        let known =
            past.0.read().unwrap_or_else(PoisonError::into_inner).iter().find(is_equal).cloned();
        let call = known.unwrap_or_else(|| {
            let call = Arc::new(self.run_apart(id, arguments, setting));
            if call.is_worth_keeping() && self.could_repeat(&call) {
                let mut calls = past.0.write().unwrap_or_else(PoisonError::into_inner);
                if calls.len() < CALLS_KEPT {
                    calls.push(call.clone());
                }
            }
            call
        });
        self.take_effect(&call);
        call.answer.clone()
    }

    fn run_helper(&mut self, id: FunctionId, arguments: &Arguments) -> Answer {
        let (decisions, doubted) = (self.activity.decisions, self.flow.doubt.envs.clone());
        let frame = self.run_function(id, Some(arguments));
        let returning = EnvSet::union_of(frame.returns.iter().map(|end| &end.path.reach));
        let value = frame.result(&doubted);
        Answer {
            discovered: self.discovered(&frame, id, &value),
            value,
            ended: &self.diverted - &returning,
            was_decided: self.activity.decisions > decisions,
        }
    }

    /// Runs a helper with none of its callers' doubts, and keeps its effects from them.
    fn run_apart(&mut self, id: FunctionId, arguments: &Arguments, setting: Setting) -> PastCall {
        let doubts = self.frames.iter_mut().map(|frame| take(&mut frame.doubted)).collect_vec();
        let (doubt, raises) = (take(&mut self.flow.doubt), take(&mut self.raises));
        let (activity, inline_stats) = (take(&mut self.activity), take(&mut self.inline_stats));
        let (fuel_before, outer_consulted) = (self.fuel, self.consulted.take());

        let answer = self.run_helper(id, arguments);

        let doubted = self.frame().doubted.clone();
        self.frames.iter_mut().zip(doubts).for_each(|(frame, doubt)| frame.doubted = doubt);
        self.flow.doubt = doubt;
        let mut inline_stats = replace(&mut self.inline_stats, inline_stats);
        inline_stats.functions.sort_unstable_by_key(|id| id.0);
        inline_stats.functions.dedup();
        let consulted = self.take_consulted();
        self.consulted.replace(outer_consulted);
        PastCall {
            arguments: arguments.clone(),
            setting,
            depth: self.frames.len(),
            fuel_before,
            fuel_after: replace(&mut self.fuel, fuel_before),
            inline_stats,
            consulted,
            answer,
            activity: replace(&mut self.activity, activity),
            diverted: take(&mut self.diverted),
            raised: covered(&replace(&mut self.raises, raises)),
            doubted,
        }
    }

    /// Whether the limits on following calls would let it run just as it did.
    fn could_repeat(&self, call: &PastCall) -> bool {
        let is_as_before = (self.frames.len(), self.fuel) == (call.depth, call.fuel_before);
        let has_depth = self.frames.len() == call.depth
            || self.frames.len() < call.depth && call.inline_stats.too_deep == 0;
        let has_fuel = call.inline_stats.refills == 0
            && call.fuel_after > 0
            && self.fuel + call.fuel_after > call.fuel_before;
        (is_as_before || has_depth && has_fuel)
            && !call.inline_stats.functions.iter().any(|id| self.is_open(*id))
    }

    fn take_effect(&mut self, call: &PastCall) {
        self.fuel = self.fuel + call.fuel_after - call.fuel_before;
        self.activity += call.activity;
        self.consulted.get_mut().extend(&call.consulted);
        self.diverted |= &call.diverted;
        self.inline_stats.functions.extend(&call.inline_stats.functions);
        self.inline_stats.too_deep += call.inline_stats.too_deep;
        self.inline_stats.refills += call.inline_stats.refills;
        self.inline_stats.definitions += call.inline_stats.definitions;
        add_to(&mut self.raises, call.raised.clone(), Exception::Other);
        self.leave_in_doubt(0, &call.raised);
        self.frames.iter_mut().for_each(|frame| frame.doubted.add(&call.doubted, &EnvSet::ALL));
    }
}
