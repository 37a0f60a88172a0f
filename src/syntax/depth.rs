//! The limit on nesting. The parser takes 2 KB for each level, so what is far past the limit must
//! be found before it runs.

use ruff_python_ast::token::TokenKind as Token;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ModModule, Pattern, Stmt};
use ruff_python_parser::{Mode, Parsed, lexer};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::Problem;

const DEPTH_LIMIT: usize = 1000;
/// Tokens overstate the depth of the tree, though by much less than this allows for.
const FAR_TOO_DEEP: usize = 10 * DEPTH_LIMIT;
/// A shorter text costs little however it nests.
const HARMLESS_LENGTH: usize = 64 << 10;

pub(super) fn too_deep(at: TextSize) -> Problem {
    let message = format!("the syntax is nested deeper than the limit of {DEPTH_LIMIT}");
    Problem { range: TextRange::empty(at), message }
}

pub(super) fn is_far_too_deep(text: &str) -> bool {
    text.len() > HARMLESS_LENGTH && looks_deep(text) && has_deep_tokens(text)
}

/// A very long line, or many more opening brackets than closing ones. It spares lexing twice.
/// A text that is crafted to pass this is still refused, but only once it has been parsed.
fn looks_deep(text: &str) -> bool {
    let mut open = 0;
    text.as_bytes().chunks(FAR_TOO_DEEP).any(|chunk| {
        // Only the count of a single byte uses vector instructions.
        let count = |kinds: [u8; 3]| -> usize {
            kinds.iter().map(|kind| memchr::memchr_iter(*kind, chunk).count()).sum()
        };
        open = (open + count(*b"([{")).saturating_sub(count(*b")]}"));
        open > FAR_TOO_DEEP || chunk.len() == FAR_TOO_DEEP && !chunk.contains(&b'\n')
    })
}

fn has_deep_tokens(text: &str) -> bool {
    let mut lexer = lexer::lex(text, Mode::Module);
    // The depth outside each open bracket.
    let mut outside = Vec::new();
    let (mut depth, mut follows_operand) = (0, false);
    while depth <= FAR_TOO_DEEP {
        let token = lexer.next_token();
        let is_closing = matches!(token, Token::Rpar | Token::Rsqb | Token::Rbrace);
        match token {
            Token::EndOfFile => return false,
            Token::Lpar | Token::Lsqb | Token::Lbrace => {
                outside.push(depth);
                depth += 1;
            }
            _ if is_closing => depth = outside.pop().unwrap_or(0),
            Token::Not | Token::Tilde | Token::Lambda | Token::Else | Token::DoubleStar => {
                depth += 1;
            }
            Token::Minus | Token::Plus if !follows_operand => depth += 1,
            Token::Name | Token::Int | Token::If | Token::Colon => {}
            _ => depth = outside.last().map_or(0, |depth| depth + 1),
        }
        follows_operand = is_closing || matches!(token, Token::Name | Token::Int);
    }
    true
}

/// Gives the tree back if it is within the limit.
pub(super) fn within_limit(parsed: Parsed<ModModule>) -> Result<Parsed<ModModule>, Problem> {
    let mut walk = DepthWalk::default();
    if !has_only_short_lines(&parsed) {
        walk.visit_body(parsed.suite());
    }
    let Some(at) = walk.too_deep else { return Ok(parsed) };
    // Dropping a tree recurses as deep as the tree is.
    std::mem::forget(parsed);
    Err(too_deep(at))
}

/// Each level of nesting takes a token, so most trees need no walk.
fn has_only_short_lines(parsed: &Parsed<ModModule>) -> bool {
    let (mut blocks, mut in_line) = (0usize, 0);
    parsed.tokens().iter().all(|token| {
        match token.kind() {
            Token::Newline => in_line = 0,
            Token::Indent => blocks += 1,
            Token::Dedent => blocks = blocks.saturating_sub(1),
            _ => in_line += 1,
        }
        blocks + in_line < DEPTH_LIMIT / 2
    })
}

#[derive(Default)]
struct DepthWalk {
    depth: usize,
    too_deep: Option<TextSize>,
}

impl DepthWalk {
    fn nested(&mut self, at: TextSize, visit: impl FnOnce(&mut Self)) {
        if self.depth == DEPTH_LIMIT {
            self.too_deep.get_or_insert(at);
            return;
        }
        self.depth += 1;
        visit(self);
        self.depth -= 1;
    }
}

impl<'a> Visitor<'a> for DepthWalk {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.nested(statement.start(), |walk| visitor::walk_stmt(walk, statement));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if !matches!(expression, Expr::Name(_) | Expr::NumberLiteral(_) | Expr::StringLiteral(_)) {
            self.nested(expression.start(), |walk| visitor::walk_expr(walk, expression));
        }
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.nested(pattern.start(), |walk| visitor::walk_pattern(walk, pattern));
    }
}
