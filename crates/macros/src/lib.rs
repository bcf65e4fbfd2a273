//! The procedural macros of filch. This crate is internal: use them through `filch` or the
//! drop-in, which document them.
//!
//! The expansions stay small by calling into that crate's `__private`.

mod entry;
mod options;
mod select;

use proc_macro::TokenStream;

use crate::options::{Facade, Role};

#[allow(missing_docs, reason = "documented where filch exports it")]
#[proc_macro_attribute]
pub fn main(options: TokenStream, function: TokenStream) -> TokenStream {
    entry::expand(Facade::Filch, Role::Main, options.into(), function.into()).into()
}

#[allow(missing_docs, reason = "documented where filch exports it")]
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    entry::expand(Facade::Filch, Role::Test, options.into(), function.into()).into()
}

#[allow(missing_docs, reason = "documented where the drop-in exports it")]
#[proc_macro_attribute]
pub fn drop_in_main(options: TokenStream, function: TokenStream) -> TokenStream {
    entry::expand(Facade::DropIn, Role::Main, options.into(), function.into()).into()
}

#[allow(missing_docs, reason = "documented where the drop-in exports it")]
#[proc_macro_attribute]
pub fn drop_in_test(options: TokenStream, function: TokenStream) -> TokenStream {
    entry::expand(Facade::DropIn, Role::Test, options.into(), function.into()).into()
}

/// The body of `filch::select!`, which puts its `$crate` in front of the user's tokens.
#[proc_macro]
pub fn select(input: TokenStream) -> TokenStream {
    syn::parse_macro_input!(input as select::Select)
        .expand()
        .into()
}
