//! The DSL's own semantics: tracing, `const_expr`, versions and structs.
//!
//! This is the only part of the analysis that names anything in the DSL. What differs between
//! releases comes from `signatures/witnessed.toml` and `signatures/tracing.toml`.

pub(in crate::analysis) mod front_end;
pub(in crate::analysis) mod target;

use itertools::Itertools;
use pep440_rs::Version;
use ruff_python_ast::{ExceptHandler, Expr, ExprCall, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange};

use crate::analysis::definitions::{Form, Function, Tracing};
use crate::analysis::program::Program;
use crate::analysis::value::{Arguments, Atom, Truth, Value};
use crate::api::{Link, Object, Symbol, SymbolId, Timeline};
use crate::packages::{EnvSet, Package, covered};
use crate::syntax;

pub(in crate::analysis) const ROOT: &str = "cutlass";
pub(super) const VERSION_NAMES: [&str; 3] = ["CUDA_VERSION", "DSL_VERSION", "target_version"];

/// Every use asks this, and comparing the end of the path is quicker than finding its last part.
pub(super) fn is_called(symbol: &Symbol, names: &[&str]) -> bool {
    names.iter().any(|name| symbol.path.strip_suffix(name).is_some_and(|rest| rest.ends_with('.')))
}

fn is_named(symbol: &Symbol, names: &[&str]) -> bool {
    is_called(symbol, names) && symbol.package() == Package::DSL && !symbol.path.contains("._mlir.")
}

fn called_name(call: &ExprCall) -> Option<&str> {
    match &*call.func {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(node) => Some(&node.attr),
        _ => None,
    }
}

/// What a decorator makes of a function.
pub(in crate::analysis) fn tracing(
    timeline: &Timeline,
    decorator: SymbolId,
    function: &StmtFunctionDef,
) -> Option<Tracing> {
    let calls = function.decorator_list.iter().filter_map(|one| one.expression.as_call_expr());
    let mut choices = calls.filter_map(|call| {
        call.arguments.find_keyword("preprocess")?.value.as_boolean_literal_expr()
    });
    if choices.any(|choice| !choice.value) {
        return None;
    }
    let decorator = &timeline[decorator];
    is_named(decorator, &["jit", "kernel"])
        .then(|| if decorator.name() == "jit" { Tracing::Jit } else { Tracing::Kernel })
}

/// Whether the preprocessor leaves an `if` to Python. It goes by the spelling of the test.
pub(in crate::analysis) fn is_static_test(test: &Expr) -> bool {
    test.as_call_expr()
        .and_then(called_name)
        .is_some_and(|name| ["const_expr", "target_version"].contains(&name))
}

/// Where each branch of any other `if` is traced.
pub(in crate::analysis) fn traced(timeline: &Timeline, truth: &Truth) -> Truth {
    let tested = &truth.yes | &truth.no;
    let decided = &tested - &(&truth.yes & &truth.no);
    if decided.is_empty() && truth.opaque.is_empty() {
        return Truth::ORDINARY;
    }
    let (guards, ignores) = timeline.witness("plain-if-guards");
    // The compiler drops the branch of a constant test before the backend sees it.
    let emitted = timeline.universe().emitted();
    let (guards, ignores) = (guards | emitted, ignores - emitted);
    let both = tested - &guards;
    let opaque = ((decided - &guards) | &truth.opaque) - &ignores;
    Truth {
        yes: &truth.yes | &both,
        no: &truth.no | &both,
        opaque,
        depends_on_packages: truth.depends_on_packages,
    }
}

/// The preprocessor takes such a loop's arguments apart itself, and never makes the call.
pub(in crate::analysis) fn is_rewritten_range(call: &ExprCall) -> bool {
    called_name(call)
        .is_some_and(|name| ["range", "range_constexpr", "range_dynamic"].contains(&name))
}

