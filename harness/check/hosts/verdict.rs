//! Makes and combines verdicts on a route.

use crate::check::hosts::routes::Dropped;
use crate::check::rules::RouteMismatch;

pub fn dropped<T>(why: impl Into<String>, fix: impl Into<String>) -> Result<T, Dropped> {
    Err(Dropped::Surely(RouteMismatch(why.into(), fix.into())))
}

pub fn doubt<T>(why: impl Into<String>) -> Result<T, Dropped> {
    Err(Dropped::Perhaps(vec![why.into()]))
}

/// A doubt about one part must hide neither that another is broken, nor a doubt about another.
pub fn worst(verdicts: impl IntoIterator<Item = Result<(), Dropped>>) -> Result<(), Dropped> {
    let mut doubts = Vec::new();
    for verdict in verdicts.into_iter().filter_map(Result::err) {
        match verdict {
            Dropped::Surely(_) => return Err(verdict),
            Dropped::Perhaps(reasons) => doubts.extend(reasons),
        }
    }
    if doubts.is_empty() { Ok(()) } else { Err(Dropped::Perhaps(doubts)) }
}
