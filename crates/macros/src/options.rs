//! Reads and checks the options of `#[main]` and `#[test]`.

use std::fmt::Display;
use std::str::FromStr;

use proc_macro2::{Span, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, Lit, LitStr, Path, Result, parse_quote};

/// A combination of options that makes sense.
pub(crate) struct Options {
    /// The path of the `filch` crate.
    pub(crate) filch: Path,
    pub(crate) runner: Runner,
    pub(crate) tokio_context: bool,
}

/// What runs the function's body.
#[derive(Debug, PartialEq)]
pub(crate) enum Runner {
    Pool { worker_threads: Option<usize> },
    Local { start_paused: bool },
    Simulation { seeds: u64 },
}

/// Which of the two attributes is being expanded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Main,
    Test,
}

/// The cargo features of `filch` that options depend on.
#[derive(Clone, Copy)]
pub(crate) struct Features {
    sim: bool,
    tokio_context: bool,
}

impl Features {
    pub(crate) const ENABLED: Self = Self {
        sim: cfg!(feature = "sim"),
        tokio_context: cfg!(feature = "tokio-context"),
    };
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream, role: Role, features: Features) -> Result<Self> {
        let mut given = Given::default();
        syn::meta::parser(|option| given.read(&option)).parse2(tokens)?;
        let runner = given.runner(role)?;
        if !features.sim {
            refuse(&given.seeds, "`seeds` needs filch's `sim` feature")?;
            let message = "`start_paused` needs filch's `sim` feature";
            refuse(&given.start_paused.filter(is_on), message)?;
        }
        let tokio_context = given.tokio_context.filter(is_on);
        if !features.tokio_context {
            let message = "`tokio_context` needs filch's `tokio-context` feature";
            refuse(&tokio_context, message)?;
        }
        Ok(Self {
            filch: value(given.filch).unwrap_or_else(|| parse_quote!(filch)),
            runner,
            tokio_context: tokio_context.is_some(),
        })
    }
}

/// The options as they were written.
#[derive(Default)]
struct Given {
    flavor: Setting<Flavor>,
    worker_threads: Setting<usize>,
    start_paused: Setting<bool>,
    tokio_context: Setting<bool>,
    seeds: Setting<u64>,
    filch: Setting<Path>,
}

/// An option's value and where its name stands, if it was given.
type Setting<T> = Option<(T, Span)>;

#[derive(Clone, Copy, PartialEq)]
enum Flavor {
    MultiThread,
    Local,
}

impl Given {
    fn read(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        let name = option.path.require_ident()?.to_string();
        match name.as_str() {
            "flavor" => set(&mut self.flavor, option, flavor),
            "worker_threads" => set(&mut self.worker_threads, option, count),
            "start_paused" => set(&mut self.start_paused, option, switch),
            "tokio_context" => set(&mut self.tokio_context, option, switch),
            "seeds" => set(&mut self.seeds, option, count),
            "crate" => set(&mut self.filch, option, path),
            _ => Err(option.error(format!(
                "unknown option `{name}`; the options are `flavor`, `worker_threads`, \
                 `start_paused`, `tokio_context`, `crate` and, on a test, `seeds`"
            ))),
        }
    }

    fn runner(&self, role: Role) -> Result<Runner> {
        let flavor = value(self.flavor).unwrap_or(match role {
            Role::Main => Flavor::MultiThread,
            Role::Test => Flavor::Local,
        });
        if role == Role::Main {
            refuse(&self.seeds, "`seeds` is an option of `#[filch::test]` only")?;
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
            return Ok(Runner::Local { start_paused });
        };
        let message = "Tokio cannot be simulated; remove `tokio_context` or `seeds`";
        refuse(&self.tokio_context.filter(is_on), message)?;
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
        Some("current_thread" | "local") => Ok(Flavor::Local),
        _ => Err(r#""multi_thread", "current_thread" or "local""#),
    }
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

#[cfg(test)]
mod tests {
    use super::{Features, Options, Role, Runner};

    fn parse(text: &str, features_on: bool) -> Result<Runner, String> {
        let features = Features {
            sim: features_on,
            tokio_context: features_on,
        };
        Options::parse(text.parse().unwrap(), Role::Test, features)
            .map(|options| options.runner)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn an_option_whose_feature_is_off_names_the_feature() {
        for (text, feature) in [
            ("seeds = 5", "`sim` feature"),
            ("start_paused = true", "`sim` feature"),
            ("tokio_context = true", "`tokio-context` feature"),
        ] {
            assert!(parse(text, true).is_ok(), "{text}");
            assert!(parse(text, false).unwrap_err().contains(feature), "{text}");
        }
    }

    #[test]
    fn an_option_that_is_switched_off_needs_no_feature() {
        let runner = parse("start_paused = false, tokio_context = false", false);
        let start_paused = false;
        assert_eq!(runner, Ok(Runner::Local { start_paused }));
    }
}
