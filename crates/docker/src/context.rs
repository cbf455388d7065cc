//! The files that a build gets, as an archive that is the same whenever their content is.
//!
//! It holds only what the Dockerfile copies, so that an edit to anything else builds nothing.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use tar::{Builder, EntryType, Header};

pub(crate) const DOCKERFILE: &str = ".ironhand.Dockerfile";
const IGNORE_FILE: &str = ".dockerignore";
const LARGEST_TEXT: u64 = 1 << 20;

pub(crate) struct Context {
    pub dockerfile: String,
    pub folder: Option<PathBuf>,
    /// An ignore file beside the Dockerfile, which replaces the folder's.
    pub own_rules: Option<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

/// A line of `.dockerignore`.
struct Rule {
    pattern: GlobMatcher,
    is_exception: bool,
}

impl Context {
    /// No link is followed.
    pub(crate) fn pack<W: Write>(&self, writer: W) -> io::Result<W> {
        let mut archive = Builder::new(writer);
        // Named there, the builder keeps both out of the image.
        for (name, text) in
            [(DOCKERFILE, &self.dockerfile), (IGNORE_FILE, &format!("{DOCKERFILE}\n{IGNORE_FILE}\n"))]
        {
            archive.append_data(
                &mut header(EntryType::Regular, 0o644, text.len() as u64),
                name,
                text.as_bytes(),
            )?;
        }
        let Some(folder) = &self.folder else { return archive.into_inner() };
        let (rules, mut sources) =
            (rules(self.own_rules.as_ref().unwrap_or(&folder.join(IGNORE_FILE)))?, sources(&self.dockerfile));
        // The builder follows a link that is named, within the context. One that a pattern matches is named too.
        let named = sources.iter().flat_map(|source| {
            let inside =
                fs::read_dir(folder.join(source)).into_iter().flatten().flatten().map(|entry| entry.path());
            inside.chain([folder.join(source)])
        });
        let targets: Vec<PathBuf> = named
            .filter_map(|path| Some(path.canonicalize().ok()?.strip_prefix(folder).ok()?.into()))
            .collect();
        sources.extend(targets);
        sources.sort();
        sources.dedup_by(|later, earlier| later.starts_with(earlier));
        let mut waiting = vec![PathBuf::new()];
        let has_exceptions = rules.iter().any(|rule| rule.is_exception);
        while let Some(parent) = waiting.pop() {
            let entries =
                fs::read_dir(folder.join(&parent))?.map(|entry| Ok(parent.join(entry?.file_name())));
            let mut names = entries.collect::<io::Result<Vec<_>>>()?;
            names.retain(|name| {
                sources.iter().any(|source| name.starts_with(source) || source.starts_with(name))
            });
            names.retain(|name| name != IGNORE_FILE && !self.hidden.contains(&folder.join(name)));
            names.sort();
            for name in names {
                let last_rule = rules.iter().rfind(|rule| name.ancestors().any(|above| rule.matches(above)));
                let (path, is_wanted) = (folder.join(&name), last_rule.is_none_or(|rule| rule.is_exception));
                if is_wanted {
                    add(&mut archive, &path, &name)
                        .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
                }
                waiting.extend(
                    ((is_wanted || has_exceptions) && path.symlink_metadata()?.is_dir()).then_some(name),
                );
            }
        }
        archive.into_inner()
    }
}

impl Rule {
    fn matches(&self, path: &Path) -> bool {
        path != "" && self.pattern.is_match(path)
    }
}

fn add(archive: &mut Builder<impl Write>, path: &Path, name: &Path) -> io::Result<()> {
    let entry = path.symlink_metadata()?;
    if entry.is_symlink() {
        archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), name, fs::read_link(path)?)
    } else if entry.is_dir() {
        archive.append_data(&mut header(EntryType::Directory, entry.mode(), 0), name, io::empty())
    } else if entry.is_file() {
        archive.append_data(
            &mut header(EntryType::Regular, entry.mode(), entry.len()),
            name,
            File::open(path)?,
        )
    } else {
        Ok(())
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode & 0o777);
    header.set_size(size);
    header
}

/// A repository's file may be of any size.
pub(crate) fn read_small(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    match File::open(path)?.take(LARGEST_TEXT + 1).read_to_string(&mut text)? as u64 > LARGEST_TEXT {
        true => Err(io::Error::other(format!("{} is over 1 MiB", path.display()))),
        false => Ok(text),
    }
}

