//! Routes together with their description. That comes from each handler's own types, so the two cannot differ.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::on;
use ironhand_sdk::wire::{PREFIX, RETRY_HEADER, Refusal};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::http::{Admin, Found, Guarded, Json, Query, RetryKey, Routes, Segment, Somebody, Upgrade, filter};
use crate::hub::{Caller, Hub, Owner, Seen};
use crate::problem::Result;

const ABOUT: &str = "Hosts Ironhand's conversations. A conversation's `id` can also be a unique prefix. \
    Later versions add routes, fields and kinds of event, so ignore those that you do not know.";

pub(super) struct Table {
    guarded: Guarded,
    open: Routes,
    paths: Map<String, Value>,
    schemas: SchemaGenerator,
    tag: &'static str,
}

/// 201, or 200 if an earlier try has made it.
pub(crate) struct Made<T> {
    pub body: T,
    pub is_new: bool,
}

/// 204.
pub(super) struct Done;

/// Bytes that are no JSON document.
pub(crate) struct Download(pub Body);

/// What a handler takes, as far as that shows in the document.
pub(super) trait Described {
    fn describe(_operation: &mut Value, _schemas: &mut SchemaGenerator) {}
}

/// A handler whose arguments and outcome can be described.
pub(super) trait Signature<Arguments> {
    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator);
}

impl Table {
    pub(super) fn new() -> Self {
        // Generators of clients drop what stands beside a `$ref`, such as an event's `kind`.
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into())
            .with_transform(RecursiveTransform(wrap_reference));
        Self {
            guarded: Guarded::default(),
            open: Routes::new(),
            paths: Map::new(),
            schemas: settings.into_generator(),
            tag: "",
        }
    }

    pub(super) fn tag(&mut self, tag: &'static str) -> &mut Self {
        self.tag = tag;
        self
    }

    pub(super) fn add<H, T: 'static, A>(
        &mut self,
        method: &Method,
        path: &str,
        handler: H,
        summary: &str,
    ) -> &mut Self
    where
        H: Handler<T, Arc<Hub>> + Signature<A>,
    {
        let path = format!("{PREFIX}{path}");
        self.guarded.add(method, &path, handler);
        self.describe(method, &path, std::any::type_name::<H>(), summary, H::describe);
        self
    }

    /// One that needs no token.
    pub(super) fn open<H, T: 'static, A>(
        &mut self,
        method: &Method,
        path: &str,
        handler: H,
        summary: &str,
    ) -> &mut Self
    where
        H: Handler<T, Arc<Hub>> + Signature<A>,
    {
        let path = format!("{PREFIX}{path}");
        self.open = std::mem::take(&mut self.open).route(&path, on(filter(method), handler));
        self.describe(method, &path, std::any::type_name::<H>(), summary, H::describe)["security"] =
            json!([]);
        self
    }

    /// `M` is what its text messages hold.
    pub(super) fn socket<M: JsonSchema, T: 'static, A>(
        &mut self,
        path: &str,
        handler: impl Handler<T, Arc<Hub>> + Signature<A>,
        summary: &str,
    ) -> &mut Self {
        fn signature<A, H: Signature<A>>(_: &H) -> fn(&mut Value, &mut SchemaGenerator) {
            H::describe
        }

        let (path, name, describe) =
            (format!("{PREFIX}{path}"), std::any::type_name_of_val(&handler), signature(&handler));
        self.guarded.socket(&path, handler);
        let messages = content(self.schemas.subschema_for::<M>());
        let about =
            r#"A WebSocket. Without a token in the headers, first send {"type":"auth","token":TOKEN}."#;
        self.describe(&Method::GET, &path, name, summary, describe)["responses"]["101"] =
            json!({"description": about, "content": messages});
        self
    }

    /// The routes that need a token, those that do not, and the document.
    pub(super) fn finish(mut self) -> (Guarded, Routes, Bytes) {
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Ironhand", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "schemas": self.schemas.take_definitions(true),
            },
        });
        (self.guarded, self.open, document.to_string().into())
    }

    fn describe(
        &mut self,
        method: &Method,
        path: &str,
        handler: &str,
        summary: &str,
        signature: fn(&mut Value, &mut SchemaGenerator),
    ) -> &mut Value {
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters = names
            .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        let refusal = json!({"description": "It was refused, or failed.", "content": content(self.schemas.subschema_for::<Refusal>())});
        let mut operation = json!({
            "operationId": handler.rsplit("::").next(),
            "summary": summary,
            "tags": [self.tag],
            "parameters": parameters.collect::<Value>(),
            "responses": {"default": refusal},
        });
        signature(&mut operation, &mut self.schemas);
        let slot = &mut self.paths.entry(path).or_insert(json!({}))[method.as_str().to_lowercase()];
        *slot = operation;
        slot
    }
}

