//! Reads rustdoc's JSON of a crate, and writes its types and bounds as Rust again.

use std::collections::HashMap;

use serde_json::Value;

/// The lifetime that stands for elided ones where Rust allows no elision.
pub(super) const ANY: &str = "'any";

pub(super) struct Crate {
    json: Value,
    /// Each public path, with the id of its item. An item that is re-exported has several.
    pub(super) paths: Vec<(String, String)>,
    path_of: HashMap<String, String>,
}

impl Crate {
    pub(super) fn new(json: Value) -> Self {
        let mut this = Self {
            json,
            paths: Vec::new(),
            path_of: HashMap::new(),
        };
        let root = this.item(&this.json["root"]);
        let mut paths = Vec::new();
        this.walk(root, text(&root["name"]), &mut paths);
        this.path_of = paths
            .iter()
            .map(|(path, id)| (id.clone(), path.clone()))
            .collect();
        this.paths = paths;
        this
    }

    /// `Null` for an item of another crate.
    pub(super) fn item(&self, id: &Value) -> &Value {
        self.item_by_key(&id.to_string())
    }

    pub(super) fn item_by_key(&self, id: &str) -> &Value {
        &self.json["index"][id]
    }

    fn walk(&self, module: &Value, prefix: &str, paths: &mut Vec<(String, String)>) {
        for id in list(&module["inner"]["module"]["items"]) {
            let item = self.item(id);
            let (name, id) = match &item["inner"]["use"] {
                Value::Null => (&item["name"], id),
                import => (&import["name"], &import["id"]),
            };
            if item["inner"]["use"]["is_glob"] == true {
                self.walk(self.item(id), prefix, paths);
                continue;
            }
            let path = format!("{prefix}::{}", text(name));
            self.walk(self.item(id), &path, paths);
            paths.push((path, id.to_string()));
        }
    }

    /// A path by which users can name an item, if there is one.
    fn public_path(&self, id: &Value) -> Option<String> {
        let id = id.to_string();
        if let Some(path) = self.path_of.get(&id) {
            return Some(format!("::{path}"));
        }
        // rustdoc gives the place where a foreign item is defined, which is mostly private.
        let defined: Vec<_> = list(&self.json["paths"][id]["path"]).map(text).collect();
        Some(match defined[..] {
            ["std", "os", "unix", module, .., name] => format!("std::os::unix::{module}::{name}"),
            ["std", "os", module, .., name] => format!("std::os::{module}::{name}"),
            ["std" | "core" | "alloc", module, .., name] => format!("std::{module}::{name}"),
            [package @ ("bytes" | "libc"), .., name] => format!("{package}::{name}"),
            _ => return None,
        })
    }
}

/// Writes parts of a signature. Each method returns `None` for what users cannot name.
#[derive(Clone, Copy)]
pub(super) struct Printer<'a> {
    pub(super) krate: &'a Crate,
    /// What `Self` stands for.
    pub(super) this: &'a str,
    /// What an elided lifetime is written as.
    pub(super) elided: &'a str,
}

