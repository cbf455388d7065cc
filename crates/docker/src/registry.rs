//! Pulls an image, with the login that `docker login` has stored for its registry.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bollard::auth::DockerCredentials;
use bollard::query_parameters::CreateImageOptions;
use docker_credential::DockerCredential;
use futures_util::StreamExt;

use crate::{Engine, Error, Progress, Result, explain};

const DOCKER_HUB: &str = "https://index.docker.io/v1/";
const BETWEEN_REPORTS: Duration = Duration::from_secs(2);

impl Engine {
    pub(crate) async fn pull(&self, name: &str, progress: Progress<'_>) -> Result<()> {
        progress(&format!("Pulling {name}"));
        // With no tag at all, the engine would pull every one.
        let has_version = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let options = CreateImageOptions {
            from_image: Some(name.into()),
            tag: (!has_version).then(|| "latest".into()),
            ..CreateImageOptions::default()
        };
        let mut reports = self.api.create_image(Some(options), None, self.login_for(name).await);
        let (mut layers, mut last_said) = (BTreeMap::new(), None::<Instant>);
        while let Some(report) = reports.next().await {
            let report = report.map_err(|error| {
                let fix = "Check its name, and run `docker login` if it is private";
                Error::Unavailable(format!("the image {name} cannot be pulled: {}. {fix}", explain(&error)))
            })?;
            let (Some(layer), Some(status), Some(detail)) =
                (report.id, report.status, report.progress_detail)
            else {
                continue;
            };
            let (fetched, size, is_done) = layers.entry(layer).or_insert((0, 0, false));
            match status.as_str() {
                "Downloading" => (*fetched, *size) = (detail.current.unwrap_or(0), detail.total.unwrap_or(0)),
                "Download complete" => *fetched = *size,
                "Pull complete" | "Already exists" => *is_done = true,
                _ => {}
            }
            let [fetched, size] =
                layers.values().fold([0, 0], |[a, b], (fetched, size, _)| [a + fetched, b + size]);
            if size > 0 && last_said.is_none_or(|at| at.elapsed() >= BETWEEN_REPORTS) {
                let ([fetched, size], done) = (
                    [fetched, size].map(|bytes| bytes as f64 / 1e6),
                    layers.values().filter(|it| it.2).count(),
                );
                progress(&format!(
                    "Pulling {name}: {fetched:.1} of {size:.1} MB, {done} of {} layers ready",
                    layers.len()
                ));
                last_said = Some(Instant::now());
            }
        }
        Ok(())
    }

    /// Without one, the registry is asked as a stranger, and says if that will not do.
    async fn login_for(&self, image: &str) -> Option<DockerCredentials> {
        let (file, server) = (std::fs::File::open(&self.config_file).ok()?, registry_of(image).to_owned());
        let mut login =
            DockerCredentials { serveraddress: Some(server.clone()), ..DockerCredentials::default() };
        let look_up =
            move || docker_credential::get_credential_from_reader(std::io::BufReader::new(file), &server);
        match tokio::task::spawn_blocking(look_up).await.ok()?.ok()? {
            DockerCredential::IdentityToken(token) => login.identitytoken = Some(token),
            DockerCredential::UsernamePassword(name, password) => {
                (login.username, login.password) = (Some(name), Some(password))
            }
        }
        Some(login)
    }
}

fn registry_of(image: &str) -> &str {
    let first = image.split_once('/').map(|(first, _)| first);
    let host = first.filter(|first| first.contains(['.', ':']) || *first == "localhost");
    host.filter(|host| !["docker.io", "index.docker.io"].contains(host)).unwrap_or(DOCKER_HUB)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_the_registry_that_the_name_starts_with() {
        for hub in ["python:3.13", "team/app", "docker.io/library/python", "app.v2:1"] {
            assert_eq!(registry_of(hub), DOCKER_HUB);
        }
        assert_eq!(registry_of("registry.example.org/team/app:1"), "registry.example.org");
        assert_eq!(registry_of("localhost:5000/app"), "localhost:5000");
    }
}
