//! Expands `#[main]` and `#[test]`: turns an async function into one that starts a runtime.

use std::mem;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Result, ReturnType, Signature, Visibility, token};

use crate::options::{Facade, Options, Role, Runner};

const EXPECTED_FUNCTION: &str = "this attribute goes on an `async fn` with a body";

pub(crate) fn expand(
    facade: Facade,
    role: Role,
    options: TokenStream,
    item: TokenStream,
) -> TokenStream {
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else {
        let error = Error::new(Span::call_site(), EXPECTED_FUNCTION).into_compile_error();
        return quote!(#error #item);
    };
    let options = function
        .check(facade, role)
        .and_then(|()| Options::parse(options, facade, role));
    function.signature.asyncness = None;
    match options {
        Ok(options) => function.run_with(role, options),
        Err(error) => function.fail_with(error),
    }
}

/// A function whose body is left unparsed, so that editors can complete inside a broken one.
struct Function {
    attributes: Vec<Attribute>,
    visibility: Visibility,
    signature: Signature,
    body: TokenTree,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Ok(Self {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse()?,
            body: match input.peek(token::Brace) {
                true => input.parse()?,
                false => return Err(input.error(EXPECTED_FUNCTION)),
            },
        })
    }
}

impl Function {
    fn check(&self, facade: Facade, role: Role) -> Result<()> {
        let signature = &self.signature;
        if signature.asyncness.is_none() {
            return Err(Error::new_spanned(signature.fn_token, EXPECTED_FUNCTION));
        }
        if role == Role::Main && signature.ident == "main" && !signature.inputs.is_empty() {
            let message = "`main` cannot take arguments; use `std::env::args`";
            return Err(Error::new_spanned(&signature.inputs, message));
        }
        match self.attributes.iter().find(|a| is_builtin_test(a)) {
            Some(second) if role == Role::Test => {
                let name = facade.crate_name();
                let message =
                    format!("`#[{name}::test]` already makes this a test; remove this attribute");
                Err(Error::new_spanned(second, message))
            }
            _ => Ok(()),
        }
    }