/// What some preprocessors cannot read, as they collect the imports of a file with traced code.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Construct {
    /// An `except` that names anything other than one bare class.
    ComputedHandler,
    /// `from . import name`
    BareDots,
}

impl Construct {
    pub(crate) fn failing(self, timeline: &Timeline) -> EnvSet {
        let witness = match self {
            Self::ComputedHandler => "except-any-expression",
            Self::BareDots => "import-from-bare-dots",
        };
        timeline.witness(witness).1
    }
}

/// A preprocessor looks at the top level, and into the body of each `try` there.
pub(in crate::analysis) fn constructs(block: &[Stmt]) -> Vec<(TextRange, Construct)> {
    let imports =
        block.iter().filter_map(Stmt::as_import_from_stmt).filter(|node| node.module.is_none());
    let mut found = imports.map(|node| (node.range, Construct::BareDots)).collect_vec();
    for statement in block.iter().filter(|statement| statement.is_try_stmt()) {
        let handlers = statement.as_try_stmt().into_iter().flat_map(|node| &node.handlers);
        for ExceptHandler::ExceptHandler(clause) in handlers {
            match clause.type_.as_deref() {
                Some(Expr::Name(name))
                    if !["ImportError", "ModuleNotFoundError", "Exception"]
                        .contains(&name.id.as_str()) => {}
                Some(Expr::Name(_)) | None => break,
                Some(other) => found.push((other.range(), Construct::ComputedHandler)),
            }
        }
        found.extend(syntax::blocks(statement).into_iter().take(1).flat_map(constructs));
    }
    found
}

/// The wrapper that `cute.jit` or `cute.kernel` puts around a function.
pub(in crate::analysis) fn traced_function(
    timeline: &Timeline,
    function: &Function,
) -> Option<SymbolId> {
    let is_wrapped = function.tracing.is_some_and(|tracing| tracing != Tracing::Nested);
    is_wrapped.then(|| timeline.link(timeline.root("<witness>:traced-function"), Link::Declared))
}

/// Where a kernel's wrapper does not take a keyword for itself, though in other releases it does.
pub(crate) fn refusing_keyword(timeline: &Timeline, keyword: &str) -> EnvSet {
    timeline.witness(&format!("kernel-keyword-{keyword}")).1
}

/// A symbol's value. Versions are the only data that guards read.
pub(in crate::analysis) fn value_of(timeline: &Timeline, id: SymbolId) -> Value {
    let symbol = &timeline[id];
    if timeline.universe().spans_targets()
        && let Some(member) = target::value_of(timeline, id)
    {
        return member;
    } else if !is_called(symbol, &["__version__"]) && !is_named(symbol, &VERSION_NAMES[..2]) {
        return Atom::Api(id).into();
    }
    let known = symbol.objects.iter().filter_map(|(envs, object)| {
        let atom = match object {
            Object::Literal(text) => Atom::text(text.strip_prefix('\'')?.strip_suffix('\'')?),
            Object::Version(text) => {
                let numbers = text.split('.').map_while(|part| Some(Atom::Int(part.parse().ok()?)));
                Atom::fields(["major", "minor", "patch"].into_iter().zip(numbers))
            }
            _ => return None,
        };
        Some((envs.clone(), atom))
    });
    let known = known.collect_vec();
    let unknown = !&timeline.lacking(id) - &covered(&known);
    Value::per_env(known.into_iter().chain([(unknown, Atom::Opaque)]))
}

/// The result of a call, where more is known of it than its annotation says.
pub(in crate::analysis) fn call(
    timeline: &Timeline,
    program: &Program,
    id: SymbolId,
    arguments: &Arguments,
) -> Option<Value> {
    let (symbol, first) = (&timeline[id], arguments.positional.first());
    if timeline.universe().spans_targets()
        && let Some(result) = target::call(timeline, symbol, arguments)
    {
        return Some(result);
    } else if is_named(symbol, &["const_expr"]) {
        return first.cloned();
    } else if is_named(symbol, &["target_version"]) {
        return Some(Value::gather([(
            symbol.present.clone(),
            target_version(timeline, arguments).unwrap_or(Atom::Opaque.into()),
        )]));
    }
    let Some(Atom::Class(class)) =
        first.and_then(Value::one).filter(|_| symbol.is_member && is_named(symbol, &["allocate"]))
    else {
        return None;
    };
    (program.class(*class)?.form == Form::Struct).then(|| Atom::Instance(*class).into())
}

