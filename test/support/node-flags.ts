/**
 * By default V8 optimises much of the embedded database's WebAssembly as soon as it starts, which takes more than a
 * second of CPU that a short-lived process never earns back. With this it optimises only what runs a lot.
 */
export const NODE_FLAGS = ["--wasm-tiering-budget=200000000"];
