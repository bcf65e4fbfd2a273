//! What the guards of the locks have in common.

use filch_core::holds::SharedHold;

/// How a guard points to its value.
pub(crate) trait ValuePointer<T: ?Sized> {
    fn get(&self) -> *const T;
}

impl<T: ?Sized> ValuePointer<T> for *mut T {
    #[inline(always)]
    fn get(&self) -> *const T {
        *self
    }
}

impl<T: ?Sized> ValuePointer<T> for SharedHold<T> {
    #[inline(always)]
    fn get(&self) -> *const T {
        self.value()
    }
}

/// `Debug` and `Display` for a guard, as those of the value that it dereferences to.
macro_rules! format_as_target {
    ($guard:ty, $target:ident $(, $other:ident)?) => {
        impl<$($other: ?Sized,)? $target: ?Sized + std::fmt::Debug> std::fmt::Debug for $guard {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(&**self, f)
            }
        }

        impl<$($other: ?Sized,)? $target: ?Sized + std::fmt::Display> std::fmt::Display for $guard {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&**self, f)
            }
        }
    };
}

/// `Deref` and formatting for a guard whose field `value`, a [`ValuePointer`], points into a lock that it holds.
macro_rules! shared_access {
    ($guard:ty, $target:ident $(, $other:ident)?) => {
        impl<$($other: ?Sized,)? $target: ?Sized> std::ops::Deref for $guard {
            type Target = $target;

            #[inline]
            fn deref(&self) -> &$target {
                // SAFETY: the guard keeps the lock alive and held, so nobody else can write.
                unsafe { &*$crate::guard::ValuePointer::get(&self.value) }
            }
        }

        $crate::guard::format_as_target!($guard, $target $(, $other)?);
    };
}

/// The same and `DerefMut`, for a guard that holds its lock alone.
macro_rules! exclusive_access {
    ($guard:ty, $target:ident $(, $other:ident)?) => {
        impl<$($other: ?Sized,)? $target: ?Sized> std::ops::DerefMut for $guard {
            #[inline]
            fn deref_mut(&mut self) -> &mut $target {
                // SAFETY: the guard keeps the lock alive and held, so nobody else can read or write.
                unsafe { &mut *self.value }
            }
        }

        $crate::guard::shared_access!($guard, $target $(, $other)?);
    };
}

pub(crate) use {exclusive_access, format_as_target, shared_access};

/// The `Debug` of a lock, given its value if it could be taken.
pub(crate) fn debug_lock(
    f: &mut std::fmt::Formatter<'_>,
    name: &str,
    value: Option<impl std::fmt::Debug>,
) -> std::fmt::Result {
    let mut lock = f.debug_struct(name);
    match value {
        Some(value) => lock.field("data", &value),
        None => lock.field("data", &format_args!("<locked>")),
    };
    lock.finish()
}
