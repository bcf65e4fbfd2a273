//! Parses and expands `select!`.
//!
//! The expansion pins each future in a block, polls them from one closure, and leaves the block
//! with an enum that holds the winner's output. The handlers are the arms of a `match` on that enum,
//! so they run after the futures are gone and may `break`, `return` and `.await`. Every piece that
//! belongs to a branch carries that branch's `#[cfg]`.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Expr, Pat, Result, Token, token};

syn::custom_keyword!(biased);

pub(crate) struct Select {
    filch: TokenTree,
    is_biased: bool,
    branches: Vec<Branch>,
    otherwise: Option<TokenStream>,
}

/// `#[cfg(..)] pattern = future, if precondition => handler`
struct Branch {
    index: usize,
    cfg: TokenStream,
    pattern: Pat,
    future: TokenStream,
    precondition: TokenStream,
    handler: TokenStream,
}

impl Parse for Select {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let filch = input.parse()?;
        let is_biased = input.peek(biased) && input.peek2(Token![;]);
        if is_biased {
            input.parse::<biased>()?;
            input.parse::<Token![;]>()?;
        }
        if input.is_empty() {
            let message = "`select!` needs at least one branch";
            return Err(Error::new(Span::call_site(), message));
        }
        let mut branches = Vec::new();
        while !input.is_empty() && !input.peek(Token![else]) {
            branches.push(Branch::parse(input, branches.len())?);
        }
        let otherwise = match input.parse::<Option<Token![else]>>()? {
            Some(_) => Some(handler(input)?),
            None => None,
        };
        if !input.is_empty() {
            return Err(input.error("`else` must be the last branch"));
        }
        Ok(Self {
            filch,
            is_biased,
            branches,
            otherwise,
        })
    }
}

