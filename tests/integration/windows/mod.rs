//! What only Windows has, or does in a way of its own.

mod children;
mod console;
mod named_pipes;
