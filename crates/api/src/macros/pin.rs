//! `pin!`, which every build has.

/// Pins variables on the stack, so that a future can be polled through a reference to it.
///
/// Each name then stands for a `Pin<&mut _>`. It also takes `let` statements.
///
/// ```
/// use filch::pin;
///
/// # filch::block_on(async {
/// let first = async { 1 };
/// pin!(first);
/// pin! {
///     let second = async { 2 };
/// }
/// assert_eq!((&mut first).await + (&mut second).await, 3);
/// # });
/// ```
///
/// # Examples
///
/// Waiting under a time-out, without cancelling the work when that expires:
///
/// ```
/// use std::time::Duration;
///
/// use filch::sync::oneshot;
/// use filch::time::timeout;
///
/// # filch::block_on(async {
/// let (sender, receiver) = oneshot::channel();
/// let work = async { receiver.await.unwrap_or(0) + 1 };
/// filch::pin!(work);
/// assert!(timeout(Duration::from_millis(1), &mut work).await.is_err());
///
/// sender.send(41).unwrap();
/// assert_eq!(work.await, 42);
/// # });
/// ```
#[macro_export]
macro_rules! pin {
    ($($name:ident),* $(,)?) => {$(
        #[allow(unused_mut)]
        let mut $name = ::core::pin::pin!($name);
    )*};
    ($(let $name:ident = $value:expr;)*) => {$(
        let $name = $value;
        $crate::pin!($name);
    )*};
}
