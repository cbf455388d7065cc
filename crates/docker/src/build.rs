//! Builds an image once. Its tag is the hash of all that goes into it, so the engine is the cache.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bollard::query_parameters::BuildImageOptions;
use futures_util::StreamExt;
use sha2::{Digest, Sha256};
use tokio_util::io::ReaderStream;

use crate::context::{Context, DOCKERFILE, instructions};
use crate::image::read_text;
use crate::{Engine, Error, Image, Progress, Project, Result, explain, hex};

pub(crate) const BUILT_NAME: &str = "ironhand-sandbox:";
const LINES_KEPT: usize = 15;
const LONGEST_STEP_SHOWN: usize = 100;

pub(crate) struct Recipe {
    context: Context,
    pub arguments: BTreeMap<String, String>,
    pub target: String,
}

struct Hasher(Sha256);

impl Recipe {
    pub(crate) fn of_text(dockerfile: String) -> Self {
        let context = Context { dockerfile, folder: None, hidden: Vec::new() };
        Self { context, arguments: BTreeMap::new(), target: String::new() }
    }

    pub(crate) fn of_file(dockerfile: &Path, folder: Option<PathBuf>, project: &Project<'_>) -> Result<Self> {
        let mut recipe = Self::of_text(read_text(dockerfile)?);
        (recipe.context.folder, recipe.context.hidden) =
            (folder.or(dockerfile.parent().map(PathBuf::from)), project.hidden.into());
        Ok(recipe)
    }

    fn tag(&self) -> io::Result<String> {
        let mut hasher = Hasher(Sha256::new());
        serde_json::to_writer(&mut hasher, &(&self.arguments, &self.target))?;
        Ok(format!("{BUILT_NAME}{}", hex(&self.context.pack(hasher)?.0.finalize()[..12])))
    }

    fn archive(&self) -> io::Result<File> {
        let mut file = self.context.pack(io::BufWriter::new(tempfile::tempfile()?))?.into_inner()?;
        file.rewind()?;
        Ok(file)
    }

    async fn read<T: Send + 'static>(self: &Arc<Self>, work: fn(&Self) -> io::Result<T>) -> Result<T> {
        let recipe = self.clone();
        let outcome =
            tokio::task::spawn_blocking(move || work(&recipe)).await.map_err(io::Error::from).flatten();
        outcome
            .map_err(|error| Error::Unavailable(format!("the files for the image cannot be read: {error}")))
    }
}

impl Engine {
    pub(crate) async fn build(&self, recipe: Recipe, progress: Progress<'_>) -> Result<Image> {
        let recipe = Arc::new(recipe);
        let tag = recipe.read(Recipe::tag).await?;
        if let Some(image) = self.find_image(&tag).await? {
            return Ok(image);
        }
        progress(&format!("Building {tag}, which later runs will reuse"));
        let mut logins = HashMap::new();
        for (_, words) in instructions(&recipe.context.dockerfile).iter().filter(|(name, _)| name == "FROM") {
            let base = words.split_whitespace().find(|word| !word.starts_with("--")).unwrap_or_default();
            logins.extend(
                self.login_for(base).await.and_then(|login| Some((login.serveraddress.clone()?, login))),
            );
        }
        let options = BuildImageOptions {
            dockerfile: DOCKERFILE.into(),
            t: Some(tag.clone()),
            rm: true,
            forcerm: true,
            buildargs: Some(recipe.arguments.clone().into_iter().collect()),
            target: recipe.target.clone(),
            ..BuildImageOptions::default()
        };
        let archive =
            ReaderStream::with_capacity(tokio::fs::File::from(recipe.read(Recipe::archive).await?), 1 << 20);
        let mut reports =
            self.api.build_image(options, Some(logins), Some(bollard::body_try_stream(archive)));
        let mut last_lines = VecDeque::new();
        while let Some(report) = reports.next().await {
            let report = report.map_err(|error| {
                let output: String = last_lines.iter().map(|line| format!("\n  {line}")).collect();
                Error::Unavailable(format!("the image could not be built: {}{output}", explain(&error)))
            })?;
            for line in
                report.stream.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty())
            {
                let line: String = if line.starts_with("Step ") {
                    line.chars().take(LONGEST_STEP_SHOWN).collect()
                } else {
                    line.into()
                };
                if line.starts_with("Step ") {
                    progress(&line);
                    last_lines.clear();
                }
                last_lines.push_back(line);
                last_lines.drain(..last_lines.len().saturating_sub(LINES_KEPT));
            }
        }
        self.find_image(&tag)
            .await?
            .ok_or_else(|| Error::Unavailable("the build ended without an image".into()))
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
