//! Text that is written only when it is displayed.

use std::fmt;

/// A value whose `Display` calls `write`. This is `std::fmt::from_fn`, which needs Rust 1.93.
pub(crate) fn from_fn(write: impl Fn(&mut fmt::Formatter<'_>) -> fmt::Result) -> impl fmt::Display {
    struct FromFn<F>(F);

    impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for FromFn<F> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            (self.0)(f)
        }
    }

    FromFn(write)
}

/// A JSON string of a user's text. JSON lets a string have the control characters above ASCII, on which a terminal
/// would act, so those are escaped as well.
pub(crate) fn json_string(text: &str) -> impl nojson::DisplayJson {
    let is_left_bare = |character: char| character.is_control() && !character.is_ascii();
    nojson::json(move |f| {
        if !text.contains(is_left_bare) {
            return f.string(text);
        }
        (nojson::Json(text).to_string().chars()).try_for_each(|character| {
            match is_left_bare(character) {
                true => write!(f.inner_mut(), "\\u{:04x}", u32::from(character)),
                false => write!(f.inner_mut(), "{character}"),
            }
        })
    })
}
