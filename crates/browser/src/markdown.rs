//! HTML as Markdown.

use std::time::Duration;

use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use ironhand_tools::Masker;
use url::Url;

/// The converter recurses, so a page that nests deeper gets plain text.
const MOST_DEPTH: usize = 200;
const STACK_BYTES: usize = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_LINK: usize = 2_000;
const UNSEEN: [&str; 6] = ["head", "script", "style", "svg", "template", "iframe"];

/// Gives masked text. Links are resolved against `base`, and without one only their labels stay.
pub(crate) async fn convert(mut html: String, base: Option<Url>, masker: &Masker) -> Result<String, String> {
    // Markdown's escapes would disguise a secret that holds `_` or `*`.
    let mut secrets: Vec<_> = masker.values().iter().collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    for secret in secrets {
        let placeholder = masker.mask(secret).replace('<', "&lt;");
        let escaped = secret.replace('&', "&amp;").replace('<', "&lt;");
        html = html.replace(secret, &placeholder).replace(&escaped, &placeholder);
    }
    let (sender, converted) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let failed = |why: &str| format!("The page cannot be turned into text: {why}.");
    thread.spawn(move || sender.send(render(&html, base))).map_err(|error| failed(&error.to_string()))?;
    match tokio::time::timeout(TIME_LIMIT, converted).await {
        Ok(Ok(Ok(text))) => Ok(masker.mask(text.trim()).into_owned()),
        Ok(_) => Err(failed("its markup is beyond the converter")),
        Err(_) => Err(failed("that takes too long")),
    }
}

fn render(html: &str, base: Option<Url>) -> std::io::Result<String> {
    let parser = HtmlToMarkdown::builder().scripting_enabled(false).build();
    let tree = parser.html_to_tree(html)?;
    if descendants(tree.root()).any(|(_, depth)| depth > MOST_DEPTH) {
        let texts = descendants(tree.root()).filter_map(|(node, _)| Some(node.text()?.trim().to_owned()));
        return Ok(texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"));
    }
    let declared = tree.root().find(|node| node.tag_name() == Some("base"));
    let base = base.map(|url| declared.and_then(|node| url.join(&node.attr("href")?).ok()).unwrap_or(url));
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(UNSEEN.into())
        .add_handler(vec!["a", "img"], move |handlers: &dyn Handlers, element: &Element| {
            link(handlers, element, base.as_ref())
        })
        .add_handler(vec!["table"], table)
        .build()
        .convert(&tree)
}

/// In the document's order, with each node's depth, and without recursion.
fn descendants(root: Node<'_>) -> impl Iterator<Item = (Node<'_>, usize)> {
    let mut waiting = vec![(root, 0)];
    std::iter::from_fn(move || {
        let (node, depth) = waiting.pop()?;
        waiting.extend(node.next_sibling().map(|sibling| (sibling, depth)));
        if !node.tag_name().is_some_and(|tag| UNSEEN.contains(&tag)) {
            waiting.extend(node.first_child().map(|child| (child, depth + 1)));
        }
        Some((node, depth))
    })
}

fn link(handlers: &dyn Handlers, element: &Element, base: Option<&Url>) -> Option<HandlerResult> {
    let (mark, label, target) = match element.tag {
        "img" => ("!", element.node.attr("alt")?.to_string(), element.node.attr("src")),
        _ => ("", handlers.walk_children_content(element.node, element.context), element.node.attr("href")),
    };
    let url = target.filter(|target| !target.starts_with('#')).and_then(|target| base?.join(&target).ok());
    let is_useful =
        |url: &Url| !matches!(url.scheme(), "data" | "javascript") && url.as_str().len() < LONGEST_LINK;
    let text = match url.filter(is_useful) {
        Some(url) if !label.trim().is_empty() && !element.context.literal => {
            let [before, after] =
                [label.starts_with(' '), label.ends_with(' ')].map(|is| " ".repeat(is.into()));
            format!("{before}{mark}[{}]({url}){after}", one_line(&label))
        }
        _ => label,
    };
    Some(text.into())
}

/// The converter's own tables need a header, and pad every cell to the widest of its column.
fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let is_layout = element
        .node
        .children()
        .iter()
        .any(|part| part.find(|node| matches!(node.tag_name(), Some("table" | "pre"))).is_some());
    let (mut text, mut has_rule) = (String::from("\n\n"), false);
    for part in element.node.children().iter() {
        if part.tag_name() == Some("caption") {
            text += &format!("{}\n\n", handlers.walk_children_content(&part, element.context).trim());
            continue;
        }
        for row in part.children().iter().filter(|row| row.tag_name() == Some("tr")) {
            let children = row.children();
            let cells = children.iter().filter(|cell| cell.tag_name().is_some());
            let cells = cells.map(|cell| handlers.walk_children_content(&cell, element.context));
            if is_layout {
                text.extend(
                    cells.filter(|cell| !cell.trim().is_empty()).map(|cell| format!("{}\n\n", cell.trim())),
                );
                continue;
            }
            let cells: Vec<_> = cells.map(|cell| one_line(&cell).replace('|', "\\|")).collect();
            text += &format!("| {} |\n", cells.join(" | "));
            if !std::mem::replace(&mut has_rule, true) {
                text += &format!("|{}\n", "---|".repeat(cells.len()));
            }
        }
    }
    Some((text + "\n").into())
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_secret_is_masked_before_markdown_escapes_it() {
        let masker = Masker::new([("KEY".into(), "_a*b&c_0123456".into())]);
        let text = convert("<p>_a*b&amp;c_0123456</p>".into(), None, &masker).await.unwrap();
        assert!(text.contains("secret:KEY") && !text.contains("0123456"), "{text}");
    }

    #[tokio::test]
    async fn endless_nesting_gives_plain_text() {
        let html = format!("<script>code</script>top{}bottom", "<span>".repeat(50_000));
        assert_eq!(convert(html, None, &Masker::default()).await.unwrap(), "top\nbottom");
    }
}
