//! Looking into a sandbox from a browser: at the agent's own browser, at a port, and with VS Code.

use std::num::NonZeroU16;

use axum::http::HeaderMap;
use ironhand_sdk::hosting::{self, Picture};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gateway::{self, Service};
use crate::http::{Found, Json};
use crate::hub::Caller;
use crate::problem::Result;

#[derive(Serialize, JsonSchema)]
pub(super) struct BrowserView {
    /// Null unless its browser is running.
    tab: Option<Picture>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Port {
    /// On the sandbox's loopback.
    port: NonZeroU16,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Link {
    /// For a browser. That of a preview holds for a minute, and takes `&path=` to begin elsewhere than at `/`.
    pub url: String,
}

pub(super) async fn see_browser(Found(hosted): Found) -> Result<Json<BrowserView>> {
    // Watching does not keep the sandbox from ending.
    let Some(awake) = hosted.conversation() else { return Ok(Json(BrowserView { tab: None })) };
    Ok(Json(BrowserView { tab: hosting::browser_picture(&awake).await? }))
}

pub(super) async fn open_preview(
    caller: Caller,
    Found(hosted): Found,
    headers: HeaderMap,
    Json(Port { port }): Json<Port>,
) -> Result<Json<Link>> {
    let url = gateway::link(&hosted.hub, &caller, &headers, &hosted.id, Service::Port(port.get()))?;
    hosted.wake().await?.workbench()?.connect(port.get()).await?;
    Ok(Json(Link { url }))
}

pub(super) async fn open_editor(
    caller: Caller,
    Found(hosted): Found,
    headers: HeaderMap,
) -> Result<Json<Link>> {
    // The first is only to fail early, since a start can take as long as a ticket lasts.
    let link = || gateway::link(&hosted.hub, &caller, &headers, &hosted.id, Service::Editor);
    link()?;
    hosted.wake().await?.editor().await?;
    Ok(Json(Link { url: link()? }))
}
