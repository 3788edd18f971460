//! Rust on the vendor-style start-up code. The case to run is chosen with --cfg.
#![no_std]

use core::ptr::{read_volatile, write_volatile};

static mut ZERO: usize = 0;

fn zero() -> usize {
    unsafe { read_volatile(core::ptr::addr_of!(ZERO)) }
}

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

struct Sensor {
    address: usize,
    gains: [usize; 4],
}

impl Sensor {
    #[inline(never)]
    fn read(&self) -> usize {
        unsafe { read_volatile(self.address as *const usize) } // guilty: wild_read
    }

    #[inline(never)]
    fn gain(&self, channel: usize) -> usize {
        self.gains[channel] // guilty: bad_index
    }

    #[inline(never)]
    fn first_gain_over(&self, limit: usize) -> usize {
        *self.gains.iter().find(|gain| **gain > limit).unwrap() // guilty: unwraps
    }
}

#[no_mangle]
pub extern "C" fn SystemInit() {}

#[no_mangle]
pub extern "C" fn _init() {}

#[no_mangle]
pub extern "C" fn main() -> ! {
    let sensor = Sensor { address: 0x6F00_0000 + zero(), gains: [zero(); 4] };
    let result = if cfg!(wild_read) {
        sensor.read()
    } else if cfg!(bad_index) {
        sensor.gain(zero() + 9)
    } else {
        sensor.first_gain_over(zero())
    };
    loop {
        unsafe { write_volatile(core::ptr::addr_of_mut!(ZERO), result) }
    }
}
