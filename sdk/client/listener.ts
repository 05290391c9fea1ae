/** Calls an application's listener. If it throws or rejects, the error goes to the console and stops nothing. */
export async function notify<Value>(
  name: string,
  listener: ((value: Value) => unknown) | undefined,
  value: Value,
): Promise<void> {
  try {
    await listener?.(value);
  } catch (error) {
    console.error(`Millrace: ${name} threw an error.`, error);
  }
}
