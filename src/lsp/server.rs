//! What the server does with each message.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use lsp_server::{Connection, ErrorCode, Notification, Request, Response};
use lsp_types::notification::{self as notices, Notification as _};
use lsp_types::request::{self as requests, Request as _};
use lsp_types::{
    CodeAction, CodeActionParams, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, Hover, HoverParams, InitializeParams, MessageType,
    PublishDiagnosticsParams, ShowMessageParams, TextDocumentItem,
};
use serde_json::{from_value, json, to_value};

use super::documents::{Documents, is_python, path_of};
use super::fixes::{self, Fix};
use super::marks::{Mark, is_unreadable, moved};
use super::quick::{Calibration, Quick};
use super::whole::{Checker, Outcome};
use super::{NAME, hover};
use crate::config::is_declaration;

/// The files that can change a finding, when something other than the editor writes them.
const WATCHED: &str = "**/*.{py,txt,in,toml,cfg,lock,yml,yaml,json}";

pub(super) struct Server<'c> {
    connection: &'c Connection,
    checker: Checker,
    quick: Quick,
    documents: Documents,
    calibrations: BTreeMap<PathBuf, Calibration>,
    /// What the editor shows.
    published: BTreeMap<PathBuf, Vec<Mark>>,
    /// The failures that the user has been told of, and that still stand.
    failures: Vec<String>,
    /// The editor asks for an action's edit once the user has chosen it.
    resolves_edits: bool,
}

impl<'c> Server<'c> {
    pub(super) fn new(
        connection: &'c Connection,
        checker: Checker,
        InitializeParams { capabilities, .. }: &InitializeParams,
    ) -> Result<Self> {
        let watching = capabilities.workspace.as_ref().and_then(|it| it.did_change_watched_files);
        if watching.is_some_and(|watching| watching.dynamic_registration == Some(true)) {
            let registration = json!({"registrations": [{
                "id": NAME,
                "method": notices::DidChangeWatchedFiles::METHOD,
                "registerOptions": {"watchers": [{"globPattern": WATCHED}]},
            }]});
            let method = requests::RegisterCapability::METHOD;
            connection.sender.send(Request::new(0.into(), method.into(), registration).into())?;
        }
        let actions = capabilities.text_document.as_ref().and_then(|it| it.code_action.as_ref());
        let resolved = actions.and_then(|actions| actions.resolve_support.as_ref());
        Ok(Self {
            connection,
            checker,
            quick: Quick::default(),
            documents: Documents::default(),
            calibrations: BTreeMap::new(),
            published: BTreeMap::new(),
            failures: Vec::new(),
            resolves_edits: resolved.is_some_and(|it| it.properties.iter().any(|it| it == "edit")),
        })
    }

    pub(super) fn answer(&mut self, Request { id, method, params }: Request) -> Result<()> {
        let result = || -> Result<_> {
            Ok(Some(match &*method {
                requests::HoverRequest::METHOD => to_value(self.hover(&from_value(params)?))?,
                requests::CodeActionRequest::METHOD => {
                    to_value(self.actions(&from_value(params)?)?)?
                }
                requests::CodeActionResolveRequest::METHOD => {
                    to_value(self.resolve(from_value(params)?)?)?
                }
                _ => return Ok(None),
            }))
        };
        let response = match result() {
            Ok(Some(result)) => Response::new_ok(id, result),
            Ok(None) => Response::new_err(id, ErrorCode::MethodNotFound as i32, method),
            Err(error) => {
                Response::new_err(id, ErrorCode::RequestFailed as i32, format!("{error:#}"))
            }
        };
        Ok(self.connection.sender.send(response.into())?)
    }

    /// A notification that cannot be understood has nobody to be answered to, and is passed over.
    pub(super) fn take_notice(
        &mut self,
        Notification { method, params }: Notification,
    ) -> Result<()> {
        match &*method {
            notices::DidOpenTextDocument::METHOD => {
                let Ok(DidOpenTextDocumentParams { text_document }) = from_value(params) else {
                    return Ok(());
                };
                self.edit(text_document)?;
            }
            notices::DidChangeTextDocument::METHOD => {
                let Ok(DidChangeTextDocumentParams { text_document, mut content_changes }) =
                    from_value(params)
                else {
                    return Ok(());
                };
                if let Some(whole) = content_changes.pop() {
                    let (uri, version) = (text_document.uri, text_document.version);
                    self.edit(TextDocumentItem::new(uri, String::new(), version, whole.text))?;
                }
            }
            notices::DidCloseTextDocument::METHOD => {
                let closed = from_value::<DidCloseTextDocumentParams>(params).ok();
                if let Some(path) = closed.and_then(|it| path_of(&it.text_document.uri)) {
                    self.publish(&path, Vec::new())?;
                    self.documents.0.remove(&path);
                    self.calibrations.remove(&path);
                }
            }
            notices::DidSaveTextDocument::METHOD | notices::DidChangeWatchedFiles::METHOD => {
                // The snapshots may be among the files.
                self.quick = Quick::default();
            }
            _ => return Ok(()),
        }
        self.checker.schedule(&self.documents);
        Ok(())
    }

