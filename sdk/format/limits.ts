export const MAX_NODES = 500;
export const MAX_EDGES = 2_000;
export const MAX_SCHEDULES = 100;
/** Of a whole definition, as JSON. */
export const MAX_DEFINITION_BYTES = 4 * 2 ** 20;
export const MAX_DEFINITION_VALUES = 200_000;
export const MAX_BUNDLE_WORKFLOWS = 1_000;
/** The most entries in an option that is a list or a map. Their contents are limited only by size and nesting. */
export const MAX_OPTION_ENTRIES = 10_000;
export const MAX_ID_LENGTH = 256;
/** Of an execution's key, and of a tag's value. */
export const MAX_KEY_LENGTH = 1_000;
export const MAX_TAGS = 20;
/** The deepest nesting of lists and objects in a payload or a definition. */
export const MAX_NESTING = 200;
export const MAX_SUB_WORKFLOW_DEPTH = 5;
/** A thousand years, so that every due time is a date that JavaScript and PostgreSQL can both write. */
export const MAX_DURATION_MS = 1_000 * 365 * 86_400_000;
export const DEFAULT_MAX_REQUEST_BYTES = 16 * 2 ** 20;
export const DEFAULT_MAX_MESSAGE_BYTES = 64 * 2 ** 20;
/** A message is copied several times on its way through a server, so a heap under 2 GiB lowers the default. */
export function defaultMaxMessageBytes(heapBytes: number): number {
  return Math.min(DEFAULT_MAX_MESSAGE_BYTES, 2 ** Math.floor(Math.log2(heapBytes / 32)));
}
/** Bytes alone do not limit memory: a value of a few bytes takes up to 200 once it is parsed. */
const LEAST_VALUES = 2 ** 20;
/** Up to 16 MiB, which is the default on a 512 MB heap, the limit is what such a heap can hold twice. */
export function maxPayloadValues(maxMessageBytes: number): number {
  return maxMessageBytes > 16 * 2 ** 20 ? Math.floor(maxMessageBytes / 8) : LEAST_VALUES;
}
/** Lower than for a payload, since a request stays in memory while its input is copied and checked. */
export function maxRequestValues(maxBodyBytes: number, heapBytes: number): number {
  const forHeap = 2 ** Math.floor(Math.log2(heapBytes / 1024));
  return Math.min(Math.max(Math.floor(maxBodyBytes / 16), LEAST_VALUES), forHeap);
}
/** Validation stops once it has found this many. */
export const MAX_PROBLEMS = 1_000;
/** The most output for one message: its item count, and its size with ids and metadata. */
export const MAX_SPLIT_ITEMS = 1_000_000;
export const MAX_OUTPUT_BYTES = 384 * 2 ** 20;