    fn run_with(mut self, role: Role, options: Options) -> TokenStream {
        let filch = &options.filch;
        // A body of the wrong type is reported at the body, not at the attribute.
        let span = Span::call_site().located_at(self.body.span());
        let body = &self.body;
        // An async block takes its type from its first `return`. One that is never reached gives it
        // the function's type, so that the others are coerced as they would be in an `async fn`.
        // The type is inferred rather than named, since it may hold an `impl Trait`.
        let output = Ident::new("output", Span::mixed_site());
        let give_type = quote!(if false { return #filch::__private::returned(#output); });
        let (mut prelude, mut future) = match &self.signature.output {
            ReturnType::Type(_, kind) if kind.to_token_stream().to_string() != "!" => (
                quote!(let #output = ::core::marker::PhantomData; #give_type),
                quote_spanned!(span=> async { #give_type #body }),
            ),
            _ => (quote!(), quote_spanned!(span=> async #body)),
        };
        if role == Role::Test && !matches!(options.runner, Runner::Simulation { .. }) {
            match self.repeatable_output() {
                Some(kind) => (prelude, future) = self.offer_to_seeds(filch, &kind, span),
                None => prelude = quote!(#filch::__private::unfit_for_seeds(); #prelude),
            }
        }
        let should_panic = |attribute: &Attribute| attribute.path().is_ident("should_panic");
        let expectation = (role == Role::Test && self.attributes.iter().any(should_panic))
            .then(|| quote!(#filch::__private::expect_panic();));
        let name = options.name.iter();
        let on_panic = options.unhandled_panic.iter();
        let settings = quote!(#(.name(#name))* #(.unhandled_panic(#filch::runtime::UnhandledPanic::#on_panic))*);
        let builder = quote!(#filch::runtime::Builder::new().enable_all() #settings);
        // Only `filch` knows whether it has the simulator, so its macro decides.
        let pause_if = |is_paused, builder| match is_paused {
            true => quote!(#filch::__with_simulator!("start_paused", #builder.start_paused(true))),
            false => builder,
        };
        let call = match options.runner {
            Runner::Pool { worker_threads } => {
                let count = worker_threads.into_iter();
                let runtime = quote!(#builder #(.worker_threads(#count))*.build());
                quote_spanned!(span=> #filch::__private::run(#runtime, #future))
            }
            Runner::CurrentThread { start_paused } => {
                let builder = quote!(#filch::runtime::Builder::new_current_thread() #settings);
                let builder = pause_if(start_paused, builder);
                quote_spanned!(span=> #filch::__private::run(#builder.build(), #future))
            }
            Runner::Local { start_paused } => {
                let builder = pause_if(start_paused, builder);
                let runtime = quote!(#builder.build_local(::core::default::Default::default()));
                quote_spanned!(span=> #filch::__private::run_locally(#runtime, #future))
            }
            // Each seed has a result of its own, so the test itself returns nothing.
            Runner::Simulation { seeds } => {
                let kind = match mem::replace(&mut self.signature.output, ReturnType::Default) {
                    ReturnType::Default => quote!(()),
                    ReturnType::Type(_, kind) => {
                        prelude = quote!(let #output = ::core::marker::PhantomData::<#kind>;);
                        kind.into_token_stream()
                    }
                };
                let run = quote_spanned!(span=> #filch::__private::run_seeds::<#kind, _>(#seeds, || #future));
                quote!(#filch::__with_simulator!("seeds", #run))
            }
        };
        let test = (role == Role::Test).then(|| quote!(#[::core::prelude::v1::test]));
        self.with_body(test, quote!(#expectation #prelude #call))
    }

    /// What the function returns, if that can be named and the body can be run more than once.
    fn repeatable_output(&self) -> Option<TokenStream> {
        fn is_nameable(kind: TokenStream) -> bool {
            kind.into_iter().all(|token| match token {
                TokenTree::Group(group) => is_nameable(group.stream()),
                TokenTree::Ident(word) => word != "impl",
                TokenTree::Punct(sign) => sign.as_char() != '!',
                TokenTree::Literal(_) => true,
            })
        }
        let kind = match &self.signature.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, kind) => kind.into_token_stream(),
        };
        (self.signature.inputs.is_empty() && is_nameable(kind.clone())).then_some(kind)
    }

    /// Statements that run an ordinary test under seeds and return, if `FILCH_SEEDS` is set, and then
    /// the future for its ordinary run.
    fn offer_to_seeds(
        &self,
        filch: &impl ToTokens,
        kind: &TokenStream,
        span: Span,
    ) -> (TokenStream, TokenStream) {
        let [make, passed] = ["make", "passed"].map(|name| Ident::new(name, Span::mixed_site()));
        let (body, output) = (&self.body, quote!(::core::marker::PhantomData::<#kind>));
        let future = match self.signature.output {
            ReturnType::Default => quote_spanned!(span=> async #body),
            ReturnType::Type(..) => quote_spanned! {span=>
                async { if false { return #filch::__private::returned(#output); } #body }
            },
        };
        let prelude = quote! {
            let #make = || #future;
            {
                use #filch::__private::CannotRunUnderSeeds as _;
                let #passed = #filch::__private::UnderSeeds(#output).run_if_asked(#make);
                if let ::core::option::Option::Some(#passed) = #passed {
                    return #passed;
                }
            }
        };
        (prelude, quote!(#make()))
    }

    /// Keeps the function in being, so that `error` is the only one that the user sees.
    fn fail_with(self, error: Error) -> TokenStream {
        let (error, body) = (error.into_compile_error(), &self.body);
        let function = self.with_body(None, quote!(let _ = async #body; loop {}));
        quote!(#error #function)
    }

    fn with_body(&self, attribute: Option<TokenStream>, body: TokenStream) -> TokenStream {
        let (attributes, visibility, signature) =
            (&self.attributes, &self.visibility, &self.signature);
        let body = quote_spanned!(self.body.span()=> { #body });
        quote!(#(#attributes)* #attribute #visibility #signature #body)
    }
}

/// Recognises `#[test]` and its full paths, such as `#[core::prelude::v1::test]`.
fn is_builtin_test(attribute: &Attribute) -> bool {
    let names: Vec<_> = attribute.path().segments.iter().map(|s| &s.ident).collect();
    match names[..] {
        [name] => name == "test",
        [_, module, _, name] => module == "prelude" && name == "test",
        _ => false,
    }
}
