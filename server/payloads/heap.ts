import { getHeapStatistics } from "node:v8";

/** The most that this process's heap can grow to. */
export const HEAP_BYTES: number = getHeapStatistics().heap_size_limit;
