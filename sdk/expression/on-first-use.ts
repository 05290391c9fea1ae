/**
 * Defers compiling a source that has been validated until it is first evaluated. A server loads every stored workflow
 * in order to list it, and may never run most of them.
 */
export function compiledOnFirstUse<Values extends unknown[], Result>(
  compile: () => (...values: Values) => Result,
): (...values: Values) => Result {
  let compiled: ReturnType<typeof compile> | undefined;
  return (...values) => {
    compiled ??= compile();
    return compiled(...values);
  };
}