impl Printer<'_> {
    pub(super) fn kind(self, kind: &Value) -> Option<String> {
        let (tag, inner) = tagged(kind)?;
        Some(match tag {
            "generic" if inner == "Self" => self.this.to_owned(),
            "primitive" if inner == "never" => return None,
            "generic" | "primitive" => text(inner).to_owned(),
            "resolved_path" => self.path(inner, &[])?,
            "tuple" => format!(
                "({})",
                self.each(inner, |kind| Some(self.kind(kind)? + ","))?
                    .concat()
            ),
            "slice" => format!("[{}]", self.kind(inner)?),
            "array" => format!("[{}; {}]", self.kind(&inner["type"])?, text(&inner["len"])),
            "borrowed_ref" => {
                let mutable = if inner["is_mutable"] == true {
                    "mut "
                } else {
                    ""
                };
                format!(
                    "&{} {mutable}{}",
                    self.lifetime(&inner["lifetime"]),
                    self.kind(&inner["type"])?
                )
            }
            "raw_pointer" => {
                let kind = if inner["is_mutable"] == true {
                    "mut"
                } else {
                    "const"
                };
                format!("*{kind} {}", self.kind(&inner["type"])?)
            }
            "impl_trait" => format!("impl {}", self.bounds(inner)?),
            "dyn_trait" => {
                let mut bounds =
                    self.each(&inner["traits"], |bound| self.path(&bound["trait"], &[]))?;
                bounds.extend(inner["lifetime"].as_str().map(String::from));
                format!("(dyn {})", bounds.join(" + "))
            }
            "qualified_path" => {
                let (owner, name) = (self.kind(&inner["self_type"])?, text(&inner["name"]));
                match self.path(&inner["trait"], &[]) {
                    Some(of) => format!("<{owner} as {of}>::{name}"),
                    None => format!("{owner}::{name}"),
                }
            }
            _ => panic!("rustdoc has a new kind of type: {kind}"),
        })
    }

    /// A type or a trait with its arguments, and with `more` of them.
    pub(super) fn path(self, path: &Value, more: &[String]) -> Option<String> {
        let name = self.krate.public_path(&path["id"])?;
        if let Some(("parenthesized", call)) = tagged(&path["args"]) {
            let printer = Self {
                elided: "'_",
                ..self
            };
            let inputs = self
                .each(&call["inputs"], |kind| printer.kind(kind))?
                .join(", ");
            let output = if call["output"].is_null() {
                "()".into()
            } else {
                printer.kind(&call["output"])?
            };
            return Some(format!("{name}({inputs}) -> {output}"));
        }
        let given = &path["args"]["angle_bracketed"];
        let mut arguments = self.each(&given["args"], |argument| match tagged(argument)? {
            ("lifetime", name) => Some(self.lifetime(name).to_owned()),
            ("const", value) => Some(text(&value["expr"]).to_owned()),
            (_, kind) => self.kind(kind),
        })?;
        arguments.extend(self.each(&given["constraints"], |constraint| {
            let kind = self.kind(&constraint["binding"]["equality"]["type"])?;
            Some(format!("{} = {kind}", text(&constraint["name"])))
        })?);
        arguments.extend_from_slice(more);
        Some(format!("{name}<{}>", arguments.join(", ")))
    }

    pub(super) fn bounds(self, bounds: &Value) -> Option<String> {
        let bounds = self.each(bounds, |bound| match tagged(bound)? {
            ("outlives", name) => Some(text(name).to_owned()),
            ("trait_bound", bound) => {
                let maybe = if bound["modifier"] == "maybe" {
                    "?"
                } else {
                    ""
                };
                Some(format!("{maybe}{}", self.path(&bound["trait"], &[])?))
            }
            _ => None,
        });
        Some(bounds?.join(" + "))
    }

    /// Adds the parameters and the predicates of `generics` to `into`.
    pub(super) fn generics(self, generics: &Value, into: &mut Generics) -> Option<()> {
        for parameter in list(&generics["params"]) {
            let name = text(&parameter["name"]).to_owned();
            match tagged(&parameter["kind"])? {
                ("lifetime", _) if name == "'_" => {}
                ("lifetime", _) => into.lifetimes.push(name),
                // It stands in the arguments, as `impl Trait`.
                (_, kind) if kind["is_synthetic"] == true => {}
                ("type", kind) => {
                    into.predicates
                        .push(format!("{name}: {}", self.bounds(&kind["bounds"])?));
                    into.types.push(name);
                }
                _ => panic!("rustdoc has a new kind of parameter: {parameter}"),
            }
        }
        for predicate in list(&generics["where_predicates"]) {
            let predicate = &predicate["bound_predicate"];
            let (kind, bounds) = (
                self.kind(&predicate["type"])?,
                self.bounds(&predicate["bounds"])?,
            );
            into.predicates.push(format!("{kind}: {bounds}"));
        }
        Some(())
    }

    fn lifetime<'a>(&'a self, name: &'a Value) -> &'a str {
        name.as_str()
            .filter(|name| *name != "'_")
            .unwrap_or(self.elided)
    }

    fn each(self, values: &Value, print: impl Fn(&Value) -> Option<String>) -> Option<Vec<String>> {
        list(values).map(print).collect()
    }
}

#[derive(Clone, Default)]
pub(super) struct Generics {
    pub(super) lifetimes: Vec<String>,
    pub(super) types: Vec<String>,
    pub(super) predicates: Vec<String>,
}

impl Generics {
    pub(super) fn parameters(&self) -> String {
        [&[ANY.to_owned()][..], &self.lifetimes, &self.types]
            .concat()
            .join(", ")
    }
}

/// The variant of an enum, and what it holds.
pub(super) fn tagged(value: &Value) -> Option<(&str, &Value)> {
    let (tag, inner) = value.as_object()?.iter().next()?;
    Some((tag, inner))
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
