//! Servers of the tests' own, on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

/// Serves the files in a folder over HTTP.
pub(super) struct Files {
    pub address: SocketAddr,
    /// The head of every request so far.
    pub heads: Arc<Mutex<Vec<String>>>,
}

/// Passes connections on, until they are cut.
pub(super) struct Relay {
    pub port: u16,
    open: Arc<Mutex<Vec<TcpStream>>>,
}

impl Files {
    /// It is not on 127.0.0.1, which a sandbox takes for its own.
    pub(super) fn serve(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.2:0").unwrap();
        let files = Self { address: listener.local_addr().unwrap(), heads: Arc::default() };
        let heads = files.heads.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head = lines.collect::<Vec<_>>().join("\n");
                let path = head.split(' ').nth(1).unwrap_or_default().trim_start_matches('/');
                let (status, body) =
                    std::fs::read(folder.join(path)).map_or((404, Vec::new()), |body| (200, body));
                heads.lock().unwrap().push(head);
                let start = format!(
                    "HTTP/1.1 {status} So\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[start.into_bytes(), body].concat());
            }
        });
        files
    }
}

impl Relay {
    pub(super) fn to(port: u16) -> Self {
        Self::to_address(([127, 0, 0, 1], port).into())
    }

    pub(super) fn to_address(address: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), open: Arc::default() };
        let open = relay.open.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let far = TcpStream::connect(address).unwrap();
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
                open.lock().unwrap().extend([near, far]);
            }
        });
        relay
    }

    /// Returns how many connections there have been since the last cut.
    pub(super) fn cut(&self) -> usize {
        let open = std::mem::take(&mut *self.open.lock().unwrap());
        open.iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        open.len() / 2
    }
}

pub(super) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
