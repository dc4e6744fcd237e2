//! The syntax of Flux's expressions, as `envsubst/parse` of fluxcd/pkg has it. It is stricter than a shell's.

use super::operator::Operator;

pub enum Part<'a> {
    /// Without its escapes.
    Text(String),
    Expression(Expression<'a>),
}

pub struct Expression<'a> {
    /// From `${` to `}`.
    pub written: &'a str,
    pub variable: &'a str,
    pub operator: Operator,
    pub arguments: Vec<Part<'a>>,
}

/// An error never quotes the text, which may be from a Secret.
pub fn parse(text: &str) -> Result<Vec<Part<'_>>, &'static str> {
    let (mut parser, mut parts) = (Parser { rest: text, depth: 0 }, Vec::new());
    while !parser.rest.is_empty() {
        parts.push(parser.part(&[], &["$$"])?);
    }
    Ok(parts)
}

struct Parser<'a> {
    rest: &'a str,
    /// The number of expressions that are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    /// One expression, or the text up to the next expression or one of `ends`. An escape stands for its second half.
    fn part(&mut self, ends: &[char], escapes: &[&str]) -> Result<Part<'a>, &'static str> {
        if self.rest.starts_with("${") {
            return self.expression().map(Part::Expression);
        }
        let mut text = String::new();
        while !self.rest.starts_with("${") && !self.rest.starts_with(ends) {
            let is_escape = escapes.iter().any(|escape| self.rest.starts_with(escape));
            let mut characters = self.rest.chars();
            let Some(character) = characters.nth(usize::from(is_escape)) else { break };
            text.push(character);
            self.rest = characters.as_str();
        }
        if text.is_empty() { Err(MALFORMED) } else { Ok(Part::Text(text)) }
    }

    fn expression(&mut self) -> Result<Expression<'a>, &'static str> {
        if self.depth == MAX_DEPTH {
            return Err("its expressions are nested more than 64 deep");
        }
        let start = self.rest;
        self.expect("${")?;
        let is_length = self.take("#");
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let variable;
        (variable, self.rest) = self.rest.split_at(end);
        if variable.is_empty() {
            return Err(MALFORMED);
        }
        let operator = if is_length { Operator::Length } else { self.operator() };
        self.depth += 1;
        let arguments = self.arguments(operator)?;
        self.depth -= 1;
        self.expect("}")?;
        Ok(Expression { written: &start[..start.len() - self.rest.len()], variable, operator, arguments })
    }

    fn operator(&mut self) -> Operator {
        Operator::SIGNS.into_iter().find(|(sign, _)| self.take(sign)).map_or(Operator::Value, |(_, operator)| operator)
    }

    /// Only a default may mix text and expressions. Any other argument is one or the other.
    fn arguments(&mut self, operator: Operator) -> Result<Vec<Part<'a>>, &'static str> {
        let mut arguments = Vec::new();
        match operator {
            Operator::Value | Operator::Length | Operator::Upper(_) | Operator::Lower(_) => {}
            Operator::Default => {
                while !self.rest.starts_with('}') {
                    arguments.push(self.part(&['}'], &[])?);
                }
            }
            Operator::TrimStart(_) | Operator::TrimEnd(_) => arguments.push(self.part(&['}'], &[])?),
            Operator::Slice => {
                arguments.push(self.part(&[':', '}'], &[])?);
                if self.take(":") {
                    self.rest = self.rest.trim_start_matches(':');
                    arguments.push(self.part(&['}'], &[])?);
                }
            }
            Operator::Replace(_) => {
                arguments.push(self.part(&['/'], &REPLACE_ESCAPES)?);
                self.expect("/")?;
                self.rest = self.rest.trim_start_matches('/');
                if !self.rest.starts_with('}') {
                    arguments.push(self.part(&['}'], &REPLACE_ESCAPES)?);
                }
            }
        }
        Ok(arguments)
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, sign: &str) -> Result<(), &'static str> {
        if self.take(sign) { Ok(()) } else { Err(MALFORMED) }
    }
}

const MAX_DEPTH: usize = 64;
const REPLACE_ESCAPES: [&str; 3] = ["$$", r"\/", r"\\"];
const MALFORMED: &str =
    "it has a `${` that starts no expression that Flux knows; write `$${` to keep the text as it is";
