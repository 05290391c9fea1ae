#!/usr/bin/env node
import { createProgram } from "./program.js";
import { describeError } from "./terminal/describe-error.js";
import { exit, note, reserveStandardOutput } from "./terminal/output.js";

reserveStandardOutput();
try {
  await createProgram().parseAsync();
} catch (error) {
  note(`error: ${describeError(error)}`);
  process.exitCode = 1;
}
// A workflow file may leave a pool or a timer open, which would keep the process alive.
await exit();
