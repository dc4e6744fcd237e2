//! A Markdown page, as its code, its links and its anchors.

use std::fmt::Display;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::common::in_checkout;

#[derive(Default)]
pub struct Page {
    /// Its path in the checkout.
    pub name: String,
    pub blocks: Vec<Block>,
    pub inline_code: Vec<AtLine>,
    pub links: Vec<AtLine>,
    pub anchors: Vec<String>,
}

pub struct AtLine {
    pub line: usize,
    pub text: String,
}

/// A fenced block of code.
pub struct Block {
    /// The line of the opening fence.
    pub line: usize,
    pub language: String,
    /// The file in which the reader is told to save the block, from `title="…"` after the language.
    pub file: Option<String>,
    pub text: String,
}

/// A line of a `sh` block, or a `$ ` line of a `text` block.
pub struct ShellLine {
    pub line: usize,
    pub text: String,
    /// In a `text` block, the lines up to the next command.
    pub shown_output: Option<String>,
}

impl Page {
    pub fn read(name: &str) -> Self {
        Self::parse(name, &std::fs::read_to_string(in_checkout(name)).unwrap_or_else(|error| panic!("{name}: {error}")))
    }

    pub fn parse(name: &str, markdown: &str) -> Self {
        let mut page = Self { name: name.to_owned(), ..Self::default() };
        // The text since the last heading or block began.
        let mut text = String::new();
        for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            let line = || markdown[..range.start].matches('\n').count() + 1;
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&text),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    page.blocks.push(Block::opened(line(), &kind));
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text.clone_from(&text),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(AtLine { line: line(), text: dest_url.into_string() });
                }
                Event::Code(code) => {
                    text += &code;
                    page.inline_code.push(AtLine { line: line(), text: code.into_string() });
                }
                Event::Text(words) => text += &words,
                _ => {}
            }
        }
        page
    }

    pub fn mistake(&self, line: usize, cause: impl Display) -> String {
        format!("{}:{line}: {cause}", self.name)
    }

    /// As GitHub does: in lower case, without punctuation, and with a number if the page has that anchor already.
    fn add_anchor(&mut self, heading: &str) {
        let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        let slug = kept.collect::<String>().to_lowercase().replace(' ', "-");
        let numbered = (1..=self.anchors.len()).map(|number| format!("{slug}-{number}"));
        let anchor = std::iter::once(slug.clone()).chain(numbered).find(|it| !self.anchors.contains(it));
        self.anchors.extend(anchor);
    }
}

impl Block {
    pub fn shell_lines(&self) -> Vec<ShellLine> {
        let mut found: Vec<ShellLine> = Vec::new();
        for (line, text) in (self.line + 1..).zip(self.text.lines()) {
            match (self.language.as_str(), text.strip_prefix("$ "), found.last_mut()) {
                (_, _, Some(last)) if last.text.ends_with('\\') => {
                    last.text.pop();
                    last.text += text;
                }
                ("sh", ..) => found.push(ShellLine { line, text: text.to_owned(), shown_output: None }),
                ("text", Some(command), _) => {
                    found.push(ShellLine { line, text: command.to_owned(), shown_output: Some(String::new()) });
                }
                ("text", None, Some(ShellLine { shown_output: Some(output), .. })) => output.extend([text, "\n"]),
                _ => {}
            }
        }
        found
    }

    fn opened(line: usize, kind: &CodeBlockKind) -> Self {
        let info = if let CodeBlockKind::Fenced(info) = kind { info.as_ref() } else { "" };
        let mut words = info.split_whitespace();
        let language = words.next().unwrap_or_default().to_owned();
        let file = words.find_map(|word| word.strip_prefix("title=")).map(|name| name.trim_matches('"').to_owned());
        Self { line, language, file, text: String::new() }
    }
}