impl Select {
    pub(crate) fn expand(&self) -> TokenStream {
        let otherwise = match &self.otherwise {
            Some(handler) if self.branches.is_empty() => return quote!({ #handler }),
            Some(handler) => handler.clone(),
            None => quote!(::core::panic!(
                "every branch of `select!` is disabled, and it has no `else` branch"
            )),
        };
        let (filch, is_biased) = (&self.filch, self.is_biased);
        let code: Vec<_> = self.branches.iter().map(Branch::expand).collect();
        let each = |piece: fn(&BranchCode) -> &TokenStream| -> Vec<TokenStream> {
            std::iter::zip(&self.branches, &code)
                .map(|(Branch { cfg, .. }, code)| (cfg, piece(code)))
                .map(|(cfg, piece)| quote!(#cfg #piece))
                .collect()
        };
        let (names, indices) = (each(|code| &code.name), each(|code| &code.index));
        let (variants, checks) = (each(|code| &code.variant), each(|code| &code.check));
        let (makes, converts) = (each(|code| &code.make), each(|code| &code.convert));
        let (polls, handles) = (each(|code| &code.poll), each(|code| &code.handle));
        // Locals are dropped last first, and the futures are to go in the order they are written.
        let pins = each(|code| &code.pin).into_iter().rev();
        quote_spanned! {Span::mixed_site()=> {
            enum __FilchSelected<#(#names),*> { #(#variants,)* Nothing }
            #(#checks)*
            let mut selected = {
                #(#makes)*
                #(#converts)*
                #(#pins)*
                #filch::__private::poll_branches(move |cx| {
                    ::core::task::ready!(#filch::__private::poll_budget(cx));
                    let mut unless_selected = ::core::task::Poll::Ready(__FilchSelected::Nothing);
                    for branch in #filch::__private::polling_order(&[#(#indices),*], #is_biased) {
                        match branch {
                            #(#polls)*
                            _ => {}
                        }
                    }
                    unless_selected
                })
                .await
            };
            match selected {
                #(#handles)*
                __FilchSelected::Nothing => #otherwise,
                _ => ::core::unreachable!("the output has matched its pattern before"),
            }
        }}
    }
}

/// What one branch adds to each part of the expansion.
struct BranchCode {
    index: TokenStream,
    /// Of both the enum's variant and its type parameter.
    name: TokenStream,
    variant: TokenStream,
    check: TokenStream,
    make: TokenStream,
    convert: TokenStream,
    pin: TokenStream,
    poll: TokenStream,
    handle: TokenStream,
}

impl Branch {
    fn parse(input: ParseStream<'_>, index: usize) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        if let Some(other) = attributes.iter().find(|a| !a.path().is_ident("cfg")) {
            let message = "`#[cfg]` is the only attribute that a branch can have";
            return Err(Error::new_spanned(other, message));
        }
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        if input.peek(Token![=>]) || input.parse::<Option<Token![=]>>()?.is_none() {
            return Err(input.error("a branch has the form `pattern = future => handler`"));
        }
        let future = expression(input)?;
        let precondition = match input.parse::<Option<Token![,]>>()? {
            Some(_) => input
                .parse::<Token![if]>()
                .and_then(|_| expression(input))?,
            None => quote!(true),
        };
        Ok(Self {
            index,
            cfg: quote!(#(#attributes)*),
            pattern,
            future,
            precondition,
            handler: handler(input)?,
        })
    }

    fn expand(&self) -> BranchCode {
        let Self {
            index,
            pattern,
            future: expression,
            precondition,
            handler,
            ..
        } = self;
        let span = Span::mixed_site();
        let name = format_ident!("Branch{index}");
        let enabled = Ident::new(&format!("enabled_{index}"), span);
        let future = Ident::new(&format!("future_{index}"), span);
        BranchCode {
            index: quote!(#index),
            name: quote!(#name),
            variant: quote!(#name(#name)),
            check: quote_spanned!(span=> let mut #enabled: bool = #precondition;),
            make: quote_spanned!(span=> let #future = #expression;),
            convert: quote_spanned! {span=>
                let #future = ::core::future::IntoFuture::into_future(#future);
            },
            pin: quote_spanned!(span=> let mut #future = ::core::pin::pin!(#future);),
            // A guard that always fails tries the pattern without moving anything out of `output`.
            // The arm that diverges gives a type to an output that nothing else does, as `pending()`'s.
            poll: quote_spanned! {span=>
                #[allow(unreachable_code, unreachable_patterns, unused_mut, unused_variables)]
                #index if #enabled => {
                    let mut output = match ::core::future::Future::poll(#future.as_mut(), cx) {
                        ::core::task::Poll::Ready(output) => output,
                        ::core::task::Poll::Pending => {
                            unless_selected = ::core::task::Poll::Pending;
                            continue;
                        }
                    };
                    #enabled = false;
                    let mut matches = false;
                    match output {
                        #pattern if { matches = true; false } => ::core::unreachable!(),
                        _ => {}
                    }
                    if matches {
                        return ::core::task::Poll::Ready(__FilchSelected::#name(output));
                    }
                }
            },
            handle: quote_spanned!(span=> __FilchSelected::#name(#pattern) => #handler,),
        }
    }
}

/// Parses `=> handler` and its comma, which a block and the last handler may leave out.
fn handler(input: ParseStream<'_>) -> Result<TokenStream> {
    input.parse::<Token![=>]>()?;
    let is_block = input.peek(token::Brace);
    let handler = match is_block {
        true => input.parse::<TokenTree>()?.into(),
        false => expression(input)?,
    };
    if input.peek(Token![,]) || !(is_block || input.is_empty()) {
        input.parse::<Token![,]>()?;
    }
    Ok(handler)
}

/// Takes the tokens of one expression as they are, since printing a syntax tree would lose the
/// grouping of fragments that come from an enclosing `macro_rules!`.
fn expression(input: ParseStream<'_>) -> Result<TokenStream> {
    let mut cursor = input.cursor();
    input.parse::<Expr>()?;
    let mut tokens = TokenStream::new();
    while cursor < input.cursor()
        && let Some((token, rest)) = cursor.token_tree()
    {
        tokens.extend([keep_grouping(token)]);
        cursor = rest;
    }
    Ok(tokens)
}

/// The compiler ignores the invisible delimiters around a fragment that a procedural macro hands
/// back, which would turn `!$condition` into `!a && b`. This makes them parentheses.
fn keep_grouping(token: TokenTree) -> TokenTree {
    use Expr::{Assign, Binary, Cast, Closure, Range, Reference, Unary};
    match &token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            match syn::parse2(group.stream()) {
                Ok(
                    Assign(_) | Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_)
                    | Unary(_),
                ) => Group::new(Delimiter::Parenthesis, group.stream()).into(),
                _ => token,
            }
        }
        _ => token,
    }
}
