//! rustc insists on a crate of this name. libgcc and newlib supply its functions.
#![feature(compiler_builtins)]
#![compiler_builtins]
#![no_std]
