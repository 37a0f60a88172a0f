//! The open `try` statements, and the way of a failure to the handler that takes it.

use ruff_python_ast::Stmt;

use super::branches::Fork;
use super::frame::PathEnd;
use super::{Interpreter, Reading};
use crate::analysis::scope::Mark;
use crate::analysis::uses::{Doubt, DoubtSource, Guard, Reason, Site};
use crate::packages::{EnvSet, add_to, covered};
use crate::snapshots::{Catches, Exception};

/// An open `try` statement.
pub(super) struct TryFrame {
    handlers: Vec<Handler>,
    frame: usize,
    mark: Mark,
    /// Where it has caught a break, as opposed to a deliberate `raise`.
    breaks: EnvSet,
    /// The part of that which a handler took without offering anything that works.
    unrecovered: EnvSet,
    /// The part of `unrecovered` in which the program carries on without the failed code.
    swallowed: EnvSet,
    /// The part that a handler took which catches anything, and so is no test of the packages.
    caught_by_catch_all: EnvSet,
}

/// What the open `try` statements catch. [`Site`] explains the fields.
#[derive(Default)]
pub(super) struct Protection {
    pub(super) caught: Catches,
    pub(super) unrecovered: Catches,
    pub(super) swallowed: Catches,
}

pub(super) struct Handler {
    pub(super) catches: Catches,
    pub(super) kind: HandlerKind,
    /// The failures that it takes, and the part of them that is in doubt.
    pub(super) entries: Vec<PathEnd>,
    pub(super) doubt: Doubt,
    /// Where it takes a break, as opposed to a deliberate `raise`.
    pub(super) breaks: EnvSet,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum HandlerKind {
    Recovers,
    /// It only defines stand-ins that raise when they are used.
    Stubs,
    /// It raises unless a condition holds that has nothing to do with the break.
    MayRaise,
    /// It carries on, and nothing takes the failed code's place.
    Swallows,
    /// It always raises: this exception, or the same one again.
    Raises(Option<Exception>),
}

impl Handler {
    pub(super) fn new(catches: Catches, kind: HandlerKind) -> Self {
        Self { catches, kind, entries: Vec::new(), doubt: Doubt::default(), breaks: EnvSet::EMPTY }
    }
}

impl<'a> Interpreter<'a> {
    /// The `try` and the handler that recover from an exception, or else the exception that escapes.
    fn catcher(&self, mut exception: Exception) -> Result<(usize, usize), Exception> {
        for (at, try_frame) in self.try_frames.iter().enumerate().rev() {
            let Some(handler) =
                try_frame.handlers.iter().position(|one| one.catches.contains(exception))
            else {
                continue;
            };
            match try_frame.handlers[handler].kind {
                HandlerKind::Raises(other) => exception = other.unwrap_or(exception),
                _ => return Ok((at, handler)),
            }
        }
        Err(exception)
    }

    pub(super) fn protection(&self) -> Protection {
        let mut found = Protection::default();
        for exception in Exception::all().filter(|_| !self.try_frames.is_empty()) {
            let Ok((try_frame, handler)) = self.catcher(exception) else { continue };
            let kind = self.try_frames[try_frame].handlers[handler].kind;
            found.caught = found.caught | exception.into();
            if kind != HandlerKind::Recovers {
                found.unrecovered = found.unrecovered | exception.into();
            }
            if kind == HandlerKind::Swallows {
                found.swallowed = found.swallowed | exception.into();
            }
        }
        found
    }

    /// Whether a handler around this point recovers from an exception.
    pub(super) fn recovers_from(&self, exception: Exception) -> bool {
        self.catcher(exception).is_ok_and(|(try_frame, handler)| {
            self.try_frames[try_frame].handlers[handler].kind == HandlerKind::Recovers
        })
    }

    /// Where the open `try` statements have caught a break so far.
    pub(super) fn caught_breaks(&self) -> EnvSet {
        EnvSet::union_of(self.try_frames.iter().map(|try_frame| &try_frame.breaks))
    }

    /// Where a break in a module or function was caught since `before`, it is as if the site had
    /// not led there. A function that others may call is not excused by a catch-all.
    pub(super) fn discount(&self, site: &mut Site, before: &EnvSet, is_public: bool) {
        let all =
            |part: fn(&TryFrame) -> &EnvSet| EnvSet::union_of(self.try_frames.iter().map(part));
        let unexcused =
            if is_public { all(|try_frame| &try_frame.caught_by_catch_all) } else { EnvSet::EMPTY };
        let Some(caught) = (self.caught_breaks() - before - &unexcused).non_empty() else { return };
        // What works in no release is not a fallback's business either.
        let useless = if caught.is_all() {
            EnvSet::ALL
        } else {
            all(|try_frame| &try_frame.unrecovered) & &caught
        };
        let (range, condition) = (site.range, &mut **site);
        let is_swallowed = all(|try_frame| &try_frame.swallowed).intersects(&caught);
        let reason = if is_swallowed { Reason::Swallowed } else { Reason::Caught };
        condition.doubt.raise(&useless, DoubtSource { reason, ..self.doubt_source(range) });
        condition.reach -= &(caught - &useless);
        condition.guard.get_or_insert(Guard { range, outcome: None, ignored: EnvSet::EMPTY });
    }

