//! A local server that plays some other service's JSON API.

use std::io::BufReader;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use serde_json::Value;

use crate::Received;
use crate::http::{self, Response};

/// Answers each request with a status and a body, until the test ends. Returns its origin.
pub fn stand_in(answer: impl Fn(&Received) -> (u16, Value) + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let origin = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (connection, stream) in listener.incoming().flatten().enumerate() {
            let answer = answer.clone();
            thread::spawn(move || {
                let mut reader = BufReader::new(&stream);
                while let Ok(request) = http::read(&mut reader, connection) {
                    let (status, body) = answer(&request);
                    let _ = Response::json(status, &body).send(&stream);
                }
            });
        }
    });
    origin
}
