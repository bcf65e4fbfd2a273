//! hyper on filch.
