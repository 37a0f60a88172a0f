//! The rows of `signatures/tracing.toml`, and one place where a row's pattern stands.

use ruff_text_size::TextRange;

use crate::api::Timeline;
use crate::packages::EnvSet;
use crate::snapshots::Exception;

/// Declares each pattern once, with the name of its row.
macro_rules! patterns {
    ($($pattern:ident => $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) enum Pattern {
            $($pattern,)*
        }

        impl Pattern {
            #[cfg(test)]
            pub(crate) const ALL: &[Self] = &[$(Self::$pattern,)*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$pattern => $name,)*
                }
            }
        }
    };
}

patterns! {
    GlobalStatement => "global-statement",
    NonlocalStatement => "nonlocal-statement",
    ForElse => "for-else",
    WhileElse => "while-else",
    UnderscoreRead => "underscore-read",
    UnderscoreWithStep => "underscore-with-step",
    JumpUnderPlainIf => "jump-under-plain-if",
    ExitFromPythonLoop => "exit-from-python-loop",
    DecoratorOrder => "decorator-order",
    BareDecorator => "bare-decorator",
    BareSuper => "bare-super",
    EvalCall => "eval-call",
    ConditionalInLambda => "conditional-in-lambda",
    StarredDialectCall => "starred-dialect-call",
    LocalOfOtherBranch => "local-of-other-branch",
    LocalOfOtherDynamicBranch => "local-of-other-dynamic-branch",
    LocalOfUntakenBranch => "local-of-untaken-branch",
    LoopVariableOfOtherBranch => "loop-variable-of-other-branch",
    LoopVariableOfUntakenBranch => "loop-variable-of-untaken-branch",
    LoopVariableReused => "loop-variable-reused",
    WhileWalrus => "while-walrus",
    ObjectWritten => "object-written",
    ObjectCalled => "object-called",
    DataclassCalled => "dataclass-called",
    NamedTupleCalled => "named-tuple-called",
    StructCalled => "struct-called",
    StructWritten => "struct-written",
    ClosureOfFunction => "closure-of-function",
    ListIndexedByLoop => "list-indexed-by-loop",
    RangeConstexprOutsideLoop => "range-constexpr-outside-loop",
    RangeOutsideLoop => "range-outside-loop",
    RangeInPlainFunction => "range-in-plain-function",
    LoopBoundInt64 => "loop-bound-int64",
    LoopStarredBounds => "loop-starred-bounds",
    LoopKeyword => "loop-keyword",
    LoopPipelining => "loop-pipelining",
    LoopRangeDynamic => "loop-range-dynamic",
    PostponedConstexpr => "postponed-constexpr",
    QuotedConstexpr => "quoted-constexpr",
    CompileKernel => "compile-kernel",
    CompileKeyword => "compile-keyword",
    LaunchKeyword => "launch-keyword",
    KernelNeverLaunched => "kernel-never-launched",
    ScalarForSequence => "scalar-for-sequence",
    UniversalCopyKeyword => "universal-copy-keyword",
    PrintfCount => "printf-count",
    PrintfNamedField => "printf-named-field",
    PrintfBrace => "printf-brace",
    PrintfPercent => "printf-percent",
    PrintfAlignment => "printf-alignment",
    StructScalarAsPointer => "struct-scalar-as-pointer",
    StructScalarAsBarrier => "struct-scalar-as-barrier",
    StructScalarAsTmemAddress => "struct-scalar-as-tmem-address",
}

impl Pattern {
    /// Whether it fails only if a test or a loop's bound is dynamic. The first release leaves plain
    /// control flow to Python when the values are known.
    pub(crate) fn needs_dynamic_values(self) -> bool {
        matches!(
            self,
            Self::LocalOfOtherBranch
                | Self::LocalOfOtherDynamicBranch
                | Self::LoopVariableOfOtherBranch
                | Self::LoopVariableReused
                | Self::ObjectCalled
                | Self::DataclassCalled
                | Self::NamedTupleCalled
                | Self::StructCalled
        )
    }

    /// Whether releases only warn about it.
    pub(crate) fn is_warning(self) -> bool {
        matches!(
            self,
            Self::LoopPipelining
                | Self::LoopRangeDynamic
                | Self::StructScalarAsPointer
                | Self::StructScalarAsBarrier
                | Self::StructScalarAsTmemAddress
        )
    }

    /// What a handler must catch. The front end's own errors are none of Python's built-in ones.
    pub(crate) fn exception(self) -> Exception {
        match self {
            Self::LaunchKeyword
            | Self::LoopKeyword
            | Self::ScalarForSequence
            | Self::StarredDialectCall
            | Self::UniversalCopyKeyword => Exception::Type,
            _ => Exception::Other,
        }
    }

    /// For a row about keywords, one that every release lists as taken.
    fn listed_keyword(self) -> Option<&'static str> {
        match self {
            Self::CompileKeyword => Some("compile_only"),
            Self::LaunchKeyword => Some("grid"),
            _ => None,
        }
    }
}

/// A pattern at one place.
#[derive(Clone, Debug)]
pub(crate) struct Match {
    pub(crate) pattern: Pattern,
    /// What stands for `{}` in the row's words.
    pub(crate) subject: Box<str>,
    /// The other place that takes part, with what happens there.
    pub(crate) other: Option<(TextRange, &'static str)>,
    /// Why it is not certain, if it is not.
    pub(crate) unsure: Option<&'static str>,
    pub(crate) proviso: Option<Proviso>,
}

/// What only the whole project can tell about a match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Proviso {
    /// It holds if the project imports a release of quack that splits mixed tests.
    SplitByQuack,
    /// It holds if the preprocessor remembers a name after the static block that assigns it.
    OutlivesStaticBlock,
    /// It holds if the function is called from Python, which is likely if it launches a kernel.
    CalledFromPython { launches: bool },
}

impl Match {
    pub(in crate::analysis) fn new(pattern: Pattern, subject: &str) -> Self {
        Self { pattern, subject: subject.into(), other: None, unsure: None, proviso: None }
    }

    pub(in crate::analysis) fn with_other(self, range: TextRange, what: &'static str) -> Self {
        Self { other: Some((range, what)), ..self }
    }

    pub(in crate::analysis) fn unsure_if(self, is_unsure: bool, why: &'static str) -> Self {
        Self { unsure: is_unsure.then_some(why).or(self.unsure), ..self }
    }

    /// Where the releases were seen to take it, and where they were seen to refuse it.
    pub(crate) fn outcomes(&self, timeline: &Timeline) -> (EnvSet, EnvSet) {
        let row = self.pattern.name();
        let (taking, refusing) = timeline.witness(row);
        let Some(listed) = self.pattern.listed_keyword() else { return (taking, refusing) };
        let having = |keyword: &str| timeline.witness(&format!("{row}-{keyword}")).0;
        let own = having(&self.subject);
        (taking | &own, (refusing & &having(listed)) - &own)
    }
}
