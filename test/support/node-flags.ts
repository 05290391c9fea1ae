// By default V8 optimises much of the embedded database's WebAssembly as soon as it starts, which takes seconds of CPU
// that a short-lived process never earns back.

/** For the processes that run many tests. It optimises only what runs a lot. */
export const WORKER_FLAGS = ["--wasm-tiering-budget=200000000"];

/** For the processes that a test starts. It optimises none of it. */
export const NODE_FLAGS = ["--liftoff-only"];
