//! The doubly linked list of waiters. The parent module says who may touch a node, and when.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use filch_core::Site;

use crate::operation::{Call, Kind};
use crate::primitives::UnsafeCell;
use crate::primitives::atomic::AtomicU8;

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
    pub(super) kind: Kind,
    pub(super) site: Site,
    /// Padding would make the compiler copy a new future piecemeal, which stalls.
    _filler: u16,
    previous: UnsafeCell<Link<R>>,
    next: UnsafeCell<Link<R>>,
    waker: UnsafeCell<Option<Waker>>,
    request: UnsafeCell<R>,
}

impl<R> Node<R> {
    #[inline]
    pub(super) fn new(Call { kind, site }: Call, request: R) -> Self {
        // `push_back` sets the links. Zeros here would be merged into a `memset` on the stack, and copying
        // the new future from there stalls for as long as an uncontended operation takes.
        let unset = Some(NonNull::dangling());
        Self {
            kind,
            site,
            _filler: u16::MAX,
            status: AtomicU8::new(Status::Idle as u8),
            previous: UnsafeCell::new(unset),
            next: UnsafeCell::new(unset),
            waker: UnsafeCell::new(None),
            request: UnsafeCell::new(request),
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
    /// The caller must be the one who may touch the node.
    #[inline]
    pub(super) unsafe fn with_waker<T>(&self, access: impl FnOnce(&mut Option<Waker>) -> T) -> T {
        // SAFETY: the caller's access is exclusive.
        self.waker.with_mut(|waker| access(unsafe { &mut *waker }))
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
    pub(super) unsafe fn push_back(&mut self, node: &Node<R>) {
        let link = Some(NonNull::from(node));
        // SAFETY: `node` is the caller's, and `newest` is in this list.
        unsafe {
            node.previous.with_mut(|previous| *previous = self.newest);
            node.next.with_mut(|next| *next = None);
            match self.newest {
                Some(newest) => newest.as_ref().next.with_mut(|next| *next = link),
                None => self.oldest = link,
            }
        }
        self.newest = link;
        node.set_status(Status::Queued);
    }

    /// # Safety
    ///
    /// `node` must be in this list. The caller must change its status.
    #[inline]
    pub(super) unsafe fn remove(&mut self, node: &Node<R>) {
        // SAFETY: `node` and its neighbours are in this list.
        unsafe {
            let previous = node.previous.with(|link| *link);
            let next = node.next.with(|link| *link);
            match previous {
                Some(node) => node.as_ref().next.with_mut(|link| *link = next),
                None => self.oldest = next,
            }
            match next {
                Some(node) => node.as_ref().previous.with_mut(|link| *link = previous),
                None => self.newest = previous,
            }
        }
    }

    /// Shows `decide` the request at one end. If it returns true, that waiter is served, and the
    /// caller must wake the result.
    #[inline]
    pub(super) fn serve(&mut self, end: End, decide: impl FnOnce(&mut R) -> bool) -> Option<Waker> {
        let node = match end {
            End::Oldest => self.oldest?,
            End::Newest => self.newest?,
        };
        // SAFETY: the node is in this list, so it is alive and ours to touch until its status changes.
        // Its owner may free it from then on, so that store goes through a reference to the atomic
        // alone, and comes last.
        unsafe {
            if !node.as_ref().with_request(decide) {
                return None;
            }
            self.remove(node.as_ref());
            let waker = node.as_ref().with_waker(Option::take);
            // Ordering: pairs with the load in `Node::status`.
            (*node.as_ptr()).status.store(Status::Served as u8, Release);
            debug_assert!(waker.is_some(), "a wait stores a waker before it joins");
            waker
        }
    }
}
