//! Starts a container, and carries its standard input and output.

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::query_parameters::AttachContainerOptions;
use futures_util::StreamExt;
use ironhand_docker::Engine;
use ironhand_executor::protocol::Hello;
use tokio::io::{AsyncWriteExt, BufReader, DuplexStream};

use crate::Connection;

const BUFFER: usize = 256 << 10;
const MAX_LAST_WORDS: usize = 4096;

pub(super) async fn start(
    engine: &Engine,
    name: String,
    hello: Hello,
) -> Result<Connection, bollard::errors::Error> {
    let streams = AttachContainerOptions {
        stream: true,
        stdin: true,
        stdout: true,
        stderr: true,
        ..Default::default()
    };
    // Attached first, so that not even its first words are lost.
    let attachment = engine.api.attach_container(&name, Some(streams)).await?;
    engine.api.start_container(&name, None).await?;
    let ((near, far), engine) = (tokio::io::duplex(BUFFER), engine.clone());
    let carrier = tokio::spawn(carry(attachment, far));
    let ended = async move {
        let last_words = carrier.await.unwrap_or_default();
        let _ = engine.api.wait_container(&name, None).next().await;
        let state = engine.api.inspect_container(&name, None).await.ok().and_then(|it| it.state);
        let (code, was_short) =
            state.map_or((0, false), |it| (it.exit_code.unwrap_or(0), it.oom_killed == Some(true)));
        // The engine does not say whether that was the cause, or long before.
        let memory = was_short
            .then(|| "The container had run out of memory since its start (sandbox.max_memory_mb).".into());
        let stop = (code != 0).then(|| format!("the container stopped with exit code {code}."));
        stop.into_iter()
            .chain(memory)
            .chain((!last_words.is_empty()).then_some(last_words))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let (reader, writer) = tokio::io::split(near);
    Ok(Connection { reader: Box::new(reader), writer: Box::new(writer), hello, ended: Box::pin(ended) })
}

/// Returns what the container wrote to its standard error. Hanging up closes its input, which ends it.
async fn carry(
    AttachContainerResults { mut output, mut input }: AttachContainerResults,
    far: DuplexStream,
) -> String {
    let ((from_host, mut to_host), mut words) = (tokio::io::split(far), Vec::new());
    let mut from_host = BufReader::with_capacity(BUFFER, from_host);
    let outward = async {
        while let Some(Ok(chunk)) = output.next().await {
            match chunk {
                LogOutput::StdErr { message } => {
                    words.extend(message.iter().take(MAX_LAST_WORDS - words.len()))
                }
                other if to_host.write_all(other.as_ref()).await.is_ok() => {}
                _ => return,
            }
        }
    };
    let inward = async {
        // A container that has ended takes no input, and its last words may still be on their way.
        if tokio::io::copy_buf(&mut from_host, &mut input).await.is_err() {
            std::future::pending().await
        }
    };
    tokio::select! {
        () = outward => {}
        () = inward => {}
    }
    String::from_utf8_lossy(&words).trim().trim_start_matches("executor: ").into()
}
