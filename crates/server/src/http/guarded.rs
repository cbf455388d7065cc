//! Routes that need a token, together with a list of them.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodFilter, get, on};

use super::{Routes, caller};
use crate::hub::Hub;

#[derive(Default)]
pub(crate) struct Guarded {
    /// Each one's method and path.
    pub listed: Vec<(String, String)>,
    routes: Routes,
    /// They take their token themselves.
    sockets: Routes,
}

impl Guarded {
    pub(crate) fn add<T: 'static>(
        &mut self,
        method: &Method,
        path: &str,
        handler: impl Handler<T, Arc<Hub>>,
    ) -> &mut Self {
        self.routes = std::mem::take(&mut self.routes).route(path, on(filter(method), handler));
        self.listed.push((method.to_string(), path.into()));
        self
    }

    pub(crate) fn socket<T: 'static>(&mut self, path: &str, handler: impl Handler<T, Arc<Hub>>) -> &mut Self {
        self.sockets = std::mem::take(&mut self.sockets).route(path, get(handler));
        self.listed.push(("SOCKET".into(), path.into()));
        self
    }

    pub(crate) fn behind_door(self, hub: &Arc<Hub>) -> Routes {
        self.routes.route_layer(from_fn_with_state(hub.clone(), caller::admit)).merge(self.sockets)
    }
}

pub(crate) fn filter(method: &Method) -> MethodFilter {
    MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET)
}
