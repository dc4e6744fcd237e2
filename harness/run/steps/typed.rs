//! Turns a step's arguments into the types that its function takes. Lint does too, to find what would not fit.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::Args;
use super::phrase::negates;
use crate::cloud::balancer::record::End;
use crate::net::addresses::Family;
use crate::net::client::{FailureKind, HttpVersion};
use crate::net::pki::mint::{Flaw, KeyType};
use crate::provider::settings::Version;
use crate::run::Attachment;
use crate::support::{Text, setting, yaml};

/// What a step's function can take: one value, a tuple of them in the phrase's order, or what follows the line.
pub(super) trait Arg: Sized + 'static {
    fn take(from: &mut Unread<'_>) -> Result<Self>;

    fn from_args(args: &Args) -> Result<Self> {
        let mut unread = Unread { values: args.values.iter(), attachment: &args.attachment };
        let taken = Self::take(&mut unread)?;
        ensure!(unread.values.next().is_none(), "the step's phrase has more values than its function takes");
        Ok(taken)
    }
}

/// The value of one placeholder or choice.
pub(super) trait Word: Sized + 'static {
    fn parse(text: &str) -> Result<Self>;
}

pub(super) struct Unread<'a> {
    values: std::slice::Iter<'a, Option<String>>,
    attachment: &'a Attachment,
}

/// Names and values. It is empty where a step's table is optional and left out.
pub(super) struct Table(pub Vec<(String, String)>);

pub(super) struct DocString(pub Text);

/// The choice between a statement and its negative, such as `[has|does not have]`. It prints as it was written.
#[derive(Clone)]
pub(super) struct Polarity(String);

/// Declares the enum of a phrase's `[one|of|these]`.
macro_rules! choice {
    ($visibility:vis $name:ident { $($variant:ident = $words:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
        $visibility enum $name {
            $(#[strum(serialize = $words)] $variant),+
        }

        impl $crate::run::steps::typed::Word for $name {
            fn parse(text: &str) -> anyhow::Result<Self> {
                Ok(text.parse()?)
            }
        }
    };
}
pub(super) use choice;

impl Unread<'_> {
    fn next(&mut self) -> Result<Option<&str>> {
        Ok(self.values.next().context("the step's phrase has fewer values than its function takes")?.as_deref())
    }
}

impl Table {
    /// Lays its dotted paths and YAML values over an object.
    pub fn set_within(&self, object: &mut Value) -> Result<()> {
        for (path, written) in &self.0 {
            setting::set(object, path, yaml::parse(&Text::new(path, written))?).with_context(|| path.clone())?;
        }
        Ok(())
    }
}

impl Polarity {
    pub fn is_negative(&self) -> bool {
        negates(&self.0)
    }
}

impl Word for Polarity {
    fn parse(text: &str) -> Result<Self> {
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Polarity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<T: Word> Arg for T {
    fn take(from: &mut Unread<'_>) -> Result<Self> {
        T::parse(from.next()?.context("a value of the step is missing")?)
    }
}

impl<T: Word> Arg for Option<T> {
    fn take(from: &mut Unread<'_>) -> Result<Self> {
        from.next()?.map(T::parse).transpose()
    }
}

/// Whether an optional `( [part])` was written.
impl Arg for bool {
    fn take(from: &mut Unread<'_>) -> Result<Self> {
        Ok(from.next()?.is_some())
    }
}

impl Arg for Attachment {
    fn take(from: &mut Unread<'_>) -> Result<Self> {
        Ok(from.attachment.clone())
    }
}

impl Arg for Table {
    fn take(from: &mut Unread<'_>) -> Result<Self> {
        let pair = |row: &Vec<String>| match &row[..] {
            [name, value] => Ok((name.clone(), value.clone())),
            _ => Err(anyhow!("this step needs a table of two columns")),
        };
        from.attachment.rows().iter().map(pair).collect::<Result<_>>().map(Self)
    }
}

impl Arg for Option<DocString> {
    fn take(from: &mut Unread<'_>) -> Result<Self> {
        Ok(from.attachment.document().cloned().map(DocString))
    }
}

impl Arg for DocString {
    fn take(from: &mut Unread<'_>) -> Result<Self> {
        <Option<Self> as Arg>::take(from)?.context("this step needs a doc string")
    }
}

impl Arg for () {
    fn take(_: &mut Unread<'_>) -> Result<Self> {
        Ok(())
    }
}

macro_rules! tuples {
    ($(($($part:ident),+)),+) => {$(
        impl<$($part: Arg),+> Arg for ($($part,)+) {
            fn take(from: &mut Unread<'_>) -> Result<Self> {
                Ok(($($part::take(from)?,)+))
            }
        }
    )+};
}
tuples!((A, B), (A, B, C), (A, B, C, D), (A, B, C, D, E), (A, B, C, D, E, F));

macro_rules! parsed_words {
    ($($type:ty),+) => {$(
        impl Word for $type {
            fn parse(text: &str) -> Result<Self> {
                text.parse().map_err(|_| anyhow!("`{text}` does not fit here"))
            }
        }
    )+};
}
parsed_words!(String, u16, usize, End, FailureKind, Family, Flaw, HttpVersion, KeyType, Version);

impl Word for Duration {
    fn parse(text: &str) -> Result<Self> {
        Ok(humantime::parse_duration(text)?)
    }
}
