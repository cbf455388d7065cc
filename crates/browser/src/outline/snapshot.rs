//! Asks Chromium for the layout and the accessibility tree of each of a tab's frames.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::chromium::{Fault, Page};

const MOST_FRAMES: usize = 20;
/// Beyond this many laid-out nodes, the accessibility tree would not fit in a message.
const MOST_NODES: usize = 40_000;
/// The page has just answered, so what takes time here is its size.
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Frame {
    pub url: String,
    pub title: String,
    pub scrolled: f64,
    pub height: f64,
    pub root: Option<String>,
    pub nodes: HashMap<String, Node>,
    /// By the id of the DOM node.
    pub shapes: HashMap<u64, Shape>,
}

/// How a DOM node is laid out.
#[derive(Default, Clone, Copy)]
pub(super) struct Shape {
    pub top: f64,
    pub height: f64,
    pub is_block: bool,
    pub is_select: bool,
    /// It has a handler for clicks.
    pub listens: bool,
    /// The pointer turns into a hand here, and not around it.
    pub invites: bool,
    /// The position of the frame that it holds.
    pub frame: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Node {
    node_id: String,
    pub ignored: bool,
    pub role: Field,
    pub name: Field,
    pub value: Field,
    properties: Vec<Property>,
    pub child_ids: Vec<String>,
    #[serde(rename = "backendDOMNodeId")]
    pub dom_id: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Field {
    value: Value,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Field,
}

#[derive(Deserialize)]
struct Tree {
    nodes: Vec<Node>,
}

/// Its tables are columns, and its strings are positions in `strings`.
#[derive(Deserialize)]
struct Snapshot {
    documents: Vec<Document>,
    strings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    #[serde(rename = "documentURL")]
    url: i64,
    title: i64,
    frame_id: i64,
    nodes: Nodes,
    layout: Layout,
    scroll_offset_y: f64,
    content_height: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Nodes {
    parent_index: Vec<i64>,
    node_name: Vec<i64>,
    backend_node_id: Vec<u64>,
    content_document_index: Sparse,
    is_clickable: Sparse,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sparse {
    index: Vec<usize>,
    value: Vec<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Layout {
    node_index: Vec<usize>,
    styles: Vec<Vec<i64>>,
    bounds: Vec<[f64; 4]>,
}

/// The main frame comes first.
pub(super) async fn take(page: &Page<'_>) -> Result<Vec<Frame>, Fault> {
    let styles = json!({ "computedStyles": ["display", "cursor"] });
    let snapshot: Snapshot = page.ask("DOMSnapshot.captureSnapshot", styles, TIME_LIMIT).await?;
    let mut frames = Vec::new();
    for document in snapshot.documents.iter().take(MOST_FRAMES) {
        let frame = json!({ "frameId": snapshot.string(document.frame_id) });
        let tree = match document.layout.node_index.len() {
            0..=MOST_NODES => page.ask("Accessibility.getFullAXTree", frame, TIME_LIMIT).await,
            _ => Ok(Tree { nodes: Vec::new() }),
        };
        let nodes = match tree {
            Ok(Tree { nodes }) => nodes,
            // The frame has gone meanwhile.
            Err(Fault::Refused(_)) if !frames.is_empty() => Vec::new(),
            Err(fault) => return Err(fault),
        };
        frames.push(Frame {
            url: snapshot.string(document.url).into(),
            title: snapshot.string(document.title).into(),
            scrolled: document.scroll_offset_y,
            height: document.content_height,
            root: nodes.first().map(|node| node.node_id.clone()),
            nodes: nodes.into_iter().map(|node| (node.node_id.clone(), node)).collect(),
            shapes: snapshot.shapes(document),
        });
    }
    Ok(frames)
}

impl Snapshot {
    fn string(&self, position: i64) -> &str {
        usize::try_from(position).ok().and_then(|at| self.strings.get(at)).map_or("", String::as_str)
    }

    fn shapes(&self, Document { nodes, layout, .. }: &Document) -> HashMap<u64, Shape> {
        let at = |column: &[i64], row: usize| self.string(column.get(row).copied().unwrap_or(-1));
        let rows = || layout.node_index.iter().copied().zip(&layout.styles).zip(&layout.bounds);
        let hands: HashSet<_> =
            rows().filter(|((_, style), _)| at(style, 1) == "pointer").map(|row| row.0.0).collect();
        let listeners: HashSet<_> = nodes.is_clickable.index.iter().collect();
        let owners = &nodes.content_document_index;
        let frames: HashMap<_, _> = owners.index.iter().zip(&owners.value).collect();
        let shapes = rows().filter_map(|((node, style), &[_, top, _, height])| {
            let (tag, display) = (at(&nodes.node_name, node), at(style, 0));
            let is_element = !tag.starts_with(['#', ':']);
            let may_be_target = is_element && !matches!(tag, "HTML" | "BODY" | "LABEL");
            let parent = usize::try_from(*nodes.parent_index.get(node)?).ok();
            let shape = Shape {
                top,
                height,
                is_block: is_element && !display.starts_with("inline") && display != "table-cell",
                is_select: tag == "SELECT",
                listens: may_be_target && listeners.contains(&node),
                invites: may_be_target
                    && hands.contains(&node)
                    && !parent.is_some_and(|at| hands.contains(&at)),
                frame: frames.get(&node).map(|&&frame| frame),
            };
            Some((*nodes.backend_node_id.get(node)?, shape))
        });
        shapes.collect()
    }
}

impl Node {
    /// Empty if it has none.
    pub(super) fn property(&self, name: &str) -> String {
        let property = self.properties.iter().find(|property| property.name == name);
        property.map(|property| property.value.text()).unwrap_or_default()
    }
}

impl Field {
    pub(super) fn text(&self) -> String {
        match &self.value {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        }
    }
}
