/**
 * Makes `instanceof` accept the instances of every copy of Millrace in the process. Next.js bundles a copy for each kind
 * of entry point, and they share one engine.
 */
export function matchEveryCopy(type: { readonly prototype: object }, name: string): void {
  const mark = Symbol.for(`millrace.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: typeof type, value: unknown): boolean {
      // A subclass inherits this method, and must not match its parent's instances.
      return this === type ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}