    fn edit(
        &mut self,
        TextDocumentItem { uri, version, text, .. }: TextDocumentItem,
    ) -> Result<()> {
        let Some(path) = path_of(&uri) else { return Ok(()) };
        self.documents.set(&path, uri, version, text);
        if is_declaration(&path) {
            self.quick = Quick::default();
        }
        // While more keystrokes are waiting, an answer to this one would be stale on arrival.
        if self.connection.receiver.is_empty() { self.estimate(&path) } else { Ok(()) }
    }

    /// Publishes what the quick check makes of a file's present text.
    fn estimate(&mut self, path: &Path) -> Result<()> {
        let Some(calibration) = self.calibrations.get(path) else { return Ok(()) };
        let quick = self.quick.marks(&self.documents, path, &calibration.neighbours);
        let marks = calibration.corrected(&quick, &self.documents.0[path].source);
        self.publish(path, marks.unwrap_or_else(|| self.carried_over(path)))
    }

    /// The marks that are shown, on the lines that they have in the present text.
    fn carried_over(&self, path: &Path) -> Vec<Mark> {
        let both = self.published.get(path).zip(self.documents.0.get(path));
        both.map(|(marks, document)| moved(marks, &document.source)).unwrap_or_default()
    }

    pub(super) fn take_outcome(&mut self, mut outcome: Outcome) -> Result<()> {
        for failure in outcome.failures.iter().filter(|it| !self.failures.contains(it)) {
            let message = format!("{NAME}: {failure}");
            self.notify::<notices::ShowMessage>(ShowMessageParams {
                typ: MessageType::ERROR,
                message,
            })?;
        }
        self.failures = outcome.failures;

        let paths =
            outcome.marks.keys().chain(self.published.keys()).chain(outcome.documents.python());
        for path in paths.cloned().collect::<BTreeSet<_>>() {
            let marks = outcome.marks.remove(&path).unwrap_or_default();
            let [checked, open] = [&outcome.documents, &self.documents].map(|it| it.0.get(&path));
            let [checked, open] = [checked, open].map(|it| it.map(|document| document.version));
            if is_python(&path) && open.is_none()
                || is_unreadable(&marks) && self.calibrations.contains_key(&path)
            {
                continue;
            }
            match outcome.calibrations.remove(&path) {
                Some(calibration) => self.calibrations.insert(path.clone(), calibration),
                None => self.calibrations.remove(&path),
            };
            if checked == open {
                self.publish(&path, if is_unreadable(&marks) { Vec::new() } else { marks })?;
            } else {
                self.estimate(&path)?;
            }
        }
        Ok(())
    }

    fn publish(&mut self, path: &Path, marks: Vec<Mark>) -> Result<()> {
        self.notify::<notices::PublishDiagnostics>(PublishDiagnosticsParams {
            uri: self.documents.uri_of(path)?,
            diagnostics: marks.iter().map(|mark| mark.diagnostic.clone()).collect(),
            version: self.documents.0.get(path).map(|document| document.version),
        })?;
        if marks.is_empty() {
            self.published.remove(path);
        } else {
            self.published.insert(path.into(), marks);
        }
        Ok(())
    }

    fn notify<N: notices::Notification>(&self, parameters: N::Params) -> Result<()> {
        Ok(self.connection.sender.send(Notification::new(N::METHOD.into(), parameters).into())?)
    }

    fn hover(&mut self, parameters: &HoverParams) -> Option<Hover> {
        let place = &parameters.text_document_position_params;
        let path =
            path_of(&place.text_document.uri).filter(|it| self.documents.python().contains(it))?;
        let neighbours = self.calibrations.get(&path).map_or(&[][..], |it| &it.neighbours);
        let checked = self.quick.check(&self.documents, &path, neighbours)?;
        hover::history_at(checked, &path, place.position)
    }

    fn actions(&self, parameters: &CodeActionParams) -> Result<Vec<CodeAction>> {
        let uri = &parameters.text_document.uri;
        let marks = path_of(uri).and_then(|path| self.published.get(&path));
        let actions = fixes::offer(uri, marks.map_or(&[], Vec::as_slice), parameters.range)?;
        if self.resolves_edits {
            return Ok(actions);
        }
        Ok(actions.into_iter().filter_map(|action| self.resolve(action).ok()).collect())
    }

    fn resolve(&self, mut action: CodeAction) -> Result<CodeAction> {
        let fix: Fix =
            from_value(action.data.take().context("this is not one of dslcheck's actions")?)?;
        let path = path_of(&fix.uri).filter(|path| self.documents.0.contains_key(path));
        action.edit = Some(fix.edit(&self.documents, &path.context("the file has been closed")?)?);
        Ok(action)
    }
}
