//! filch as its users see it: one module for each behaviour.

mod support;