    /// Sends the environments to the handler that takes the exception, if there is one.
    fn deliver(
        &mut self,
        envs: &EnvSet,
        exception: Exception,
    ) -> Result<(usize, usize), Exception> {
        let (at, handler) = self.catcher(exception)?;
        let (doubt, try_frame) = (self.doubt(), &mut self.try_frames[at]);
        let (scope, entries) =
            (&self.frames[try_frame.frame].scope, &mut try_frame.handlers[handler].entries);
        // Of those that nothing takes one is enough, to give a dead handler its names.
        if !envs.is_empty() || entries.is_empty() {
            entries.push(PathEnd::new(envs.clone(), scope, try_frame.mark, entries.len()));
        }
        try_frame.handlers[handler].doubt.add(&doubt, envs);
        self.flow.reach -= envs;
        self.diverted |= envs;
        Ok((at, handler))
    }

    /// A break. If nothing catches it, the code after it is still judged.
    pub(super) fn fail(&mut self, envs: &EnvSet, exception: Exception) {
        let is_evaluated =
            !matches!(self.reading, Reading::Postponed { .. } | Reading::Declaration);
        let Some(envs) = (envs & &self.flow.reach).non_empty().filter(|_| is_evaluated) else {
            return;
        };
        match self.deliver(&envs, exception) {
            Ok((try_frame, handler)) => {
                let try_frame = &mut self.try_frames[try_frame];
                try_frame.breaks |= &envs;
                let handler = &mut try_frame.handlers[handler];
                handler.breaks |= &envs;
                if handler.kind != HandlerKind::Recovers {
                    try_frame.unrecovered |= &envs;
                }
                if handler.kind == HandlerKind::Swallows {
                    try_frame.swallowed |= &envs;
                }
                if is_catch_all(handler.catches) {
                    try_frame.caught_by_catch_all |= &envs;
                }
                self.activity.decisions += 1;
            }
            Err(escaping) => {
                let first = envs - &covered(&self.breaks);
                add_to(&mut self.breaks, first, escaping);
            }
        }
    }

    /// A failure of the project's own probing code, which is not ours to report.
    pub(super) fn fail_if_caught(&mut self, envs: &EnvSet, exception: Exception) {
        if let Some(envs) =
            (envs & &self.flow.reach).non_empty().filter(|_| self.reading != Reading::Declaration)
        {
            self.activity.decisions += usize::from(self.deliver(&envs, exception).is_ok());
        }
    }

    /// A deliberate raise: the code after it does not run.
    pub(super) fn throw(&mut self, envs: &EnvSet, exception: Exception) {
        let envs = envs & &self.flow.reach;
        let first_frame = match self.deliver(&envs, exception) {
            Ok((try_frame, _)) => self.try_frames[try_frame].frame,
            Err(escaping) => {
                add_to(&mut self.raises, envs.clone(), escaping);
                0
            }
        };
        self.flow.reach -= &envs;
        self.diverted |= &envs;
        self.leave_in_doubt(first_frame, &envs);
    }

    /// A raise that is itself in doubt casts that on the rest of each frame which it leaves.
    pub(super) fn leave_in_doubt(&mut self, first_frame: usize, envs: &EnvSet) {
        let doubt = self.doubt();
        if self.may_turn_away(&doubt) {
            self.frames[first_frame..].iter_mut().for_each(|frame| frame.doubted.add(&doubt, envs));
        }
    }

    /// Runs a block under handlers, and returns them with what they caught.
    pub(super) fn run_under_handlers(
        &mut self,
        handlers: Vec<Handler>,
        fork: &Fork,
        body: &'a [Stmt],
    ) -> Vec<Handler> {
        self.try_frames.push(TryFrame {
            handlers,
            frame: self.frames.len() - 1,
            mark: fork.mark,
            breaks: EnvSet::EMPTY,
            unrecovered: EnvSet::EMPTY,
            caught_by_catch_all: EnvSet::EMPTY,
            swallowed: EnvSet::EMPTY,
        });
        self.block(body);
        let mut handlers =
            self.try_frames.pop().map(|try_frame| try_frame.handlers).unwrap_or_default();
        for handler in &mut handlers {
            self.complete(fork, body, &mut handler.entries);
        }
        handlers
    }
}

pub(super) fn is_catch_all(catches: Catches) -> bool {
    Catches::handler("Exception").without(catches) == Catches::NOTHING
}
