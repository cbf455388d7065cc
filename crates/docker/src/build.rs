//! Builds an image once. Its tag is the hash of all that goes into it, so the engine is the cache.

use std::collections::{BTreeMap, VecDeque};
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
use crate::{Engine, Error, Image, Progress, Project, Pull, Result, explain, hex};

pub(crate) const BUILT_NAME: &str = "ironhand-sandbox:";
const LINES_KEPT: usize = 15;
const LONGEST_STEP_SHOWN: usize = 100;
/// What the classic builder does not know.
const BUILDKIT_SIGNS: [&str; 6] = ["--mount=", "<<", "--platform=$", "--chmod=", "--link", "--network="];

pub(crate) struct Recipe {
    context: Context,
    has_network: bool,
    pub arguments: BTreeMap<String, String>,
    pub target: String,
}

struct Hasher(Sha256);

impl Recipe {
    pub(crate) fn of_text(dockerfile: String) -> Self {
        let context = Context { dockerfile, folder: None, own_rules: None, hidden: Vec::new() };
        Self { context, has_network: true, arguments: BTreeMap::new(), target: String::new() }
    }

    pub(crate) fn of_file(dockerfile: &Path, folder: Option<PathBuf>, project: &Project<'_>) -> Result<Self> {
        let context = Context {
            dockerfile: read_text(dockerfile)?,
            folder: folder.or(dockerfile.parent().map(PathBuf::from)),
            own_rules: Some(dockerfile.with_added_extension("dockerignore")).filter(|rules| rules.is_file()),
            hidden: project.hidden.into(),
        };
        Ok(Self { context, has_network: project.has_network, ..Self::of_text(String::new()) })
    }

    /// The images that it starts from, as far as they are spelled out.
    fn bases(&self) -> Vec<String> {
        let (mut stages, mut bases) = (vec!["scratch".to_owned()], Vec::new());
        for (_, rest) in instructions(&self.context.dockerfile).iter().filter(|(name, _)| name == "FROM") {
            let words: Vec<_> = rest.split_whitespace().collect();
            let is_plain = |base: &&&str| {
                !base.starts_with("--") && !base.contains('$') && !stages.contains(&base.to_lowercase())
            };
            bases.extend(words.first().filter(is_plain).map(|&base| base.to_owned()));
            stages.extend(words.last().filter(|_| words.len() > 2).map(|stage| stage.to_lowercase()));
        }
        bases
    }

    fn advice(&self) -> String {
        let buildkit = BUILDKIT_SIGNS.iter().any(|sign| self.context.dockerfile.contains(sign)).then_some(
            "\nIt seems to need BuildKit. Build it with `docker build --tag NAME`, and pass `--image NAME`.",
        );
        let network = (!self.has_network)
            .then_some("\nThe build had no network, since the sandbox's is limited. `ironhand image` builds it with the network.");
        buildkit.into_iter().chain(network).collect()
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
    pub(crate) async fn build(&self, recipe: Recipe, pull: Pull, progress: Progress<'_>) -> Result<Image> {
        let recipe = Arc::new(recipe);
        let tag = recipe.read(Recipe::tag).await?;
        if let Some(image) = self.find_image(&tag).await?.filter(|_| pull != Pull::Always) {
            return Ok(image);
        }
        for base in recipe.bases() {
            self.obtain(&base, pull, progress).await?;
        }
        progress(&format!("Building {tag}, which later runs will reuse"));
        let arguments =
            self.platform_arguments().await.filter(|(name, _)| recipe.context.dockerfile.contains(name));
        let arguments = arguments.chain(self.proxies()).chain(recipe.arguments.clone());
        let options = BuildImageOptions {
            dockerfile: DOCKERFILE.into(),
            t: Some(tag.clone()),
            rm: true,
            forcerm: true,
            buildargs: Some(arguments.collect()),
            networkmode: (!recipe.has_network).then(|| "none".into()),
            target: recipe.target.clone(),
            ..BuildImageOptions::default()
        };
        let archive =
            ReaderStream::with_capacity(tokio::fs::File::from(recipe.read(Recipe::archive).await?), 1 << 20);
        let mut reports = self.api.build_image(options, None, Some(bollard::body_try_stream(archive)));
        let mut last_lines = VecDeque::new();
        while let Some(report) = reports.next().await {
            let report = report.map_err(|error| {
                let output: String = last_lines.iter().map(|line| format!("\n  {line}")).collect();
                Error::Unavailable(format!(
                    "the image could not be built: {}{output}{}",
                    explain(&error),
                    recipe.advice()
                ))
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

    /// BuildKit sets these by itself, and a Dockerfile that finds them empty may build something wrong.
    async fn platform_arguments(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let architecture = self.api.version().await.ok().and_then(|version| version.arch).unwrap_or_default();
        let parts =
            [("PLATFORM", format!("linux/{architecture}")), ("OS", "linux".into()), ("ARCH", architecture)];
        parts.into_iter().flat_map(|(part, value)| {
            ["BUILD", "TARGET"].map(|side| (format!("{side}{part}"), value.clone()))
        })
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
