//! A pointer to a stream is a stream.

use std::ops::DerefMut;
use std::pin::Pin;

use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, forward};

macro_rules! for_pointers {
    ($trait:ident $(, $($shared:tt)+)?) => {
        impl<T: ?Sized + $trait + Unpin> $trait for Box<T> {
            forward!($trait, |this| Pin::new(&mut **this.get_mut()) $(, $($shared)+)?);
        }

        impl<T: ?Sized + $trait + Unpin> $trait for &mut T {
            forward!($trait, |this| Pin::new(&mut **this.get_mut()) $(, $($shared)+)?);
        }

        impl<P> $trait for Pin<P>
        where
            P: DerefMut,
            P::Target: $trait,
        {
            forward!($trait, |this| this.as_deref_mut() $(, $($shared)+)?);
        }
    };
}

for_pointers!(AsyncRead);
for_pointers!(AsyncBufRead);
for_pointers!(AsyncWrite, |this| **this);
for_pointers!(AsyncSeek);
