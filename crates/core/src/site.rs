//! A source line in four bytes.

use std::panic::Location;
use std::ptr;

/// Never read: sites are distances from it.
static ANCHOR: u64 = 0;

/// A `&'static Location`, or none. One that lies over 2 GiB from this crate's data, as in another shared
/// library, becomes none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(i32);

impl Site {
    /// No line.
    pub const NONE: Self = Self(0);
    /// No line either, and never made by [`here`](Self::here), since a location is aligned.
    pub(crate) const RESERVED: Self = Self(1);

    /// The caller's line.
    #[inline(always)]
    #[track_caller]
    pub fn here() -> Self {
        Self::of(Location::caller())
    }

    #[inline(always)]
    pub(crate) fn of(location: &'static Location<'static>) -> Self {
        let address = ptr::from_ref(location).expose_provenance();
        let distance = address.wrapping_sub(anchor()).cast_signed();
        Self(distance.try_into().unwrap_or(0))
    }

    /// The line.
    pub fn location(self) -> Option<&'static Location<'static>> {
        // SAFETY: any other value was made by `of` from a location.
        (self != Self::NONE && self != Self::RESERVED).then(|| unsafe { self.location_unchecked() })
    }

    /// # Safety
    ///
    /// It must be a line.
    #[inline(always)]
    pub(crate) unsafe fn location_unchecked(self) -> &'static Location<'static> {
        let address = anchor().wrapping_add_signed(self.0 as isize);
        // SAFETY: `of` made it from a static location, which it exposed.
        unsafe { &*ptr::with_exposed_provenance(address) }
    }

    /// A number for [`from_bits`](Self::from_bits).
    #[inline]
    pub fn to_bits(self) -> i32 {
        self.0
    }

    /// # Safety
    ///
    /// `bits` must be zero, or come from [`to_bits`](Self::to_bits).
    #[inline]
    pub unsafe fn from_bits(bits: i32) -> Self {
        Self(bits)
    }
}

#[inline(always)]
fn anchor() -> usize {
    (&raw const ANCHOR).addr()
}
