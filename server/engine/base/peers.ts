import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { OpenDatabase } from "../../store/database.js";
import { sendNotifications } from "../../store/servers.js";
import { BackgroundJob } from "./background-job.js";

// A notification holds under 8,000 bytes.
const IDS_PER_NOTIFICATION = 160;
// Notifying takes a lock that every commit in the cluster queues for, so notifications are batched.
const SEND_INTERVAL_MS = 10;

interface PeerNotification {
  readonly from: string;
  readonly work: boolean;
  /** Execution ids, each with whether it ended. */
  readonly changed: readonly (readonly [string, boolean])[];
  /** An execution that its owner should park if it is idle. */
  readonly park?: string;
  /** Keys of shared limits that the servers with requests should look at. */
  readonly limits?: readonly string[];
}

interface PeerListener {
  onChange(id: string, hasEnded: boolean): void;
  onPark(id: string): void;
  onWork(): void;
  onPermitsNear(limitIds: readonly string[]): void;
}

/** Passes wake-ups to and from other servers, through PostgreSQL's NOTIFY. One that is lost only causes a delay. */
export class Peers {
  /** Nothing is sent while there is no other server. */
  exist = false;
  readonly #name = randomUUID();
  readonly #connection: OpenDatabase;
  readonly #sending = new BackgroundJob(
    () => this.#send(),
    () => {},
  );
  #unsent = new Map<string, boolean>();
  #hasWork = false;

  constructor(connection: OpenDatabase) {
    this.#connection = connection;
  }

  listen({ onChange, onPark, onWork, onPermitsNear }: PeerListener): void {
    this.#connection.listen((text) => {
      const notification = parseNotification(text);
      if (!notification || notification.from === this.#name) return;
      this.exist = true;
      for (const [id, hasEnded] of notification.changed) onChange(id, hasEnded);
      if (notification.park) onPark(notification.park);
      if (Array.isArray(notification.limits)) onPermitsNear(notification.limits);
      if (notification.work) onWork();
    });
  }

  announceChange(id: string, hasEnded: boolean): void {
    if (!this.exist) return;
    this.#unsent.set(id, hasEnded || this.#unsent.get(id) === true);
    void this.#sending.request();
  }

  /** Asks the other servers to poll now, because there may be something for them to claim, read or clean up. */
  announceWork(): void {
    if (!this.exist) return;
    this.#hasWork = true;
    void this.#sending.request();
  }

  askToPark(id: string): void {
    this.#sendNow({ park: id });
  }

  announcePermits(limitIds: readonly string[]): void {
    for (let from = 0; from < limitIds.length; from += IDS_PER_NOTIFICATION)
      this.#sendNow({ limits: limitIds.slice(from, from + IDS_PER_NOTIFICATION) });
  }

  #sendNow(news: Pick<PeerNotification, "park" | "limits">): void {
    const notification: PeerNotification = { from: this.#name, work: false, changed: [], ...news };
    if (this.exist) sendNotifications(this.#connection.db, [JSON.stringify(notification)]).catch(() => {});
  }

  async close(): Promise<void> {
    await this.#sending.request();
    await this.#sending.stop();
  }

  async #send(): Promise<void> {
    const changed = [...this.#unsent];
    const work = this.#hasWork;
    if (changed.length === 0 && !work) return;
    this.#unsent = new Map();
    this.#hasWork = false;
    const texts: string[] = [];
    do {
      const notification: PeerNotification = {
        from: this.#name,
        work,
        changed: changed.splice(0, IDS_PER_NOTIFICATION),
      };
      texts.push(JSON.stringify(notification));
    } while (changed.length > 0);
    await sendNotifications(this.#connection.db, texts);
    await sleep(SEND_INTERVAL_MS);
  }
}

/** Anybody with access to the database can notify on the channel. */
function parseNotification(text: string): PeerNotification | undefined {
  try {
    const notification: PeerNotification = JSON.parse(text);
    return notification.changed.every(Array.isArray) ? notification : undefined;
  } catch {
    return undefined;
  }
}
