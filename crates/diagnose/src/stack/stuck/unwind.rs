//! Unwinding a copy of a stack, with framehop and the unwind tables that are loaded with the code.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

use framehop::{
    CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module,
    UnwindRegsNative, Unwinder, UnwinderNative,
};

use super::super::{MAX_FRAMES, Trace};
use super::copy::{Registers, ThreadCopy};

/// How `.eh_frame_hdr` starts, from every linker: version 1, and a 32-bit offset to `.eh_frame`.
const HEADER_START: [u8; 2] = [1, 0x1b];

pub(super) fn trace(copy: &ThreadCopy) -> Trace {
    let Registers([pc, sp, fp, _link]) = copy.registers;
    #[cfg(target_arch = "x86_64")]
    let mut registers = UnwindRegsNative::new(pc, sp, fp);
    #[cfg(target_arch = "aarch64")]
    let mut registers = {
        // The bits above an address may hold its signature.
        let mask = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
        UnwindRegsNative::new_with_ptr_auth_mask(mask, _link, sp, fp)
    };
    let mut cache = CacheNative::<MayAllocateDuringUnwind>::new();
    let caller = |&frame: &FrameAddress| {
        let mut caller = None;
        with_module_at(frame.address_for_lookup(), |module| {
            let mut unwinder = UnwinderNative::<_, MayAllocateDuringUnwind>::new();
            unwinder.add_module(module);
            let read = &mut |address| copy.word(address).ok_or(());
            caller = unwinder
                .unwind_frame(frame, &mut registers, &mut cache, read)
                .ok()
                .flatten();
        });
        FrameAddress::from_return_address(caller?)
    };
    let frames = std::iter::successors(Some(FrameAddress::from_instruction_pointer(pc)), caller);
    // A trace has return addresses, which are looked up one byte back.
    let addresses = frames.map(|frame| frame.address_for_lookup().wrapping_add(1) as usize);
    addresses.take(MAX_FRAMES).collect()
}

/// Shows `visit` the program or library with the code at `address`, if there is one and it has tables.
/// The loader keeps it from being unloaded meanwhile.
fn with_module_at(address: u64, mut visit: impl FnMut(Module<&[u8]>)) {
    type Search<'a> = (u64, &'a mut dyn FnMut(Module<&[u8]>));

    unsafe extern "C" fn each(
        info: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: `search` is the one below, and the loader passes an object that stays during this call.
        let ((address, visit), info) = unsafe { (&mut *search.cast::<Search<'_>>(), &*info) };
        // SAFETY: as above.
        let Some(module) = (unsafe { module_of(info, *address) }) else {
            return 0;
        };
        filch_core::unwind::contain(|| visit(module));
        1
    }

    let mut search: Search<'_> = (address, &mut visit);
    // SAFETY: `each` takes the pointer for what it is, and only during this call.
    unsafe { libc::dl_iterate_phdr(Some(each), ptr::from_mut(&mut search).cast()) };
}

/// # Safety
///
/// `info` must describe an object that stays loaded for as long as it is borrowed.
unsafe fn module_of(info: &libc::dl_phdr_info, address: u64) -> Option<Module<&[u8]>> {
    let (base, headers) = (
        info.dlpi_addr,
        ptr::NonNull::new(info.dlpi_phdr.cast_mut())?,
    );
    // SAFETY: that is how many headers it has.
    let headers = unsafe { slice::from_raw_parts(headers.as_ptr(), info.dlpi_phnum.into()) };
    let segments = |kind, flags| {
        let wanted = headers
            .iter()
            .filter(move |it| it.p_type == kind && it.p_flags & flags == flags);
        wanted.map(|it| it.p_vaddr..it.p_vaddr + it.p_memsz)
    };
    let code = segments(libc::PT_LOAD, 0).find(|it| it.contains(&address.wrapping_sub(base)))?;
    let bytes = |range: &Range<u64>| {
        let start = ptr::with_exposed_provenance(base.wrapping_add(range.start) as usize);
        // SAFETY: it is called only for unwind tables, within a segment that is mapped and readable.
        unsafe { slice::from_raw_parts::<u8>(start, (range.end - range.start) as usize) }
    };
    let readable = |start| segments(libc::PT_LOAD, libc::PF_R).find(|it| it.contains(&start));
    let index = segments(libc::PT_GNU_EH_FRAME, 0).next()?;
    readable(index.start).filter(|segment| index.end <= segment.end)?;
    let offset = bytes(&index)
        .strip_prefix(&HEADER_START)?
        .get(2..)?
        .first_chunk()?;
    let start = (index.start + 4).checked_add_signed(i32::from_ne_bytes(*offset).into())?;
    // Its length is not recorded, but only the entries that the index names are read.
    let tables = start..readable(start)?.end;
    let sections = ExplicitModuleSectionInfo {
        eh_frame: Some(bytes(&tables)),
        eh_frame_svma: Some(tables),
        eh_frame_hdr: Some(bytes(&index)),
        eh_frame_hdr_svma: Some(index),
        ..Default::default()
    };
    let loaded = base.wrapping_add(code.start)..base.wrapping_add(code.end);
    Some(Module::new(String::new(), loaded, base, sections))
}
