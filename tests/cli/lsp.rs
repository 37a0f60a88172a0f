//! `dslcheck lsp`, as an editor speaks to it. `tests/real/test_editor.py` uses Neovim.

use std::fs;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use crate::support::{check, command, project, run};

const RANGE: (&str, &str) = ("requirements.txt", "nvidia-cutlass-dsl>=4.5.2,<=4.9.0\n");
const CLEAN: &str = "import cutlass.cute as cute\n";
const BROKEN: &str = "import cutlass.cute as cute\ndef _run(mma: cute.core.ThrMma): pass\n";
/// Only so that a server which never answers fails the test.
const PATIENCE: Duration = Duration::from_mins(2);

struct Editor {
    folder: TempDir,
    server: Child,
    messages: Receiver<Message>,
    version: i32,
}

impl Editor {
    fn start(files: &[(&str, &str)]) -> Self {
        let folder = project(files);
        let mut server = command(folder.path());
        let mut server =
            server.arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, messages)) =
            (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            while let Ok(Some(message)) = Message::read(&mut output) {
                let _ = sender.send(message);
            }
        });
        let mut editor = Self { folder, server, messages, version: 0 };
        let actions = json!({"codeAction": {"resolveSupport": {"properties": ["edit"]}}});
        editor.ask("initialize", json!({"capabilities": {"textDocument": actions}}));
        editor.tell("initialized", json!({}));
        editor
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn uri(&self, name: &str) -> String {
        Url::from_file_path(self.path(name)).unwrap().into()
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn tell(&mut self, method: &str, parameters: Value) {
        self.send(Notification::new(method.into(), parameters));
    }

    fn next(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let messages = std::iter::repeat_with(|| self.messages.recv_timeout(PATIENCE).unwrap());
        messages.map(|message| json!(message)).find(wanted).unwrap()
    }

    /// The whole response, with its `result` or its `error`.
    fn ask(&mut self, method: &str, parameters: Value) -> Value {
        self.send(Request::new(1.into(), method.into(), parameters));
        self.next(|message| message["id"] == 1)
    }

    fn open(&mut self, name: &str) {
        self.version += 1;
        let text = fs::read_to_string(self.path(name)).unwrap();
        let document = json!({"uri": self.uri(name), "languageId": "python", "version": self.version, "text": text});
        self.tell("textDocument/didOpen", json!({"textDocument": document}));
    }

    fn type_in(&mut self, name: &str, text: &str) {
        self.version += 1;
        let document = json!({"uri": self.uri(name), "version": self.version});
        self.tell(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [{"text": text}]}),
        );
    }

    /// The next diagnostics of a file, each as `line:column rule`, counted from 0.
    fn marks(&self, name: &str) -> Vec<String> {
        let notice = self.next(|message| message["params"]["uri"] == self.uri(name));
        let mark = |one: &Value| {
            let start = &one["range"]["start"];
            format!("{}:{} {}", start["line"], start["character"], one["code"].as_str().unwrap())
        };
        let all = notice["params"]["diagnostics"].as_array().unwrap().iter();
        all.filter(|one| one["code"] != "deprecated").map(mark).collect()
    }

    fn place(&self, name: &str, line: u32, character: u32) -> Value {
        let at = json!({"line": line, "character": character});
        let (document, range) = (json!({"uri": self.uri(name)}), json!({"start": at, "end": at}));
        json!({"textDocument": document, "position": at, "range": range, "context": {"diagnostics": []}})
    }

    fn stop(mut self) {
        self.ask("shutdown", Value::Null);
        self.tell("exit", Value::Null);
        assert!(self.server.wait().unwrap().success());
    }
}

#[test]
fn unsaved_text_is_checked_at_once_and_then_with_the_whole_project() {
    let mut editor = Editor::start(&[RANGE, ("kernel.py", CLEAN)]);
    editor.open("kernel.py");
    assert_eq!(editor.marks("kernel.py"), [""; 0]);
    // The emoji takes two units of UTF-16.
    editor.type_in("kernel.py", "import cutlass.cute as cute\r\nx = '🚀', cute.core.ThrMma\r\n");
    assert_eq!(editor.marks("kernel.py"), ["1:10 missing-name"]);
    assert_eq!(editor.marks("kernel.py"), ["1:10 missing-name"]);
    assert_eq!(fs::read_to_string(editor.path("kernel.py")).unwrap(), CLEAN);
    editor.tell("textDocument/didClose", json!({"textDocument": {"uri": editor.uri("kernel.py")}}));
    assert_eq!(editor.marks("kernel.py"), [""; 0]);
    editor.stop();
}

#[test]
fn a_guard_in_a_file_that_the_quick_check_does_not_read_still_holds() {
    let kernel = "import cutlass.cute as cute\ndef _run(x):\n    return cute.make_fragment(x, x)\n";
    let caller = "import cutlass.cute as cute\nfrom kernel import _run\n\
        def run(x):\n    if hasattr(cute, 'make_fragment'):\n        return _run(x)\n";
    let mut editor = Editor::start(&[RANGE, ("kernel.py", kernel), ("caller.py", caller)]);
    editor.open("kernel.py");
    assert_eq!(editor.marks("kernel.py"), [""; 0]);
    editor.type_in("kernel.py", &format!("# moved\n{kernel}cute.core.ThrMma\n"));
    assert_eq!(editor.marks("kernel.py"), ["4:0 missing-name"]);
    editor.stop();
}

