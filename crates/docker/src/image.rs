//! From the settings to an image that the engine has.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::build::{BUILT_NAME, Recipe};
use crate::devcontainer::{self, Source};
use crate::{Engine, Error, Progress, Result, explain, is_not_found};

const DEFAULT_DOCKERFILE: &str = include_str!("../default.Dockerfile");
/// Installs its arguments with whichever package manager the image has.
const INSTALL: &str = r#"has() { command -v "$1" >/dev/null; }
if has apt-get; then apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
elif has apk; then apk add --no-cache "$@"
elif has dnf; then dnf install -y "$@"
elif has microdnf; then microdnf install -y "$@"
elif has yum; then yum install -y "$@"
elif has zypper; then zypper --non-interactive install "$@"
elif has pacman; then pacman -Sy --noconfirm "$@"
else echo 'This image has no package manager that Ironhand knows. Use image.setup.' >&2; exit 1
fi"#;

/// The image of a container or a pod. With none given, Docker builds Ironhand's default.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ImageSettings {
    /// Any Linux image that has bash.
    pub name: Option<String>,
    /// A Dockerfile to build, from the workspace's root.
    pub dockerfile: Option<PathBuf>,
    /// The folder that the Dockerfile copies from. The default is its own.
    pub context: Option<PathBuf>,
    /// A devcontainer.json whose `image` or `build` to use, from the workspace's root.
    pub devcontainer: Option<PathBuf>,
    /// System packages to add.
    pub packages: Vec<String>,
    /// Bash commands to run after that, as root.
    pub setup: Vec<String>,
    pub pull: Pull,
    /// A directory of the image's to work in, in place of this one. A relative one starts at its WORKDIR.
    pub directory: Option<PathBuf>,
}

/// When to pull an image.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pull {
    #[default]
    Missing,
    Always,
    Never,
}

/// Where a build's files come from.
pub struct Project<'a> {
    pub root: &'a Path,
    /// What must not get into an image, by real path.
    pub hidden: &'a [PathBuf],
    /// Whether a build of these files may reach the network. The agent can write them.
    pub has_network: bool,
}

#[derive(Debug, Clone)]
pub struct Image {
    pub name: String,
    pub id: String,
    /// As Docker words them, such as `linux` and `amd64`.
    pub os: String,
    pub architecture: String,
    /// Its `LD_PRELOAD`.
    pub preload: String,
    /// Its `WORKDIR`.
    pub directory: PathBuf,
}

impl ImageSettings {
    /// The first setting that only a build can honour.
    pub fn asks_for_build(&self) -> Option<&'static str> {
        let wishes = [
            ("image.dockerfile", self.dockerfile.is_some()),
            ("image.devcontainer", self.devcontainer.is_some()),
            ("image.packages", !self.packages.is_empty()),
            ("image.setup", !self.setup.is_empty()),
        ];
        wishes.into_iter().find(|(_, is_wanted)| *is_wanted).map(|(key, _)| key)
    }
}

impl Project<'_> {
    /// The real path of what a setting names. The user may name anything by an absolute path.
    fn chosen(&self, key: &str, path: &Path) -> Result<PathBuf> {
        if !path.is_absolute() {
            return self.inside(key, &self.root.join(path));
        }
        let is_projects = path.starts_with(self.root);
        if is_projects { self.inside(key, path) } else { real(key, path) }
    }

    /// A repository's files, and its links, can name only what is in it.
    pub(crate) fn inside(&self, what: &str, path: &Path) -> Result<PathBuf> {
        let found = real(what, path)?;
        if !found.starts_with(self.root) || self.hidden.contains(&found) {
            let (path, found) = (path.display(), found.display());
            return Err(Error::Settings(format!(
                "{what} is {path}, which leads to {found}, where a build may not read"
            )));
        }
        Ok(found)
    }
}

