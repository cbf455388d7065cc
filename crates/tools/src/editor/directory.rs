//! A directory, two levels deep.

use std::path::{Path, PathBuf};

use ironhand_workspace::protocol::{DirectoryEntry, EntryKind, Failure, ListDirectory, Listing};

use super::files::Target;
use super::view::MAX_CHARACTERS;
use crate::ToolError;

const MAX_ENTRIES: usize = 300;
const MAX_INNER_ENTRIES: usize = 40;
/// Folders of installed or generated files, which would crowd out the project's own.
const DEPENDENCY_FOLDERS: &[&str] =
    &["__pycache__", "bower_components", "node_modules", "site-packages", "target", "vendor", "venv"];

pub(super) async fn list(target: &Target<'_>) -> Result<String, ToolError> {
    let path = target.path;
    let listing =
        read(target, path.into(), MAX_ENTRIES).await.map_err(|failure| target.unreadable(&failure))?;
    if listing.total == 0 {
        return Ok(format!("{path} is an empty directory."));
    }
    // The first level gets its room first, so that one full folder cannot hide its siblings.
    let mut room = MAX_CHARACTERS;
    let top: Vec<_> =
        listing.entries.iter().map_while(|entry| Some((entry, fit(label(entry), &mut room)?))).collect();

    let mut text =
        format!("{path} is a directory. Folders marked `/...` are not expanded; view them for more.\n");
    for (entry, label) in &top {
        text += label;
        if entry.kind != EntryKind::Directory {
            text += "\n";
        } else if is_expanded(&entry.name) && room > 0 {
            let (chain, listing) = read_through_lone_folders(target, Path::new(path).join(&entry.name)).await;
            let inner = chain + &inner_lines(listing);
            text += fit(inner, &mut room).as_deref().unwrap_or("...\n");
        } else {
            text += "...\n";
        }
    }
    if listing.total > top.len() {
        text += &format!("[{} more not shown. Use the terminal to list them.]\n", listing.total - top.len());
    }
    Ok(text)
}

async fn read(target: &Target<'_>, path: PathBuf, max_entries: usize) -> Result<Listing, Failure> {
    Ok(target.context.0.workspace().call(&ListDirectory { path, max_entries }, &[]).await?.0)
}

/// A folder that holds only another, as `src` often does, would use up a level and show nothing.
async fn read_through_lone_folders(
    target: &Target<'_>,
    mut path: PathBuf,
) -> (String, Result<Listing, Failure>) {
    let mut chain = String::new();
    loop {
        let listing = read(target, path.clone(), MAX_INNER_ENTRIES).await;
        match listing.as_ref().map(|listing| &listing.entries[..]) {
            Ok([only]) if only.kind == EntryKind::Directory && is_expanded(&only.name) => {
                chain += &label(only);
                path.push(&only.name);
            }
            _ => return (chain, listing),
        }
    }
}

fn is_expanded(folder: &str) -> bool {
    !folder.starts_with('.') && !DEPENDENCY_FOLDERS.contains(&folder)
}

/// What follows a folder's name.
fn inner_lines(listing: Result<Listing, Failure>) -> String {
    let Listing { entries, total } = match listing {
        Ok(listing) => listing,
        Err(failure) => return format!(" [cannot be read: {failure}]\n"),
    };
    let mut text = String::from("\n");
    for entry in &entries {
        text +=
            &format!("  {}{}\n", label(entry), if entry.kind == EntryKind::Directory { "..." } else { "" });
    }
    if total > entries.len() {
        text += &format!("  [{} more]\n", total - entries.len());
    }
    text
}

fn label(entry: &DirectoryEntry) -> String {
    let label = match &entry.kind {
        EntryKind::File => entry.name.clone(),
        EntryKind::Directory => format!("{}/", entry.name),
        EntryKind::Link { target } => format!("{} -> {target}", entry.name),
    };
    label.replace('\n', "\\n")
}

/// Takes room for `text`, or all the room that is left if that is too little.
fn fit(text: String, room: &mut usize) -> Option<String> {
    let left = room.checked_sub(text.chars().count() + 1);
    *room = left.unwrap_or(0);
    left.map(|_| text)
}
