//! Moves single files of any size, a piece at a time.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ironhand_executor::protocol::{Failure, ReadPiece, WritePiece};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Workspace;

const PIECE: u64 = 4 << 20;

impl Workspace {
    /// Copies a file of this machine's to `to` in the sandbox, where it appears all at once. Returns its size.
    pub async fn upload(&self, from: &Path, to: &Path) -> Result<u64, Failure> {
        let (mut file, mut offset) = (File::open(from).await.map_err(about(from))?, 0);
        let (mode, peer) = (file.metadata().await?.permissions().mode(), self.core.peer().await?);
        loop {
            let mut bytes = Vec::with_capacity(PIECE as usize);
            let size = (&mut file).take(PIECE).read_to_end(&mut bytes).await.map_err(about(from))? as u64;
            let piece = WritePiece { path: to.into(), offset, final_mode: (size < PIECE).then_some(mode) };
            peer.call(&piece, &bytes).await.map_err(about(to))?;
            offset += size;
            if size < PIECE {
                return Ok(offset);
            }
        }
    }

    /// Copies a file of the sandbox's to `to` on this machine, where it appears all at once. Returns its size.
    pub async fn download(&self, from: &Path, to: &Path) -> Result<u64, Failure> {
        let folder = to.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let (file, unfinished) = tempfile::NamedTempFile::new_in(folder).map_err(about(to))?.into_parts();
        let (mut file, mut offset, peer) = (File::from(file), 0, self.core.peer().await?);
        loop {
            let piece = ReadPiece { path: from.into(), offset, max_bytes: PIECE };
            let (mode, bytes) = peer.call(&piece, &[]).await.map_err(about(from))?;
            if bytes.is_empty() {
                file.flush().await.map_err(about(to))?;
                file.set_permissions(Permissions::from_mode(mode & 0o755)).await?;
                return unfinished.persist(to).map(|()| offset).map_err(|failed| about(to)(failed.error));
            }
            file.write_all(&bytes).await.map_err(about(to))?;
            offset += bytes.len() as u64;
        }
    }
}

fn about<E: Into<Failure>>(path: &Path) -> impl Fn(E) -> Failure {
    move |error| {
        let Failure { kind, message } = error.into();
        Failure::new(kind, format!("{}: {message}", path.display()))
    }
}