#[test]
fn marks_follow_their_lines_through_text_that_does_not_parse() {
    let mut editor = Editor::start(&[RANGE, ("kernel.py", BROKEN)]);
    editor.open("kernel.py");
    assert_eq!(editor.marks("kernel.py"), ["1:14 missing-name"]);
    editor.type_in("kernel.py", &format!("def (\n{BROKEN}"));
    assert_eq!(editor.marks("kernel.py"), ["2:14 missing-name"]);
    editor.type_in("kernel.py", CLEAN);
    assert_eq!(editor.marks("kernel.py"), [""; 0]);
    editor.stop();
}

#[test]
fn edits_to_the_requirements_and_the_settings_are_followed() {
    let mut editor = Editor::start(&[RANGE, ("kernel.py", BROKEN)]);
    editor.open("kernel.py");
    assert_eq!(editor.marks("kernel.py").len(), 1);
    editor.open("requirements.txt");
    editor.type_in("requirements.txt", "nvidia-cutlass-dsl==4.5.2\n");
    while !editor.marks("kernel.py").is_empty() {}

    fs::write(editor.path("pyproject.toml"), "[tool.dslcheck]\nrnage = []\n").unwrap();
    editor.tell("workspace/didChangeWatchedFiles", json!({"changes": []}));
    let complaint = editor.next(|message| message["method"] == "window/showMessage");
    assert!(complaint["params"]["message"].as_str().unwrap().contains("did you mean `range`"));
    editor.stop();
}

#[test]
fn the_baseline_hides_what_it_hides_on_the_command_line() {
    let mut editor = Editor::start(&[RANGE, ("kernel.py", BROKEN)]);
    run(&editor.path(""), &["--write-baseline"]);
    editor.open("kernel.py");
    assert_eq!(editor.marks("kernel.py"), [""; 0]);
    editor.stop();
}

#[test]
fn an_excluded_file_stays_unchecked_while_it_is_edited() {
    let settings = ("pyproject.toml", "[tool.dslcheck]\nexclude = ['vendor']\n");
    let mut editor = Editor::start(&[RANGE, settings, ("vendor/old.py", BROKEN), ("a.py", CLEAN)]);
    editor.open("vendor/old.py");
    assert_eq!(editor.marks("vendor/old.py"), [""; 0]);
    editor.type_in("vendor/old.py", &format!("{BROKEN}# edited\n"));
    assert_eq!(editor.marks("vendor/old.py"), [""; 0]);
    editor.stop();
}

#[test]
fn hovering_shows_the_history_of_the_part_under_the_pointer() {
    let mut editor = Editor::start(&[RANGE, ("kernel.py", BROKEN)]);
    editor.open("kernel.py");
    let mut history = |character| {
        let answer = editor.ask("textDocument/hover", editor.place("kernel.py", 1, character));
        answer["result"]["contents"]["value"].as_str().map(String::from)
    };
    let whole = history(26).unwrap();
    assert!(
        whole.starts_with("```text\ncutlass.cute.core.ThrMma in") && whole.contains("absent"),
        "{whole}"
    );
    assert!(history(20).unwrap().starts_with("```text\ncutlass.cute.core in"));
    assert_eq!((history(1), history(900)), (None, None));
    assert_eq!(editor.ask("textDocument/rename", json!({}))["error"]["code"], -32601);
    editor.stop();
}

#[test]
fn a_quick_fix_repairs_unsaved_text_and_creates_the_adapters() {
    let text = "from cutlass._mlir.dialects import nvvm\nimport cutlass.cute as cute\n\n\
        def larger(kind, a, b, mma: cute.core.ThrMma):\n    return nvvm.fmax(kind, a, b)";
    let mut editor = Editor::start(&[RANGE, ("lib/__init__.py", ""), ("lib/kernel.py", CLEAN)]);
    editor.open("lib/kernel.py");
    editor.marks("lib/kernel.py");
    editor.type_in("lib/kernel.py", text);
    assert_eq!(editor.marks("lib/kernel.py").len(), 2);
    let none = editor.ask("textDocument/codeAction", editor.place("lib/kernel.py", 0, 0));
    assert_eq!(none["result"], json!([]));
    let offered = editor.ask("textDocument/codeAction", editor.place("lib/kernel.py", 4, 0));
    let chosen = editor.ask("codeAction/resolve", offered["result"][0].clone());
    assert!(!editor.path("lib/_dsl_compat.py").exists());

    fs::write(editor.path("lib/kernel.py"), text).unwrap();
    for change in chosen["result"]["edit"]["documentChanges"].as_array().unwrap() {
        let uri = change["uri"].as_str().or(change["textDocument"]["uri"].as_str()).unwrap();
        let path = Url::parse(uri).unwrap().to_file_path().unwrap();
        let mut text = fs::read_to_string(&path).unwrap_or_default();
        for edit in change["edits"].as_array().into_iter().flatten().rev() {
            let [start, end] = ["start", "end"].map(|side| {
                let number =
                    |name| usize::try_from(edit["range"][side][name].as_u64().unwrap()).unwrap();
                text.split_inclusive('\n').take(number("line")).map(str::len).sum::<usize>()
                    + number("character")
            });
            text.replace_range(start..end, edit["newText"].as_str().unwrap());
        }
        fs::write(path, text).unwrap();
    }
    assert!(editor.path("lib/_dsl_compat.py").exists());
    assert!(check(editor.folder.path(), &[]).findings.iter().all(|it| it.level != "error"));
    editor.stop();
}
