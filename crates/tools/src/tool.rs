//! What a tool is.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use ironhand_events::{Content, Details, Outcome, Subject, ToolSpec};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Context;

/// Something that the model can use. Most tools are easier to make with [`tool`].
#[async_trait]
pub trait Tool: Send + Sync {
    /// Its name, description and argument schema.
    fn spec(&self) -> ToolSpec;

    /// Whether this call changes nothing. Such calls run in parallel, and are open to read-only agents.
    fn is_read_only(&self, _arguments: &Value) -> bool {
        false
    }

    /// Exactly what the call would do, for a user who is asked to approve it. `None` shows its arguments.
    #[doc(hidden)]
    async fn preview(&self, _arguments: Value, _context: Context) -> Result<Option<Subject>, ToolError> {
        Ok(None)
    }

    /// Carries out one call. The future is dropped soon after the user interrupts.
    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError>;
}

/// What a call gives back.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// What the model is told.
    pub content: Vec<Content>,
    /// Facts for people and programs.
    pub details: Option<Details>,
    /// How it went.
    pub outcome: Outcome,
    /// What a Python cell that made the call gets. Without it, that is the text.
    pub value: Option<Value>,
    /// What `value` lacks, if anything. A cell prints it.
    #[doc(hidden)]
    pub value_caveat: Option<String>,
}

/// Tools that belong together, such as the browser's or an MCP server's.
#[derive(Clone)]
pub struct ToolSet {
    pub name: String,
    /// One line that tells the model when to load them.
    pub description: String,
    pub tools: Vec<Arc<dyn Tool>>,
    /// Whether their schemas stay out of requests until the model asks for them.
    pub is_on_demand: bool,
}

impl ToolOutput {
    /// For a call that the user cut off.
    pub fn interrupted() -> Self {
        Self {
            outcome: Outcome::Interrupted,
            .."The run was interrupted during this call. It may have done part of its work.".into()
        }
    }

    /// Gives a Python cell that made the call this value, in place of the text.
    #[must_use]
    pub fn with_value(self, value: impl Into<Value>) -> Self {
        Self { value: Some(value.into()), ..self }
    }

    #[doc(hidden)]
    pub fn with_details(self, details: Details) -> Self {
        Self { details: Some(details), ..self }
    }
}

impl From<Vec<Content>> for ToolOutput {
    fn from(content: Vec<Content>) -> Self {
        Self { content, details: None, outcome: Outcome::Done, value: None, value_caveat: None }
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        vec![Content::text(text)].into()
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// Why a call failed, in words for the model. The run goes on. Any error converts into it with `?`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolError(String);

impl ToolError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Makes a tool from an async function of its arguments. Doc comments on their fields reach the model.
///
/// The function runs in the host program. It reaches the sandbox through its [`Context`].
pub fn tool<A, F, R, O>(name: &str, description: &str, function: F) -> impl Tool + use<A, F, R, O>
where
    A: JsonSchema + DeserializeOwned + 'static,
    F: Fn(A, Context) -> R + Send + Sync,
    R: Future<Output = Result<O, ToolError>> + Send,
    O: Into<ToolOutput>,
{
    FunctionTool { spec: spec_of::<A>(name, description), function, signature: PhantomData }
}

/// Declares that no call of `tool` changes anything: see [`Tool::is_read_only`].
pub fn read_only(tool: impl Tool) -> impl Tool {
    ReadOnly(tool)
}

struct ReadOnly<T>(T);

#[async_trait]
impl<T: Tool> Tool for ReadOnly<T> {
    fn spec(&self) -> ToolSpec {
        self.0.spec()
    }

    fn is_read_only(&self, _: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        self.0.call(arguments, context).await
    }
}

struct FunctionTool<A, F> {
    spec: ToolSpec,
    function: F,
    signature: PhantomData<fn(A)>,
}

#[async_trait]
impl<A, F, R, O> Tool for FunctionTool<A, F>
where
    A: DeserializeOwned,
    F: Fn(A, Context) -> R + Send + Sync,
    R: Future<Output = Result<O, ToolError>> + Send,
    O: Into<ToolOutput>,
{
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let interrupt = context.0.interrupt().clone();
        let work = (self.function)(parse_arguments(arguments)?, context);
        match interrupt.run_until_cancelled(work).await {
            Some(output) => output.map(Into::into),
            None => Ok(ToolOutput::interrupted()),
        }
    }
}

pub fn spec_of<A: JsonSchema + 'static>(name: &str, description: &str) -> ToolSpec {
    // Every conversation asks for some thirty of them as it starts.
    static SCHEMAS: Mutex<BTreeMap<TypeId, Value>> = Mutex::new(BTreeMap::new());
    let mut schemas = SCHEMAS.lock().unwrap_or_else(PoisonError::into_inner);
    let parameters = schemas.entry(TypeId::of::<A>()).or_insert_with(schema_of::<A>).clone();
    ToolSpec { name: name.into(), description: description.trim().into(), parameters }
}

fn schema_of<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.meta_schema, settings.inline_subschemas) = (None, true);
    });
    let mut schema = settings
        .with_transform(schemars::transform::RecursiveTransform(simplify))
        .into_generator()
        .into_root_schema_for::<A>();
    for noise in ["title", "description"] {
        schema.remove(noise);
    }
    schema.ensure_object().entry("properties").or_insert(Value::Object(Default::default()));
    schema.to_value()
}

/// Drops what costs tokens or upsets providers. An optional argument is simply one that is not required.
fn simplify(schema: &mut schemars::Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(types)) = schema.get("type")
        && let [only, null] = &types[..]
        && null == "null"
    {
        schema.insert("type".into(), only.clone());
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
    }
    let is_number = schema.get("type").is_some_and(|kind| kind == "integer" || kind == "number");
    schema.retain(|key, value| {
        !(key == "format" && is_number || key == "default" && (value.is_null() || *value == false))
    });
}

pub fn parse_arguments<A: DeserializeOwned>(arguments: Value) -> Result<A, ToolError> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let place =
            if error.path().iter().len() == 0 { String::new() } else { format!(" `{}`", error.path()) };
        ToolError(format!("Invalid argument{place}: {}. Nothing was done.", error.inner()))
    })
}
