import { afterEach, expect, test, vi } from "vitest";
import { RequestMemory } from "../../server/http/request-memory.js";

afterEach(() => void vi.useRealTimers());

// The heap has room for one such request at a time, and five can be received.
const LARGE = Buffer.alloc(100_000, " ");
const createMemory = () => new RequestMemory(LARGE.length, 1_000_000);

function arrive(memory: RequestMemory, bytes = LARGE) {
  const share = memory.open();
  share.receive(bytes.length);
  return { share, wait: share.reserve(bytes) };
}

test("a large request waits for the one before it, and smaller ones pass", async () => {
  const memory = createMemory();
  const [first, second] = [arrive(memory), arrive(memory)];
  expect([first.wait, second.wait]).toEqual([undefined, expect.any(Promise)]);
  expect(arrive(memory, LARGE.subarray(0, 10_000)).wait).toBeUndefined();
  first.share.release();
  first.share.release();
  await second.wait;
  const third = arrive(memory);
  third.share.release();
  await expect(third.wait).rejects.toThrow();
});

test("a request is refused when too many bytes wait, or when it has waited for ten seconds", async () => {
  vi.useFakeTimers();
  const memory = createMemory();
  const waiting = Array.from({ length: 6 }, () => arrive(memory)).slice(1);
  expect(() => arrive(memory)).toThrow("limit of 500000 bytes");
  expect(arrive(memory, Buffer.from("{}")).wait).toBeUndefined();
  vi.advanceTimersByTime(10_000);
  await Promise.all(waiting.map(({ wait }) => expect(wait).rejects.toThrow("limit of 250000 bytes")));
  for (const { share } of waiting) share.release();
  expect(() => memory.open().receive(500_000)).not.toThrow();
});
