//! A server's conversations. [`History`](crate::History) documents these.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_events::{Event, RewindTarget};
use reqwest::Method;

use super::Link;
use crate::{Created, Error, Export, Fork, Patch, Result, Rewind, RewindReport, Summary, wire};

impl Link {
    pub(crate) async fn list(&self, filter: &[(&str, &str)]) -> Result<Vec<Summary>> {
        let (mut all, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let paging =
                [("limit", "1000")].into_iter().chain(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page: wire::Listings =
                self.get("/conversations", &paging.chain(filter.iter().copied()).collect::<Vec<_>>()).await?;
            all.extend(page.items.into_iter().map(|listing| listing.summary));
            let Some(next) = page.next else { return Ok(all) };
            cursor = Some(next);
        }
    }

    pub(crate) async fn find(&self, name: &str, directory: &Path) -> Result<Summary> {
        if name == "last" {
            let latest = self.list(&[("directory", &directory.to_string_lossy())]).await?.into_iter().next();
            return latest
                .ok_or_else(|| Error::not_found("the server has no conversation in that directory"));
        }
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
            return Err(Error::not_found(format!("there is no conversation `{name}`")));
        }
        Ok(self.get::<wire::Snapshot>(&format!("/conversations/{name}"), &[]).await?.summary)
    }

    pub(crate) async fn events(&self, id: &str) -> Result<Vec<Event>> {
        let (mut all, mut next) = (Vec::new(), Some(0));
        while let Some(after) = next {
            let query = [("after", &*after.to_string()), ("limit", "1000")];
            let page: wire::Events = self.get(&format!("/conversations/{id}/events"), &query).await?;
            all.extend(page.items.into_iter().map(Arc::unwrap_or_clone));
            next = page.next;
        }
        Ok(all)
    }

    pub(crate) async fn delete(&self, id: &str) -> Result<()> {
        self.call(Method::DELETE, &format!("/conversations/{id}"), &()).await
    }

    pub(crate) async fn diff(&self, id: &str, step: Option<u64>) -> Result<Patch> {
        let step = step.map(|step| step.to_string());
        let query = Vec::from_iter(step.as_deref().map(|step| ("step", step)));
        let wire::Diff { patch, base64, warnings } =
            self.get(&format!("/conversations/{id}/diff"), &query).await?;
        let exact = base64.and_then(|text| BASE64_STANDARD.decode(text).ok());
        Ok(Patch { bytes: exact.unwrap_or(patch.into_bytes()), warnings })
    }

    pub(crate) async fn rewind(&self, id: &str, Rewind { to, parts }: Rewind) -> Result<RewindReport> {
        let (step, undo) = match to {
            Some(RewindTarget::Step(step)) => (Some(step), None),
            Some(RewindTarget::BeforeRewind(number)) => (None, Some(number)),
            _ => (None, Some(0)),
        };
        let order = wire::RewindOrder { step, undo, parts: Some(parts) };
        self.call(Method::POST, &format!("/conversations/{id}/rewind"), &order).await
    }

    pub(crate) async fn fork(&self, id: &str, fork: Fork) -> Result<Created> {
        if fork.folder.is_some() {
            return Err(Error::config("a server chooses a fork's folder itself; leave that out"));
        }
        let order = wire::ForkOrder { step: fork.step, worktree: fork.is_worktree };
        self.call(Method::POST, &format!("/conversations/{id}/fork"), &order).await
    }

    pub(crate) async fn export(
        &self,
        id: &str,
        extent: Export,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let files = (extent == Export::Whole).to_string();
        let mut response =
            self.download(&format!("/conversations/{id}/export"), &[("files", &files)]).await?;
        while let Some(bytes) = response.chunk().await.map_err(|error| self.unreachable(&error))? {
            write(&bytes)?;
        }
        Ok(())
    }
}
