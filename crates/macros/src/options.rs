//! Reads and checks the options of `#[main]` and `#[test]`.

use std::fmt::Display;
use std::str::FromStr;

use proc_macro2::{Ident, Span, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, Lit, LitStr, Path, Result};

/// A combination of options that makes sense.
pub(crate) struct Options {
    /// The path of the crate that the expansion calls.
    pub(crate) filch: Path,
    pub(crate) name: Option<LitStr>,
    /// A variant of `UnhandledPanic`.
    pub(crate) unhandled_panic: Option<Ident>,
    pub(crate) runner: Runner,
}

/// What runs the function's body.
pub(crate) enum Runner {
    Pool { worker_threads: Option<usize> },
    CurrentThread { start_paused: bool },
    Local { start_paused: bool },
    Simulation { seeds: u64 },
}

/// Which of the two attributes is being expanded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Main,
    Test,
}

/// Which crate's attribute is being expanded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Facade {
    Filch,
    DropIn,
}

impl Facade {
    pub(crate) fn crate_name(self) -> &'static str {
        match self {
            Self::Filch => "filch",
            Self::DropIn => "tokio",
        }
    }
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream, facade: Facade, role: Role) -> Result<Self> {
        let mut given = Given::default();
        syn::meta::parser(|option| given.read(&option)).parse2(tokens)?;
        let runner = given.runner(facade, role)?;
        Ok(Self {
            filch: value(given.filch)
                .unwrap_or_else(|| Ident::new(facade.crate_name(), Span::call_site()).into()),
            name: value(given.name),
            unhandled_panic: value(given.unhandled_panic),
            runner,
        })
    }
}

/// The options as they were written.
#[derive(Default)]
struct Given {
    flavor: Setting<Flavor>,
    worker_threads: Setting<usize>,
    start_paused: Setting<bool>,
    seeds: Setting<u64>,
    filch: Setting<Path>,
    name: Setting<LitStr>,
    unhandled_panic: Setting<Ident>,
}

/// An option's value and where its name stands, if it was given.
type Setting<T> = Option<(T, Span)>;

#[derive(Clone, Copy, PartialEq)]
enum Flavor {
    MultiThread,
    CurrentThread,
    Local,
}

impl Given {
    fn read(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        let name = option.path.require_ident()?.to_string();
        match name.as_str() {
            "flavor" => set(&mut self.flavor, option, flavor),
            "worker_threads" => set(&mut self.worker_threads, option, count),
            "start_paused" => set(&mut self.start_paused, option, switch),
            "seeds" => set(&mut self.seeds, option, count),
            "name" => set(&mut self.name, option, text),
            "unhandled_panic" => set(&mut self.unhandled_panic, option, panic_behavior),
            "crate" => set(&mut self.filch, option, path),
            _ => Err(option.error(format!(
                "unknown option `{name}`; the options are `flavor`, `worker_threads`, \
                 `name`, `start_paused`, `unhandled_panic`, `crate` and, on a test, `seeds`"
            ))),
        }
    }

    fn runner(&self, facade: Facade, role: Role) -> Result<Runner> {
        let flavor = value(self.flavor).unwrap_or(match role {
            Role::Main => Flavor::MultiThread,
            Role::Test => Flavor::CurrentThread,
        });
        if role == Role::Main {
            let name = facade.crate_name();
            refuse(
                &self.seeds,
                &format!("`seeds` is an option of `#[{name}::test]` only"),
            )?;
        }
        if flavor == Flavor::MultiThread {
            let message = "a simulation runs on one thread; remove `flavor` or `seeds`";
            refuse(&self.seeds, message)?;
            let message = "`start_paused` needs `flavor = \"current_thread\"`";
            refuse(&self.start_paused.filter(is_on), message)?;
            let worker_threads = value(self.worker_threads);
            return Ok(Runner::Pool { worker_threads });
        }
        let message = "`worker_threads` needs `flavor = \"multi_thread\"`";
        refuse(&self.worker_threads, message)?;
        let Some(seeds) = value(self.seeds) else {
            let start_paused = value(self.start_paused) == Some(true);
            return Ok(match flavor {
                Flavor::Local => Runner::Local { start_paused },
                _ => Runner::CurrentThread { start_paused },
            });
        };
        let message = "a simulation's runtime has no name; remove `name` or `seeds`";
        refuse(&self.name, message)?;
        let message =
            "a simulation has its own rule for panics; remove `unhandled_panic` or `seeds`";
        refuse(&self.unhandled_panic, message)?;
        let message = "a simulation's clock is always paused; remove `start_paused` or `seeds`";
        refuse(&self.start_paused.filter(|given| !is_on(given)), message)?;
        Ok(Runner::Simulation { seeds })
    }
}

