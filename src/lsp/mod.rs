//! The language server.
//!
//! An edit is answered twice. The [`quick`] check reads the file and what it imports, and answers at
//! once. The [`whole`] check follows when the typing pauses, and gives what `dslcheck` would.
//!
//! | Part | Job |
//! |---|---|
//! | [`documents`] | The texts that are open, and places in them |
//! | [`marks`] | Findings as diagnostics, which can follow their lines through edits |
//! | [`fixes`], [`hover`] | `compat` and `history` for the editor |

mod documents;
mod fixes;
mod hover;
mod marks;
mod quick;
mod server;
mod whole;

use anyhow::{Result, bail};
use crossbeam_channel::select;
use lsp_server::{Connection, Message};
use lsp_types::{
    CodeActionKind, CodeActionOptions, InitializeResult, ServerCapabilities, ServerInfo,
    TextDocumentSyncKind, TextDocumentSyncOptions,
};

use self::server::Server;
use self::whole::Checker;

const NAME: &str = "dslcheck";

/// Serves an editor on stdin and stdout, until it says to stop.
pub(crate) fn serve() -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let (id, parameters) = connection.initialize_start()?;
    let version = Some(env!("CARGO_PKG_VERSION").into());
    let server_info = Some(ServerInfo { name: NAME.into(), version });
    let result = InitializeResult { capabilities: capabilities(), server_info };
    connection.initialize_finish(id, serde_json::to_value(result)?)?;

    let (checker, outcomes) = Checker::start();
    let mut server = Server::new(&connection, checker, &serde_json::from_value(parameters)?)?;
    loop {
        select! {
            recv(connection.receiver) -> message => match message {
                Ok(Message::Request(request)) if connection.handle_shutdown(&request)? => break,
                Ok(Message::Request(request)) => server.answer(request)?,
                Ok(Message::Notification(notice)) if notice.method == "exit" => {
                    bail!("the editor said `exit` before `shutdown`")
                }
                Ok(Message::Notification(notice)) => server.take_notice(notice)?,
                Ok(Message::Response(_)) => {}
                Err(_) => bail!("the editor closed the connection before `shutdown`"),
            },
            recv(outcomes) -> outcome => server.take_outcome(outcome?)?,
        }
    }
    drop(server);
    drop(connection);
    Ok(threads.join()?)
}

fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..TextDocumentSyncOptions::default()
    };
    let actions = CodeActionOptions {
        code_action_kinds: Some(vec![CodeActionKind::QUICKFIX]),
        resolve_provider: Some(true),
        ..CodeActionOptions::default()
    };
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        code_action_provider: Some(actions.into()),
        hover_provider: Some(true.into()),
        ..ServerCapabilities::default()
    }
}
