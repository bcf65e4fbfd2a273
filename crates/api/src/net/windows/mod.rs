//! What only Windows has: [named pipes](named_pipe), for talking to a process on the same machine.

pub mod named_pipe;
