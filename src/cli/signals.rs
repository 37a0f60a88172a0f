//! Holds back Ctrl-C while files are being written.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

/// While this is held, a signal that would end the process is only noted.
pub(super) struct HeldSignals(&'static Handlers);

struct Handlers {
    are_released: Arc<AtomicBool>,
    arrived: Arc<AtomicUsize>,
}

impl HeldSignals {
    pub(super) fn hold() -> io::Result<Self> {
        // A handler cannot be taken back, so it is installed once and told when to stand aside.
        static HANDLERS: LazyLock<io::Result<Handlers>> = LazyLock::new(|| {
            let handlers =
                Handlers { are_released: Arc::new(true.into()), arrived: Arc::default() };
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register_conditional_default(
                    signal,
                    handlers.are_released.clone(),
                )?;
                signal_hook::flag::register_usize(
                    signal,
                    handlers.arrived.clone(),
                    signal.unsigned_abs() as usize,
                )?;
            }
            Ok(handlers)
        });
        let handlers = HANDLERS.as_ref().map_err(|error| io::Error::from(error.kind()))?;
        handlers.are_released.store(false, Ordering::SeqCst);
        Ok(Self(handlers))
    }

    pub(super) fn has_arrived(&self) -> bool {
        self.0.arrived.load(Ordering::SeqCst) != 0
    }

    /// Ends the process now, if a signal asked for that meanwhile.
    pub(super) fn release(self) {
        self.0.are_released.store(true, Ordering::SeqCst);
        if let Ok(signal @ 1..) = i32::try_from(self.0.arrived.load(Ordering::SeqCst)) {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}
