/**
 * Pairs kept signals with open waits, oldest with oldest; a signal that had expired when a wait opened is not
 * for it. The owner of an execution and each sender work this out apart, and must agree.
 */
export function pairKeptSignals<
  Signal extends { readonly expiresAt: number | null },
  Wait extends { readonly since: number },
>(kept: readonly Signal[], waits: Iterable<Wait>): Map<Wait, Signal> {
  const pairs = new Map<Wait, Signal>();
  let next = 0;
  for (const wait of waits) {
    while (next < kept.length && (kept[next]?.expiresAt ?? Number.POSITIVE_INFINITY) <= wait.since) next++;
    const signal = kept[next++];
    if (!signal) break;
    pairs.set(wait, signal);
  }
  return pairs;
}
