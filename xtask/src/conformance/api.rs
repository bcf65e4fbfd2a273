//! Turns Tokio's public API into a program that compiles only against a crate that has all of it.
//!
//! The program imports every path, calls every function from one with Tokio's own signature and
//! bounds, uses every field, constant and variant, and asks for every trait that a type implements,
//! auto traits included. The auto traits of the futures of `async fn`s are not in rustdoc's output:
//! Tokio's `async_send_sync.rs` checks those.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::Pass;
use super::exceptions::Exceptions;
use super::rustdoc::{ANY, Crate, Generics, Printer, list, tagged, text};
use crate::linked::write_if_changed;
use crate::patched::{REAL_TOKIO, UNSTABLE};

/// Traits that no stable program can ask for, or has a use for.
const UNSEEN: [&str; 5] = [
    "Drop",
    "Freeze",
    "StructuralPartialEq",
    "TrivialClone",
    "UnsafeUnpin",
];

/// Tokio 1.55 gives more than this. Fewer means that rustdoc's format has changed.
const LEAST_CHECKS: usize = 2500;

/// Writes `api.rs`, and returns the number of checks in it.
pub(super) fn generate(
    sh: &Shell,
    pass: Pass,
    exceptions: &Exceptions,
    generated: &Path,
) -> Result<usize> {
    let flag = if pass == Pass::Unstable { UNSTABLE } else { "" };
    // With a target folder of its own, since the variable makes build scripts run again.
    let target = generated.join("rustdoc");
    cmd!(sh, "cargo doc --quiet --no-deps --package filch-conformance --package {REAL_TOKIO} --target-dir {target}")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTDOCFLAGS", format!("-Zunstable-options --output-format json {flag}"))
        .run()?;
    let krate = &Crate::new(sh.read_file(target.join("doc/tokio.json"))?.parse()?);
    let mut program = Program {
        krate,
        checks: BTreeSet::new(),
        skipped: Vec::new(),
    };
    for (path, id) in &krate.paths {
        program.item(&format!("::{path}"), krate.item_by_key(id));
    }
    let Program {
        mut checks,
        mut skipped,
        ..
    } = program;
    for piece in exceptions.missing_api().filter(|_| pass == Pass::Unstable) {
        let before = checks.len();
        checks.retain(|check| !check.contains(piece));
        skipped.retain(|name| !name.contains(piece));
        ensure!(
            checks.len() < before,
            "Tokio's API has nothing like {piece}"
        );
        println!(
            "api: {} checks of {piece} are left out",
            before - checks.len()
        );
    }
    ensure!(skipped.is_empty(), "cannot write a check for {skipped:#?}");
    ensure!(
        checks.len() >= LEAST_CHECKS,
        "only {} checks were found",
        checks.len()
    );
    let lines: String = checks
        .iter()
        .map(|check| format!("const _: () = {{ {check} }};\n"))
        .collect();
    write_if_changed(&generated.join("api.rs"), &lines)?;
    Ok(checks.len())
}

struct Program<'a> {
    krate: &'a Crate,
    checks: BTreeSet<String>,
    skipped: Vec<String>,
}

impl<'a> Program<'a> {
    fn item(&mut self, path: &str, item: &Value) {
        self.checks.insert(format!("use {path};"));
        let printer = self.printer("Self");
        let Some((kind, inner)) = tagged(&item["inner"]) else {
            return;
        };
        match kind {
            "function" => self.add(path, call(printer, Generics::default(), path, inner)),
            "trait" => {
                let mut generics = Generics::default();
                generics.types.push("This".into());
                generics.predicates.push(format!("This: {path}"));
                for member in list(&inner["items"]).map(|id| self.krate.item(id)) {
                    let name = format!("<This as {path}>::{}", text(&member["name"]));
                    let check = call(
                        self.printer("This"),
                        generics.clone(),
                        &name,
                        &member["inner"]["function"],
                    );
                    self.add(&name, check);
                }
                // One without methods is sealed.
                if inner["is_dyn_compatible"] == true && list(&inner["items"]).count() > 0 {
                    self.checks.insert(format!("fn check(_: &dyn {path}) {{}}"));
                }
            }
            "struct" | "enum" => self.add(path, self.pattern(path, item, inner)),
            _ => {}
        }
        for id in list(&inner["impls"]).chain(list(&inner["implementations"])) {
            self.implementation(&self.krate.item(id)["inner"]["impl"]);
        }
    }

    /// A match on the public fields and the variants, with a wildcard only if users need one.
    fn pattern(&self, path: &str, item: &Value, inner: &Value) -> Option<String> {
        let (printer, mut generics) = (self.printer("Self"), Generics::default());
        printer.generics(&inner["generics"], &mut generics)?;
        let fields = |kind: &Value| -> Option<(String, String)> {
            let ids = list(&kind["tuple"])
                .chain(list(&kind["plain"]["fields"]))
                .chain(list(&kind["struct"]["fields"]));
            let (mut pattern, mut uses) = (String::new(), String::new());
            for field in ids.filter(|id| !id.is_null()).map(|id| self.krate.item(id)) {
                let name = text(&field["name"]);
                pattern += &format!("{name}: field_{name}, ");
                uses += &format!(
                    "let _: &{} = field_{name}; ",
                    printer.kind(&field["inner"]["struct_field"])?
                );
            }
            Some((pattern, uses))
        };
        let mut arms = String::new();
        if inner["variants"].is_null() {
            let (pattern, uses) = fields(&inner["kind"])?;
            arms = format!("{path} {{ {pattern}.. }} => {{ {uses}}}");
        }
        for variant in list(&inner["variants"]).map(|id| self.krate.item(id)) {
            let (pattern, uses) = fields(&variant["inner"]["variant"]["kind"])?;
            arms += &format!(
                "{path}::{} {{ {pattern}.. }} => {{ {uses}}} ",
                text(&variant["name"])
            );
        }
        if list(&item["attrs"]).any(|attribute| attribute == "non_exhaustive") {
            arms += "_ => {}";
        }
        let arguments = [&generics.lifetimes[..], &generics.types]
            .concat()
            .join(", ");
        Some(function(
            "",
            &generics,
            &format!("value: &{path}<{arguments}>"),
            "()",
            &format!("match value {{ {arms} }}"),
        ))
    }

