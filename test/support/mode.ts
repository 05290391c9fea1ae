/** With `--mode long`, tests try more cases, and the slowest ones run too. */
export const IS_LONG = process.env.MODE === "long";