fn rules(file: &Path) -> io::Result<Vec<Rule>> {
    let text = if file.is_file() { read_small(file)? } else { String::new() };
    let lines =
        text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).map(str::trim);
    let rule = |line: &str| {
        let pattern = from_root(line.trim_start_matches('!').trim());
        let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
        let glob = glob.map_err(|error| io::Error::other(format!("{}: {error}", file.display())))?;
        Ok(Rule { pattern: glob.compile_matcher(), is_exception: line.starts_with('!') })
    };
    lines.filter(|line| !line.is_empty()).map(rule).collect()
}

/// Each instruction's name in capitals, and the rest of it on one line.
pub(crate) fn instructions(dockerfile: &str) -> Vec<(String, String)> {
    let lines = dockerfile.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let joined: String =
        lines.flat_map(|line| line.strip_suffix('\\').map_or([line, "\n"], |start| [start, " "])).collect();
    let split = joined.lines().filter_map(|line| line.split_once(char::is_whitespace));
    split.map(|(name, rest)| (name.to_uppercase(), rest.trim().into())).collect()
}

/// The trees that hold all that is copied. One that cannot be told for sure counts as the folder above it.
fn sources(dockerfile: &str) -> Vec<PathBuf> {
    let mut all = Vec::new();
    for (_, words) in instructions(dockerfile).iter().filter(|(name, _)| name == "COPY" || name == "ADD") {
        let mut words: Vec<_> = words.split_whitespace().collect();
        if words.iter().any(|word| word.starts_with("--from=")) {
            continue;
        }
        words.retain(|word| !word.starts_with("--"));
        words.pop();
        let is_plain = |part: &Component<'_>| {
            !part.as_os_str().to_string_lossy().contains(['$', '*', '?', '[', '"', '\'', '\\'])
        };
        all.extend(words.iter().map(|word| from_root(word).components().take_while(is_plain).collect()));
    }
    all
}

fn from_root(path: &str) -> PathBuf {
    Path::new(path).components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(dockerfile: &str, ignored: &str, expected: &str) {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        fs::create_dir_all(at("src/deep")).unwrap();
        for name in ["list.txt", ".env", "a.log", "src/b.log", "src/main.py", "src/deep/keep.py"] {
            fs::write(at(name), name).unwrap();
        }
        std::os::unix::fs::symlink("/etc", at("src/link")).unwrap();
        std::os::unix::fs::symlink("../main.py", at("src/deep/to")).unwrap();
        fs::write(at(IGNORE_FILE), ignored).unwrap();
        let context = Context {
            dockerfile: dockerfile.into(),
            folder: Some(at("").canonicalize().unwrap()),
            own_rules: None,
            hidden: vec![at(".env")],
        };
        let bytes = context.pack(Vec::new()).unwrap();
        let mut archive = tar::Archive::new(&bytes[..]);
        let names = archive
            .entries()
            .unwrap()
            .skip(2)
            .map(|entry| entry.unwrap().path().unwrap().display().to_string());
        assert_eq!(names.collect::<Vec<_>>().join(" "), expected);
    }

    #[test]
    fn only_what_is_copied_is_sent() {
        check("FROM a\nRUN true\nCOPY --from=b /src /src", "", "");
        check("FROM a\ncopy --chown=1 ./list.txt \\\n # why\n src/b.log /app/", "", "list.txt src src/b.log");
        check("FROM a\nCOPY src/deep/to /app", "", "src src/deep src/main.py src/deep/to");
        check("FROM a\nCOPY src/deep/*.py /app/", "src/deep/to", "src src/deep src/main.py src/deep/keep.py");
        check("FROM a\nCOPY [\"list.txt\", \"/app\"]", "src", "a.log list.txt");
    }

    #[test]
    fn what_is_ignored_or_hidden_is_not_sent() {
        check("COPY . .", "\u{feff}*.log\r\n/src/deep/\r\n", "list.txt src src/b.log src/link src/main.py");
        check("COPY . .", "# all\n*\n!src/deep", "src/deep src/deep/keep.py src/deep/to");
        check(
            "COPY . .",
            "**/*.log\n**/*.py\n!**/keep.py",
            "list.txt src src/deep src/link src/deep/keep.py src/deep/to",
        );
    }
}
