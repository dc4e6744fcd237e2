//! Makes and combines verdicts on a route.

use crate::check::hosts::routes::Dropped;
use crate::check::rules::RouteMismatch;

pub fn dropped<T>(why: impl Into<String>, fix: impl Into<String>) -> Result<T, Dropped> {
    Err(Dropped::Surely(RouteMismatch(why.into(), fix.into())))
}

pub fn doubt<T>(why: impl Into<String>) -> Result<T, Dropped> {
    Err(Dropped::Perhaps(why.into()))
}

/// A doubt about one part must not hide that another is broken.
pub fn worst(verdicts: impl IntoIterator<Item = Result<(), Dropped>>) -> Result<(), Dropped> {
    verdicts
        .into_iter()
        .filter_map(Result::err)
        .min_by_key(|one| matches!(one, Dropped::Perhaps(_)))
        .map_or(Ok(()), Err)
}
