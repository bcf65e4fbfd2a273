//! The IO utilities of the drop-in, which are in `filch-io`.

mod budget;
mod misuse;
mod oracle;
mod script;
