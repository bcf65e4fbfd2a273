//! filch as its users see it: one module for each behaviour.

mod net;
mod processes;
mod signals;
mod support;
mod timer_order;
mod timers;