/// It compares the CUDA version, unless told to compare the DSL's.
fn target_version(timeline: &Timeline, arguments: &Arguments) -> Option<Value> {
    let text = |value: &Value| value.one()?.as_text().map(String::from);
    let bound = |position, name| match arguments
        .get(position, name)
        .filter(|value| value.one() != Some(&Atom::None))
    {
        Some(value) => text(value)?.parse::<Version>().ok().map(Some),
        None => Some(None),
    };
    let (exact, least, most) = (
        bound(0, "exact_version")?,
        bound(usize::MAX, "min_version")?,
        bound(usize::MAX, "max_version")?,
    );
    let is_cuda =
        arguments.keyword("kind").map_or(Some(true), |kind| Some(text(kind)? == "ctk"))?;
    let current = &timeline[timeline.dotted(if is_cuda {
        "cutlass.CUDA_VERSION"
    } else {
        "cutlass.base_dsl.version_info.DSL_VERSION"
    })];
    let answers = current.objects.iter().filter_map(|(envs, object)| {
        let Object::Version(text) = object else { return None };
        let own: Version = text.parse().ok()?;
        let fits = exact.as_ref().is_none_or(|exact| own == *exact)
            && least.as_ref().is_none_or(|least| own >= *least)
            && most.as_ref().is_none_or(|most| own <= *most);
        Some((envs.clone(), Atom::Bool(fits)))
    });
    let answers = answers.collect_vec();
    let unknown = !&covered(&answers);
    arguments
        .is_complete()
        .then(|| Value::per_env(answers.into_iter().chain([(unknown, Atom::Opaque)])))
}

/// What a call of `cute.compile` compiles.
pub(in crate::analysis) fn compiled<'v>(
    callee: &Symbol,
    arguments: &'v Arguments,
) -> Option<&'v Atom> {
    arguments.positional.first().filter(|_| is_compile(callee))?.one()
}

pub(in crate::analysis) fn is_compile(callee: &Symbol) -> bool {
    is_named(callee, &["compile"])
}

/// An annotation that says how an argument is passed, not what it is.
pub(in crate::analysis) fn is_marker(class: &Symbol) -> bool {
    is_named(class, &["Constexpr"])
}

pub(super) fn is_struct(decorator: &Symbol) -> bool {
    is_named(decorator, &["struct"])
}

/// `MemRange[...]` and `Align[...]`, as the type of a struct's field.
pub(in crate::analysis) fn subscripted(timeline: &Timeline, generic: SymbolId, key: &Atom) -> Atom {
    match key.items() {
        _ if is_named(&timeline[generic], &["MemRange", "compile"]) => Atom::Api(generic),
        Some([inner, _]) if is_named(&timeline[generic], &["Align"]) => inner.clone(),
        _ => Atom::Unknown,
    }
}

/// What a field of this type is, in a struct that has been allocated.
pub(in crate::analysis) fn struct_field(timeline: &Timeline, annotation: &Atom) -> Atom {
    let is_number = |id: SymbolId| !timeline[timeline.attribute(id, "width")].present.is_empty();
    let witness = match annotation {
        Atom::Class(nested) => return Atom::Instance(*nested),
        Atom::Api(id) if is_named(&timeline[*id], &["MemRange"]) => "<witness>:struct-range",
        Atom::Api(id) if is_number(*id) => "<witness>:struct-scalar",
        _ => return Atom::Unknown,
    };
    Atom::Api(timeline.link(timeline.root(witness), Link::Instance))
}
