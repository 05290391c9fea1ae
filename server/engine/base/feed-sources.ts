import { setTimeout as sleep } from "node:timers/promises";
import { BackgroundJob } from "./background-job.js";
import { inEmptyContext } from "./empty-context.js";
import { ANY_EXECUTION, Watcher, type Watchers } from "./watchers.js";

// However busy the engine is, the sources are read no more often than this.
const INTERVAL_MS = 100;

/** A list that subscribers follow. */
export interface Feed<News> {
  /** The same for all who follow the same list. */
  readonly name: string;
  /** Makes the function that reads the database, and returns what is new since its last call, if anything is. */
  open(): () => Promise<News | undefined>;
  /** For news that comes before a subscriber has taken the last. */
  merge(earlier: News, later: News): News;
}

class Source<News> {
  /** With the news that each has yet to take. */
  readonly subscribers = new Map<Watcher, News | undefined>();
  readonly job: BackgroundJob;
  latest: News | undefined;

  constructor({ open, merge }: Feed<News>) {
    const read = open();
    const tellNews = async (): Promise<void> => {
      const news = await read();
      if (news === undefined) return;
      this.latest = news;
      for (const [watcher, earlier] of this.subscribers) {
        this.subscribers.set(watcher, earlier === undefined ? news : merge(earlier, news));
        watcher.notify();
      }
    };
    this.job = new BackgroundJob(tellNews, (error) => this.fail(error as Error));
  }

  fail(error: Error): void {
    for (const watcher of this.subscribers.keys()) watcher.fail(error);
  }
}

/**
 * Subscribers of the same list share its reads, and are woken only by news. Lists are read one after another, so any
 * number of them takes one connection, for at most half of the time.
 */
export class FeedSources {
  readonly #watchers: Watchers;
  readonly #sources = new Map<string, Source<unknown>>();
  #isReading = false;

  constructor(watchers: Watchers) {
    this.#watchers = watchers;
  }

  /** Yields the latest news, if there has been any, and then all that follows. */
  async *follow<News>(feed: Feed<News>, signal?: AbortSignal): AsyncGenerator<News | undefined, void> {
    const source = (this.#sources.get(feed.name) as Source<News> | undefined) ?? new Source(feed);
    const { subscribers } = source;
    const watcher = new Watcher(false);
    subscribers.set(watcher, undefined);
    this.#sources.set(feed.name, source);
    if (!this.#isReading) void inEmptyContext(() => this.#readWhileFollowed());
    try {
      await source.job.request();
      subscribers.set(watcher, source.latest);
      watcher.notify();
      for (await watcher.next(); !signal?.aborted; await watcher.next(signal)) {
        const news = subscribers.get(watcher);
        subscribers.set(watcher, undefined);
        yield news;
      }
    } finally {
      subscribers.delete(watcher);
      if (subscribers.size === 0) this.#sources.delete(feed.name);
    }
  }

  async #readWhileFollowed(): Promise<void> {
    this.#isReading = true;
    const changes = this.#watchers.watch(ANY_EXECUTION);
    try {
      for (await changes.next(); this.#sources.size > 0; await changes.next()) {
        const began = performance.now();
        for (const { job, subscribers } of [...this.#sources.values()])
          if (subscribers.size > 0) await job.request();
        await sleep(Math.max(INTERVAL_MS, performance.now() - began));
      }
    } catch (closed) {
      for (const source of this.#sources.values()) source.fail(closed as Error);
    } finally {
      this.#watchers.unwatch(ANY_EXECUTION, changes);
      this.#isReading = false;
    }
  }
}
