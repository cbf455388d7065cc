//! TCP connections inside the sandbox, carried to the host. They need no port and no network between the two.

use serde::{Deserialize, Serialize};

/// Waits for a command to connect to the proxy's address. Gives a number for the other operations.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SocketAccept;

/// Connects to a port on the sandbox's loopback. Gives a number for the other operations.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SocketConnect {
    pub port: u16,
}

/// Waits for bytes, which come as the payload. An empty one is the end.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SocketRead(pub u64);

/// Sends the payload. An empty one says that no more will come.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SocketWrite(pub u64);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SocketClose(pub u64);
