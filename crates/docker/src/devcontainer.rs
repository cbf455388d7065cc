//! The part of a devcontainer.json that says which image to use.

use std::path::Path;

use serde_json::{Map, Value};

use crate::build::Recipe;
use crate::image::read_text;
use crate::{Error, Project, Result};

/// They would change what is in the container, and so are missed.
const NOT_APPLIED: [&str; 10] = [
    "containerEnv",
    "features",
    "initializeCommand",
    "mounts",
    "onCreateCommand",
    "postCreateCommand",
    "postStartCommand",
    "remoteEnv",
    "runArgs",
    "updateContentCommand",
];

pub(crate) enum Source {
    Named(String),
    Recipe(Recipe),
}

pub(crate) fn read(file: &Path, project: &Project<'_>, warnings: &mut Vec<String>) -> Result<Source> {
    let wrong = |what: String| Error::Settings(format!("{} {what}", file.display()));
    let fields: Map<String, Value> =
        jsonc_parser::parse_to_serde_value(&read_text(file)?, &Default::default())
            .map_err(|error| wrong(format!("is not valid: {error}")))?;
    let document = Value::Object(fields);
    let text = |pointer: &str| match document.pointer(pointer) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone())),
        Some(_) => Err(wrong(format!("must have text at {}", pointer[1..].replace('/', ".")))),
    };
    let mut skipped: Vec<String> =
        NOT_APPLIED.iter().filter(|key| document.get(key).is_some()).map(|&key| key.into()).collect();
    skipped.extend(document.pointer("/build/options").map(|_| "build.options".into()));

    // The older names stand at the top.
    let dockerfile = text("/build/dockerfile")?.or(text("/dockerFile")?);
    let source = match (dockerfile, text("/image")?) {
        (Some(dockerfile), _) => {
            let folder = file.parent().unwrap_or(project.root);
            let context = text("/build/context")?.or(text("/context")?).unwrap_or_default();
            let context = project.inside("the devcontainer's context", &folder.join(context))?;
            let dockerfile = project.inside("the devcontainer's Dockerfile", &folder.join(dockerfile))?;
            let mut recipe = Recipe::of_file(&dockerfile, Some(context), project)?;
            recipe.target = text("/build/target")?.unwrap_or_default();
            for (name, value) in document["build"]["args"].as_object().into_iter().flatten() {
                // A variable could put one of the user's keys into a build that the repository controls.
                match value.as_str().filter(|value| !value.contains("${")) {
                    Some(value) => _ = recipe.arguments.insert(name.clone(), value.into()),
                    None => skipped.push(format!("build.args.{name}")),
                }
            }
            Source::Recipe(recipe)
        }
        (None, Some(image)) => Source::Named(image),
        (None, None) => {
            return Err(wrong("has neither `image` nor `build.dockerfile`, and Compose files are not supported. Use --image".into()));
        }
    };
    warnings.extend((!skipped.is_empty()).then(|| {
        format!(
            "Of {}, these are not applied: {}. Use image.packages and image.setup.",
            file.display(),
            skipped.join(", ")
        )
    }));
    Ok(source)
}
