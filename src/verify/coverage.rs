//! The kernels that a project defines, so that those which no test compiled can be named.

use ruff_python_ast::{Decorator, Expr, Stmt};
use ruff_text_size::Ranged;
use serde::{Deserialize, Serialize};

use super::record::Kernel;
use crate::project::Project;
use crate::source::Source;
use crate::syntax;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    /// With its class, if it is a method.
    pub(crate) name: String,
    pub(crate) path: String,
    /// The first line is that of its first decorator.
    pub(crate) line: usize,
    #[serde(skip)]
    last_line: usize,
}

impl Definition {
    pub(super) fn is_of(&self, kernel: &Kernel) -> bool {
        let is_inside = |line| (self.line..=self.last_line).contains(&(line as usize));
        kernel.path.as_ref() == Some(&self.path) && kernel.line.is_some_and(is_inside)
    }
}

/// Those of the library. Tests, examples and benchmarks are left out.
pub(crate) fn defined_kernels(project: &Project) -> Vec<Definition> {
    let mut found = Vec::new();
    for (id, file) in project.files() {
        let text = &file.source.text;
        if !project.is_auxiliary(id) && text.contains("kernel") && text.contains("cute") {
            collect(file.body(), "", &file.source, &mut found);
        }
    }
    found.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    found
}

fn collect(body: &[Stmt], class: &str, source: &Source, found: &mut Vec<Definition>) {
    for statement in body {
        let mut class = class.to_string();
        match statement {
            Stmt::ClassDef(definition) => class = format!("{}.", definition.name),
            Stmt::FunctionDef(function) => {
                if function.decorator_list.iter().any(|one| is_kernel(one, source)) {
                    found.push(Definition {
                        name: format!("{class}{}", function.name),
                        path: source.path.clone(),
                        line: source.line_of(function.start().into()),
                        last_line: source.line_of(function.end().into()),
                    });
                }
                class.clear();
            }
            _ => {}
        }
        for block in syntax::blocks(statement) {
            collect(block, &class, source, found);
        }
    }
}

/// Other libraries, such as Helion and Warp, have decorators of the same name.
fn is_kernel(decorator: &Decorator, source: &Source) -> bool {
    let named = match &decorator.expression {
        Expr::Call(call) => &*call.func,
        plain => plain,
    };
    let name = &source.text[named.range()];
    match name.strip_suffix(".kernel") {
        Some(module) => {
            module.contains("cute") || source.text.contains(&format!("cute as {module}"))
        }
        None => name == "kernel" && source.text.contains("cutlass.cute import"),
    }
}
