//! The browser and `fetch`, in the sandbox.
