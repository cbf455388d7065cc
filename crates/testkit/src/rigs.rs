//! Real services, one for each test, from `scripts/rigs/services`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/rigs/services");

/// An empty database, which asks for the password in its address and offers TLS for `localhost`.
pub struct PostgresServer {
    pub url: String,
    service: Service,
}

/// An empty bucket.
pub struct Minio {
    pub url: String,
    pub key_id: String,
    pub secret: String,
    service: Service,
}

struct Service {
    process: Child,
    folder: TempDir,
}

impl PostgresServer {
    pub fn start() -> Self {
        let (service, [url]) = Service::start("postgres");
        Self { url, service }
    }

    /// Ends it with no checkpoint, so that it has to recover.
    pub fn crash_and_restart(&mut self) {
        self.service.end();
        self.service.process = launch("postgres", self.service.folder.path()).0;
    }

    /// The certificate that has signed its own.
    pub fn authority(&self) -> PathBuf {
        self.service.folder.path().join("authority.pem")
    }
}

impl Minio {
    pub fn start() -> Self {
        let (service, [url, key_id, secret]) = Service::start("minio");
        Self { url, key_id, secret, service }
    }

    /// How many keys it has.
    pub fn count(&self) -> usize {
        let found = Command::new("find")
            .arg(self.service.folder.path().join("data/bucket"))
            .args(["-name", "xl.meta"])
            .output();
        found.unwrap().stdout.lines().count()
    }
}

impl Service {
    fn start<const WORDS: usize>(script: &str) -> (Self, [String; WORDS]) {
        let folder = tempfile::tempdir().unwrap();
        let (process, line) = launch(script, folder.path());
        (
            Self { process, folder },
            line.split_whitespace().map(String::from).collect::<Vec<_>>().try_into().unwrap(),
        )
    }

    fn end(&mut self) {
        // The shell's own, since a system may have no such program.
        let _ = Command::new("sh").args(["-c", &format!("kill -QUIT {}", self.process.id())]).status();
        let _ = self.process.wait();
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.end();
    }
}

/// Also returns the line that it prints once it answers.
fn launch(script: &str, folder: &Path) -> (Child, String) {
    let mut process =
        Command::new(Path::new(SCRIPTS).join(script)).arg(folder).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert!(!line.is_empty(), "{script} did not start: {:?}", std::fs::read_to_string(folder.join("log")));
    (process, line)
}
