//! Internal to filch.
