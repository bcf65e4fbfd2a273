//! The extension traits, buffers, adapters and `copy` functions of `filch::io`.

mod budget;
mod copy;
mod misuse;
mod oracle;
mod script;
mod text;