impl Engine {
    /// Pulls and builds whatever is missing.
    pub async fn provide(
        &self,
        settings: &ImageSettings,
        project: &Project<'_>,
        progress: Progress<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Image> {
        let source = match (&settings.name, &settings.dockerfile, &settings.devcontainer) {
            (None, None, None) => Source::Recipe(Recipe::of_text(DEFAULT_DOCKERFILE.into())),
            (Some(name), None, None) => Source::Named(name.clone()),
            (None, Some(file), None) => {
                let file = project.chosen("image.dockerfile", file)?;
                let context = settings.context.as_ref().map(|folder| project.chosen("image.context", folder));
                Source::Recipe(Recipe::of_file(&file, context.transpose()?, project)?)
            }
            (None, None, Some(file)) => {
                devcontainer::read(&project.chosen("image.devcontainer", file)?, project, warnings)?
            }
            _ => {
                return Err(Error::Settings(
                    "set only one of image.name, image.dockerfile and image.devcontainer".into(),
                ));
            }
        };
        let base = match source {
            Source::Named(name) => self.obtain(name.trim(), settings.pull, progress).await?,
            Source::Recipe(recipe) => self.build(recipe, settings.pull, progress).await?,
        };
        if settings.packages.is_empty() && settings.setup.is_empty() {
            return Ok(base);
        }
        self.build(Recipe::of_text(additions(&base, settings)), Pull::Never, progress).await
    }

    /// `None` if the engine does not have it.
    pub async fn find_image(&self, name: &str) -> Result<Option<Image>> {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-:/@".contains(c);
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !name.chars().all(is_legal)
            || name.contains("..")
        {
            return Err(Error::Settings(format!(
                "`{name}` is not the name of an image, such as python:3.13"
            )));
        }
        match self.api.inspect_image(name).await {
            Ok(found) => {
                let [id, os, architecture] =
                    [found.id, found.os, found.architecture].map(Option::unwrap_or_default);
                let config = found.config.unwrap_or_default();
                let directory = Path::new("/").join(config.working_dir.unwrap_or_default());
                let variables = config.env.unwrap_or_default();
                let preload =
                    variables.iter().find_map(|it| it.strip_prefix("LD_PRELOAD=")).unwrap_or_default().into();
                Ok(Some(Image { name: name.into(), id, os, architecture, preload, directory }))
            }
            Err(error) if is_not_found(&error) => Ok(None),
            Err(error) => {
                Err(Error::Unavailable(format!("the image {name} cannot be used: {}", explain(&error))))
            }
        }
    }

    pub(crate) async fn obtain(&self, name: &str, pull: Pull, progress: Progress<'_>) -> Result<Image> {
        let mut found = self.find_image(name).await?;
        let may_pull = pull != Pull::Never && !name.starts_with(BUILT_NAME);
        if may_pull && (found.is_none() || pull == Pull::Always) {
            self.pull(name, progress).await?;
            found = self.find_image(name).await?;
        }
        found.ok_or_else(|| {
            Error::Settings(format!("Docker does not have the image {name}, and may not pull it"))
        })
    }
}

/// In JSON form, so that no package or command can end its line.
fn additions(base: &Image, settings: &ImageSettings) -> String {
    let install = ["sh", "-c", INSTALL, "sh"].into_iter().chain(settings.packages.iter().map(String::as_str));
    let install = (!settings.packages.is_empty()).then(|| install.collect());
    let steps =
        install.into_iter().chain(settings.setup.iter().map(|command| json!(["bash", "-ec", command])));
    let steps: String = steps.map(|step: serde_json::Value| format!("RUN {step}\n")).collect();
    // The id makes a newer base a different recipe.
    format!("# {}\nFROM {}\nUSER 0\n{steps}", base.id, base.name)
}

fn real(what: &str, path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| {
        Error::Settings(format!("{what} is {}, which cannot be opened: {error}", path.display()))
    })
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = if path.is_file() {
        crate::context::read_small(path)
    } else {
        Err(std::io::Error::other("it is not a file"))
    };
    let text =
        text.map_err(|error| Error::Settings(format!("{} cannot be read: {error}", path.display())))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