macro_rules! signatures {
    ($(($($argument:ident),*))*) => {$(
        impl<F, R, O: Outcome, $($argument: Described),*> Signature<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> R,
            R: Future<Output = Result<O>>,
        {
            fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
                $($argument::describe(operation, schemas);)*
                O::describe(&mut operation["responses"], schemas);
            }
        }
    )*};
}

signatures!((A)(A, B)(A, B, C)(A, B, C, D));

/// What a handler gives when all is well.
pub(super) trait Outcome {
    fn describe(_responses: &mut Value, _schemas: &mut SchemaGenerator) {}
}

impl<S> Described for State<S> {}
impl Described for Admin {}
impl Described for Caller {}
impl Described for Found {}
impl Described for Owner {}
impl Described for Seen {}
impl Described for Somebody {}
impl Described for HeaderMap {}
impl Described for Segment {}
impl Described for Upgrade {}
impl Outcome for Response {}

impl Described for RetryKey {
    fn describe(operation: &mut Value, _: &mut SchemaGenerator) {
        let about =
            "Any text of your choice. Sending the request again with the same one does nothing twice.";
        let schema = json!({"type": "string", "minLength": 1, "maxLength": 200});
        add_parameter(
            operation,
            json!({"name": RETRY_HEADER, "in": "header", "description": about, "schema": schema}),
        );
    }
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
        let whole = T::json_schema(schemas).to_value();
        for (name, schema) in whole["properties"].as_object().into_iter().flatten() {
            let is_required =
                whole["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
            // A query has no null: what is not wanted is left out.
            let mut schema = schema.get("anyOf").map_or(schema, |options| &options[0]).clone();
            if let Some(kind) = schema["type"].get(0).cloned() {
                schema["type"] = kind;
            }
            schema.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
            add_parameter(
                operation,
                json!({"name": name, "in": "query", "required": is_required, "schema": schema}),
            );
        }
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
        operation["requestBody"] =
            json!({"required": true, "content": content(schemas.subschema_for::<T>())});
    }
}

impl Described for Request {
    fn describe(operation: &mut Value, _: &mut SchemaGenerator) {
        operation["requestBody"] = json!({"required": true, "content": bytes()});
    }
}

impl<T: JsonSchema> Outcome for Json<T> {
    fn describe(responses: &mut Value, schemas: &mut SchemaGenerator) {
        responses["200"] = json!({"description": "Done.", "content": content(schemas.subschema_for::<T>())});
    }
}

impl<T: JsonSchema> Outcome for Made<T> {
    fn describe(responses: &mut Value, schemas: &mut SchemaGenerator) {
        let content = content(schemas.subschema_for::<T>());
        responses["201"] = json!({"description": "It is new.", "content": content});
        responses["200"] = json!({"description": "An earlier try has made it.", "content": content});
    }
}

impl Outcome for Done {
    fn describe(responses: &mut Value, _: &mut SchemaGenerator) {
        responses["204"] = json!({"description": "Done."});
    }
}

impl Outcome for Download {
    fn describe(responses: &mut Value, _: &mut SchemaGenerator) {
        responses["200"] = json!({"description": "The bytes.", "content": bytes()});
    }
}

impl<T: Serialize> IntoResponse for Made<T> {
    fn into_response(self) -> Response {
        (if self.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(self.body)).into_response()
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/octet-stream")], self.0).into_response()
    }
}

fn wrap_reference(schema: &mut schemars::Schema) {
    if schema.get("properties").is_some()
        && let Some(reference) = schema.remove("$ref")
    {
        schema.insert("allOf".into(), json!([{"$ref": reference}]));
    }
}

fn content(schema: schemars::Schema) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn bytes() -> Value {
    json!({"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}})
}

fn add_parameter(operation: &mut Value, parameter: Value) {
    operation["parameters"].as_array_mut().into_iter().for_each(|all| all.push(parameter.clone()));
}
