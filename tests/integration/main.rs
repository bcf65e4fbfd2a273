//! filch as its users see it: one module for each behaviour.

mod examples;
mod net;
mod processes;
mod signals;
mod support;
mod timer_order;
mod timers;