/// Stores `name = literal`. `convert` fails with a description of what it accepts.
fn set<T>(
    setting: &mut Setting<T>,
    option: &ParseNestedMeta<'_>,
    convert: fn(Option<Lit>) -> Converted<T>,
) -> Result<()> {
    let name = option.path.require_ident()?;
    if setting.is_some() {
        return Err(option.error(format!("`{name}` is given twice")));
    }
    let literal = option.value().and_then(|input| input.parse()).ok();
    let value = convert(literal)
        .map_err(|accepted| option.error(format!("`{name}` must be set to {accepted}")))?;
    *setting = Some((value, option.path.span()));
    Ok(())
}

type Converted<T> = std::result::Result<T, &'static str>;

fn flavor(literal: Option<Lit>) -> Converted<Flavor> {
    match string(literal)
        .map(|text| text.value())
        .as_deref()
        .map(str::trim)
    {
        Some("multi_thread") => Ok(Flavor::MultiThread),
        Some("current_thread") => Ok(Flavor::CurrentThread),
        Some("local") => Ok(Flavor::Local),
        _ => Err(r#""multi_thread", "current_thread" or "local""#),
    }
}

fn panic_behavior(literal: Option<Lit>) -> Converted<Ident> {
    let text = string(literal).map(|text| text.value());
    let variant = match text.as_deref().map(str::trim) {
        Some("ignore") => "Ignore",
        Some("shutdown_runtime") => "ShutdownRuntime",
        _ => return Err(r#""ignore" or "shutdown_runtime""#),
    };
    Ok(Ident::new(variant, Span::call_site()))
}

fn count<T: FromStr<Err: Display> + From<u8> + PartialOrd>(literal: Option<Lit>) -> Converted<T> {
    let number = match literal {
        Some(Lit::Int(number)) => number.base10_parse().ok(),
        _ => None,
    };
    number
        .filter(|number| *number >= T::from(1))
        .ok_or("an integer literal of at least 1")
}

fn switch(literal: Option<Lit>) -> Converted<bool> {
    match literal {
        Some(Lit::Bool(switch)) => Ok(switch.value),
        _ => Err("`true` or `false`"),
    }
}

fn path(literal: Option<Lit>) -> Converted<Path> {
    string(literal)
        .and_then(|text| text.parse().ok())
        .ok_or(r#"a path in quotes, such as "my_filch""#)
}

fn text(literal: Option<Lit>) -> Converted<LitStr> {
    string(literal).ok_or("a string literal")
}

fn string(literal: Option<Lit>) -> Option<LitStr> {
    match literal? {
        Lit::Str(text) => Some(text),
        _ => None,
    }
}

fn value<T>(setting: Setting<T>) -> Option<T> {
    setting.map(|(value, _)| value)
}

fn is_on(&(on, _): &(bool, Span)) -> bool {
    on
}

/// Fails, pointing at the option, if it was given.
fn refuse<T>(setting: &Setting<T>, message: &str) -> Result<()> {
    match setting {
        Some((_, span)) => Err(Error::new(*span, message)),
        None => Ok(()),
    }
}
