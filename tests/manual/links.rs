//! Relative links, and their anchors.

use std::path::Path;

use crate::common::in_checkout;
use crate::page::Page;

pub fn mistakes(page: &Page) -> Vec<String> {
    let relative = page.links.iter().filter(|link| url::Url::parse(&link.text).is_err());
    relative.filter_map(|link| follow(page, &link.text).err().map(|cause| page.mistake(link.line, cause))).collect()
}

fn follow(page: &Page, link: &str) -> Result<(), String> {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = Path::new(&page.name).with_file_name(file).display().to_string();
    if !file.is_empty() && !in_checkout(&target).exists() {
        return Err(format!("the link {link} leads to no file"));
    }
    let has_anchor = |page: &Page| page.anchors.iter().any(|it| it == anchor);
    if anchor.is_empty() || if file.is_empty() { has_anchor(page) } else { has_anchor(&Page::read(&target)) } {
        return Ok(());
    }
    Err(format!("the link {link} leads to no heading"))
}
