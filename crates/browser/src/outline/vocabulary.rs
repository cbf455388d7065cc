//! Which of Chromium's roles and states the outline names, and how.

pub(super) const CONTROLS: &[&str] = &[
    "button",
    "checkbox",
    "ColorWell",
    "combobox",
    "Date",
    "DateTime",
    "DisclosureTriangle",
    "DisclosureTriangleGrouped",
    "InputTime",
    "link",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "option",
    "radio",
    "searchbox",
    "slider",
    "spinbutton",
    "switch",
    "tab",
    "textbox",
    "treeitem",
];
/// Controls that may hold others.
pub(super) const HOLDERS: &[&str] = &["link", "menuitem", "option", "tab", "treeitem"];
/// What is worth a word, besides controls.
pub(super) const LANDMARKS: &[&str] =
    &["alert", "alertdialog", "Canvas", "dialog", "Iframe", "image", "progressbar", "Video"];
/// A property, a value of it, and the word for that.
pub(super) const STATES: &[(&str, &str, &str)] = &[
    ("checked", "true", "checked"),
    ("checked", "mixed", "mixed"),
    ("pressed", "true", "pressed"),
    ("selected", "true", "selected"),
    ("expanded", "true", "expanded"),
    ("disabled", "true", "disabled"),
    ("readonly", "true", "read-only"),
    ("required", "true", "required"),
    ("invalid", "true", "invalid"),
];

/// A control's role, in the word that a web developer would use. Whatever else is a control can be edited.
pub(super) fn plain_role(role: &str) -> String {
    match role {
        "ColorWell" => "color".into(),
        "InputTime" => "time".into(),
        "DisclosureTriangle" | "DisclosureTriangleGrouped" => "summary".into(),
        _ if CONTROLS.contains(&role) => role.to_lowercase(),
        _ => "textbox".into(),
    }
}

pub(super) fn label(role: &str, name: &str, value: &str) -> String {
    let name = if name.is_empty() { String::new() } else { format!(" {name:?}") };
    let value = if value.is_empty() { String::new() } else { format!(" = {value:?}") };
    format!("{role}{name}{value}")
}
