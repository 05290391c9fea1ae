import type { Parts } from "./parts.js";

/** Who acts on each wake-up. `base/wakeups.ts` says what each means. */
export function wireWakeups(parts: Parts): void {
  const { wakeups, watchers, peers, worker, admission, cleanup, autoResume, queueTimers, poller, lease } =
    parts;
  const { catalog, endings, holds, limiter, pauses, bulk, periodic, telemetry } = parts;

  wakeups.on("changed", (id, hasEnded, finalRow) => {
    watchers.notify(id, hasEnded, finalRow);
    peers.announceChange(id, hasEnded);
  });
  wakeups.on("queued", ({ id, deadlineAt }) => {
    wakeups.emit("changed", id, false);
    queueTimers.expect(deadlineAt);
  });
  wakeups.on("delayedUntil", (time) => {
    queueTimers.expect(time);
    peers.announceWork();
  });
  wakeups.on("endingDue", () => {
    void endings.job.request();
    peers.announceWork();
  });
  wakeups.on("permitsNear", (limitIds) => peers.announcePermits(limitIds));
  wakeups.on("released", (id) => {
    wakeups.emit("changed", id, false);
    void admission.sweep.request();
    // The poll finds its timers and any cancel request.
    wakeups.emit("pollDue");
    peers.announceWork();
  });
  wakeups.on("parkWanted", (id) => {
    worker.park(id);
    peers.askToPark(id);
  });
  wakeups.on("claimable", () => {
    worker.seekWork();
    peers.announceWork();
  });
  wakeups.on("inboxGrew", (ids) => worker.checkInboxes(ids));
  wakeups.on("signalComing", (id) => worker.claimEarly(id));
  wakeups.on("signalStored", (id, row) => {
    worker.deliverLocally(id, row);
    wakeups.emit("changed", id, false);
  });
  wakeups.on("slotsChanged", () => void admission.sweep.request());
  wakeups.on("runEnded", (definition, execution) => {
    if (admission.appliesTo(definition)) admission.release(execution);
  });
  wakeups.on("cleanupDue", () => void cleanup.request());
  wakeups.on("stoppedForPause", (ids) => pauses.check(ids));
  wakeups.on("bulkDue", (time) => {
    bulk.expect(time);
    peers.announceWork();
  });
  wakeups.on("aborted", () => void autoResume.job.request());
  wakeups.on("catalogChanged", () => {
    peers.announceWork();
    if (lease.isRegistered) void poller.job.request();
  });
  wakeups.on("pollDue", () => void poller.job.request());
  wakeups.on("leaseLost", () => {
    lease.lose();
    endings.halt(0);
    parts.reads.lastRows.clear();
    telemetry.logger.warn(
      {},
      "This server's lease was revoked. It has stopped its attempts and registers anew",
    );
    void poller.job.request();
  });

  // A refresh waits for this, so that a deploy can tell when every server has its change.
  catalog.subscribe(async () => {
    if (!lease.isRegistered) return;
    worker.pauseWorkflows();
    await lease.updateState().catch((error: unknown) => telemetry.backgroundError(error));
    void periodic.schedules.request();
    void holds.job.request();
    endings.codeChanged();
    limiter.serversChanged();
    // It may now be able to run or move executions that are already queued or parked.
    void poller.job.request();
  });
}

/** Acts on other servers' wake-ups, and tells those servers that this one exists. */
export function listenToPeers({ peers, limiter, watchers, wakeups, worker }: Parts): void {
  peers.listen({
    onChange: (id, hasEnded) => watchers.notify(id, hasEnded),
    onPark: (id) => worker.park(id),
    onPermitsNear: (limitIds) => limiter.check(limitIds),
    onWork: () => wakeups.emit("pollDue"),
  });
  peers.announceWork();
}
