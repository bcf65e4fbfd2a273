//! The doubly linked list of waiters. The parent module says who may touch a node, and when.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use filch_core::Site;

use crate::operation::{Call, Kind};
use filch_core::sync::AtomicU8;
use filch_core::sync::UnsafeCell;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Idle,
    Queued,
    Served,
}

type Link<R> = Option<NonNull<Node<R>>>;

pub(super) struct Node<R> {
    status: AtomicU8,
    /// It never changes. Beside the status, it takes no room.
    kind: Kind,
    site: Site,
    /// Padding would make the compiler copy a new future piecemeal, which stalls.
    _filler: u16,
    /// Set exactly while it is queued.
    entry: UnsafeCell<MaybeUninit<Entry<R>>>,
    request: UnsafeCell<R>,
}

struct Entry<R> {
    previous: Link<R>,
    next: Link<R>,
    waker: Waker,
}

impl<R> Node<R> {
    #[inline]
    pub(super) fn new(Call { kind, site }: Call, request: R) -> Self {
        Self {
            kind,
            site,
            _filler: u16::MAX,
            status: AtomicU8::new(Status::Idle as u8),
            entry: UnsafeCell::new(MaybeUninit::uninit()),
            request: UnsafeCell::new(request),
        }
    }

    #[inline]
    pub(super) fn call(&self) -> Call {
        Call {
            kind: self.kind,
            site: self.site,
        }
    }

    #[inline]
    pub(super) fn status(&self) -> Status {
        // Ordering: pairs with the store in `List::serve`. An owner that reads `Served` sees the
        // answer, and all that the server did before, without taking the lock.
        match self.status.load(Acquire) {
            0 => Status::Idle,
            1 => Status::Queued,
            _ => Status::Served,
        }
    }

    #[inline]
    pub(super) fn set_status(&self, status: Status) {
        self.status.store(status as u8, Release);
    }

    /// # Safety
    ///
    /// The caller must be the one who may touch the node.
    #[inline]
    pub(super) unsafe fn with_request<T>(&self, access: impl FnOnce(&mut R) -> T) -> T {
        // SAFETY: the caller's access is exclusive.
        (self.request).with_mut(|request| access(unsafe { &mut *request }))
    }

    /// # Safety
    ///
    /// The node must be queued, and the caller must hold the lock.
    #[inline]
    pub(super) unsafe fn with_waker<T>(&self, access: impl FnOnce(&mut Waker) -> T) -> T {
        // SAFETY: promised by the caller.
        unsafe { self.with_entry(|entry| access(&mut entry.waker)) }
    }

    /// # Safety
    ///
    /// As for [`with_waker`](Self::with_waker).
    #[inline]
    unsafe fn with_entry<T>(&self, access: impl FnOnce(&mut Entry<R>) -> T) -> T {
        // SAFETY: the entry of a queued node is set, and the lock makes the access exclusive.
        (self.entry).with_mut(|entry| access(unsafe { (*entry).assume_init_mut() }))
    }
}

/// An end of the list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Oldest,
    Newest,
}

/// It lives inside the lock, so `&mut List` is the right to touch every node in it.
pub(super) struct List<R> {
    oldest: Link<R>,
    newest: Link<R>,
}

// SAFETY: the nodes that it gives access to hold only wakers and requests.
unsafe impl<R: Send> Send for List<R> {}

impl<R> List<R> {
    pub(super) const EMPTY: Self = Self {
        oldest: None,
        newest: None,
    };

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.oldest.is_none()
    }

    /// # Safety
    ///
    /// The caller must own `node`, which must be idle, and stay where it is while it is queued.
    #[inline]
    pub(super) unsafe fn push_back(&mut self, node: &Node<R>, waker: Waker) {
        let link = Some(NonNull::from(node));
        let (previous, next) = (self.newest, None);
        // SAFETY: `node` is the caller's, and `newest` is in this list.
        unsafe {
            node.entry.with_mut(|entry| {
                _ = (*entry).write(Entry {
                    previous,
                    next,
                    waker,
                })
            });
            match previous {
                Some(newest) => newest.as_ref().with_entry(|entry| entry.next = link),
                None => self.oldest = link,
            }
        }
        self.newest = link;
        node.set_status(Status::Queued);
    }

    /// # Safety
    ///
    /// `node` must be in this list. The caller must change its status, and not drop the result under the lock.
    #[inline]
    #[must_use]
    pub(super) unsafe fn remove(&mut self, node: &Node<R>) -> Waker {
        // SAFETY: `node` and its neighbours are in this list. Its entry is not used again.
        unsafe {
            let Entry {
                previous,
                next,
                waker,
            } = node.entry.with(|entry| (*entry).assume_init_read());
            match previous {
                Some(node) => node.as_ref().with_entry(|entry| entry.next = next),
                None => self.oldest = next,
            }
            match next {
                Some(node) => node.as_ref().with_entry(|entry| entry.previous = previous),
                None => self.newest = previous,
            }
            waker
        }
    }

    /// Shows `decide` the request at one end, with its node. If it returns true, that waiter is served, and the
    /// caller must wake the result.
    #[inline]
    pub(super) fn serve(
        &mut self,
        end: End,
        decide: impl FnOnce(&mut R, &Node<R>) -> bool,
    ) -> Option<Waker> {
        let node = match end {
            End::Oldest => self.oldest?,
            End::Newest => self.newest?,
        };
        // SAFETY: the node is in this list, so it is alive and ours to touch until its status changes.
        // Its owner may free it from then on, so that store goes through a reference to the atomic
        // alone, and comes last.
        unsafe {
            if !node
                .as_ref()
                .with_request(|request| decide(request, node.as_ref()))
            {
                return None;
            }
            let waker = self.remove(node.as_ref());
            // Ordering: pairs with the load in `Node::status`.
            (*node.as_ptr()).status.store(Status::Served as u8, Release);
            Some(waker)
        }
    }
}
