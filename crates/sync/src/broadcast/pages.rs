//! An array whose memory is taken a page at a time, as it is first used.

use std::alloc::Layout;
use std::sync::OnceLock;

/// A page has at least two to this power of items, unless the whole array is shorter.
const MIN_PAGE_BITS: u32 = 5;

/// There are about as many pages as items in a page, so that neither making the array nor making a page
/// takes long.
pub(super) struct Pages<T> {
    pages: Box<[OnceLock<Box<[T]>>]>,
    page_bits: u32,
}

impl<T> Pages<T> {
    /// `len` must be a power of two.
    #[track_caller]
    pub(super) fn new(len: usize) -> Self {
        assert!(
            Layout::array::<T>(len).is_ok(),
            "a capacity of {len} is more than memory can hold"
        );
        let bits = len.ilog2();
        let page_bits = bits.div_ceil(2).max(MIN_PAGE_BITS).min(bits);
        Self {
            pages: (0..len >> page_bits).map(|_| OnceLock::new()).collect(),
            page_bits,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.pages.len() << self.page_bits
    }

    /// The item at `index`, modulo the length. If its page is new, `make` fills that.
    #[inline]
    pub(super) fn get(&self, index: usize, make: impl Fn() -> T) -> &T {
        let page = &self.pages[(index >> self.page_bits) & (self.pages.len() - 1)];
        let page = page.get_or_init(|| (0..1_usize << self.page_bits).map(|_| make()).collect());
        &page[index & (page.len() - 1)]
    }
}
