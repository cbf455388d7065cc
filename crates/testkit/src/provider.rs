//! The server.

use std::collections::{HashMap, VecDeque};
use std::io::BufReader;
use std::mem;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::http::{self, Response};
use crate::refusal::Refusal;
use crate::rules::{self, Subject};
use crate::{Answer, Received, render};

const DEADLINE: Duration = Duration::from_secs(60);

/// A model provider on a loopback port. It ends when dropped.
///
/// Dropping it panics if it refused a request that the test did not collect with [`Provider::refusals`].
pub struct Provider {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    respond: Box<dyn Fn(&Received) -> Answer + Send + Sync>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    requests: Vec<Received>,
    refusals: Vec<String>,
    connections: HashMap<usize, Arc<TcpStream>>,
    window: Option<usize>,
    is_keyless: bool,
    is_stopped: bool,
}

impl Provider {
    /// Gives each request the next answer, and says "done" after the last. A refused request takes none.
    pub fn start(script: impl IntoIterator<Item = Answer>) -> Self {
        let script = Mutex::new(script.into_iter().collect::<VecDeque<_>>());
        Self::responding(move |_| script.lock().unwrap().pop_front().unwrap_or_else(|| Answer::say("done")))
    }

    /// Answers each request with what `respond` makes of it.
    pub fn responding(respond: impl Fn(&Received) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port should be free");
        let address = listener.local_addr().unwrap();
        let shared =
            Arc::new(Shared { respond: Box::new(respond), state: Mutex::default(), changed: Condvar::new() });
        let acceptor = thread::spawn({
            let shared = Arc::clone(&shared);
            move || shared.accept(&listener)
        });
        Self { address, shared, acceptor: Some(acceptor) }
    }

    /// Takes any key or none, as a local server does.
    #[must_use]
    pub fn keyless(self) -> Self {
        self.shared.state().is_keyless = true;
        self
    }

    /// Answers a request of more than `tokens` with the format's overflow error. A token is four bytes.
    ///
    /// Such a request takes no answer from the script, and is not among the [refusals](Self::refusals).
    #[must_use]
    pub fn with_window(self, tokens: usize) -> Self {
        self.shared.state().window = Some(tokens);
        self
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> String {
        self.origin() + "/v1"
    }

    /// Its scheme, address and port.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every request so far in order of arrival, whether answered, refused or still waiting.
    pub fn requests(&self) -> Vec<Received> {
        self.shared.state().requests.clone()
    }

    /// What the model was told after each answer: the latest text of every request but the first.
    pub fn results(&self) -> Vec<String> {
        self.requests().iter().skip(1).map(Received::latest_text).collect()
    }

    /// Blocks until `count` requests have arrived.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        let arrived = self.shared.wait_while(|state| state.requests.len() < count).requests.len();
        assert!(arrived >= count, "only {arrived} of {count} requests arrived within {DEADLINE:?}");
    }

    /// Blocks until no client is connected.
    #[track_caller]
    pub fn wait_for_hangup(&self) {
        let open = self.shared.wait_while(|state| !state.connections.is_empty()).connections.len();
        assert_eq!(open, 0, "connections were still open after {DEADLINE:?}");
    }

    /// Takes the reasons for which requests have been refused.
    pub fn refusals(&self) -> Vec<String> {
        mem::take(&mut self.shared.state().refusals)
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let mut state = self.shared.state();
        state.is_stopped = true;
        for stream in state.connections.values() {
            let _ = stream.shutdown(Shutdown::Both);
        }
        drop(state);
        // Only a connection wakes the acceptor.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            let _ = acceptor.join();
        }
        match self.refusals() {
            refusals if refusals.is_empty() => {}
            refusals if thread::panicking() => eprintln!("the provider refused requests: {refusals:#?}"),
            refusals => panic!("the provider refused requests: {refusals:#?}"),
        }
    }
}

impl Shared {
    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for (number, stream) in listener.incoming().flatten().map(Arc::new).enumerate() {
            let mut state = self.state();
            if state.is_stopped {
                return;
            }
            state.connections.insert(number, Arc::clone(&stream));
            let shared = Arc::clone(&self);
            thread::spawn(move || {
                shared.serve(&stream, number);
                shared.state().connections.remove(&number);
                shared.changed.notify_all();
            });
        }
    }

    /// Serves one connection. Clients may leave at any moment, so its errors are no failure.
    fn serve(&self, stream: &TcpStream, number: usize) {
        let _ = stream.set_nodelay(true);
        let mut reader = BufReader::new(stream);
        while let Ok(request) = http::read(&mut reader, number)
            && let Ok(true) = self.exchange(&request).send(stream)
        {}
    }

    fn exchange(&self, request: &Received) -> Response {
        let (serial, needs_key, window) = {
            let mut state = self.state();
            state.requests.push(request.clone());
            (state.requests.len(), !state.is_keyless, state.window)
        };
        self.changed.notify_all();

        let response = rules::admit(request, needs_key).and_then(|(route, body)| {
            if let Some(window) = window.filter(|window| request.tokens() > *window) {
                let overflow = Refusal::overflow(route.api, request.tokens(), window);
                return Ok(Response::json(overflow.status, &overflow.body(route.api)));
            }
            let context = render::Context { request, subject: Subject::served(route, &body), serial };
            let respond = || render::response((self.respond)(request), &context);
            panic::catch_unwind(AssertUnwindSafe(respond))
                .map_err(|_| Refusal::invalid("the test's script panicked"))
        });
        response.unwrap_or_else(|refusal| {
            self.state().refusals.push(format!("request {serial}: {}", refusal.message));
            Response::json(refusal.status, &refusal.body(request.api()))
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, condition: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_timeout_while(self.state(), DEADLINE, condition).unwrap().0
    }
}