    fn implementation(&mut self, block: &Value) {
        let name = text(&block["trait"]["path"])
            .rsplit("::")
            .next()
            .unwrap_or_default();
        if block["is_negative"] == true
            || !block["blanket_impl"].is_null()
            || UNSEEN.contains(&name)
        {
            return;
        }
        let Some(this) = self.printer("Self").kind(&block["for"]) else {
            return;
        };
        let (printer, mut generics) = (self.printer(&this), Generics::default());
        let members = list(&block["items"]).map(|id| self.krate.item(id));
        if printer
            .generics(&block["generics"], &mut generics)
            .is_none()
        {
            // pin-project's bound is private. `async_send_sync.rs` checks these types too.
            if name != "Unpin" {
                self.skipped.push(format!("impl {name} for {this}"));
            }
            return;
        }
        if block["is_synthetic"] == true {
            // That of an auto trait leaves out what the type itself demands.
            let mut own = Generics::default();
            let kind = self.krate.item(&block["for"]["resolved_path"]["id"]);
            printer.generics(&kind["inner"]["struct"]["generics"], &mut own);
            generics.predicates.extend(
                own.predicates
                    .into_iter()
                    .filter(|bound| !bound.contains('?')),
            );
        }
        if block["trait"].is_null() {
            for member in members {
                let name = format!("<{this}>::{}", text(&member["name"]));
                let check = match &member["inner"]["assoc_const"] {
                    Value::Null => call(
                        printer,
                        generics.clone(),
                        &name,
                        &member["inner"]["function"],
                    ),
                    constant => printer
                        .kind(&constant["type"])
                        .map(|kind| function("const", &generics, "", &kind, &name)),
                };
                self.add(&name, check);
            }
            return;
        }
        let types = members.filter_map(|member| {
            let kind = printer.kind(&member["inner"]["assoc_type"]["type"])?;
            Some(format!("{} = {kind}", text(&member["name"])))
        });
        // A trait that has no public path is one of Tokio's seals.
        if let Some(bound) = printer.path(&block["trait"], &Vec::from_iter(types)) {
            let output = format!(
                "&{ANY} (impl ?Sized + {bound} + use<{}>)",
                generics.parameters()
            );
            self.checks.insert(function(
                "",
                &generics,
                &format!("value: &{ANY} {this}"),
                &output,
                "value",
            ));
        }
    }

    fn add(&mut self, name: &str, check: Option<String>) {
        match check {
            Some(check) => drop(self.checks.insert(check)),
            None => self.skipped.push(name.to_owned()),
        }
    }

    fn printer<'b>(&self, this: &'b str) -> Printer<'b>
    where
        'a: 'b,
    {
        Printer {
            krate: self.krate,
            this,
            elided: ANY,
        }
    }
}

/// A function with the signature and the qualifiers of `signature`, which calls `name`.
fn call(
    printer: Printer<'_>,
    mut generics: Generics,
    name: &str,
    signature: &Value,
) -> Option<String> {
    printer.generics(&signature["generics"], &mut generics)?;
    let printer = Printer {
        elided: "'_",
        ..printer
    };
    let (mut inputs, mut arguments) = (String::new(), String::new());
    for (index, input) in list(&signature["sig"]["inputs"]).enumerate() {
        inputs += &format!("a{index}: {}, ", printer.kind(&input[1])?);
        arguments += &format!("a{index}, ");
    }
    let is = |qualifier: &&str| signature["header"][format!("is_{qualifier}")] == true;
    let qualifiers = Vec::from_iter(["const", "async"].into_iter().filter(is)).join(" ");
    let mut body = format!("{name}({arguments})");
    if is(&"unsafe") {
        body = format!("(unsafe {{ {body} }})");
    }
    if is(&"async") {
        body += ".await";
    }
    let output = match &signature["sig"]["output"] {
        Value::Null => Some("()".to_owned()),
        output => printer.kind(output).filter(|kind| !kind.contains("impl ")),
    };
    if let Some(output) = &output {
        // As a result type, it would imply that its parameters outlive its lifetimes.
        inputs += &format!("_: std::marker::PhantomData<{output}>");
    }
    let body = format!(
        "let output: {} = {body}; std::mem::forget(output)",
        output.as_deref().unwrap_or("_")
    );
    Some(function(&qualifiers, &generics, &inputs, "()", &body))
}

fn function(
    qualifiers: &str,
    generics: &Generics,
    inputs: &str,
    output: &str,
    body: &str,
) -> String {
    let (parameters, predicates) = (generics.parameters(), generics.predicates.join(", "));
    format!(
        "{qualifiers} fn check<{parameters}>({inputs}) -> {output} where {predicates} {{ {body} }}"
    )
}
