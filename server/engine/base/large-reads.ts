import Denque from "denque";

// A read up to this size never waits.
const SMALL_BYTES = 256 * 1024;
// A page and a message of the largest size, with the copies that are made of them on the way to a caller.
const HEAP_BYTES_PER_READ = 256 * 2 ** 20;
// A subscriber keeps its turn while it sends a page that is larger than this.
const KEPT_PAGE_BYTES = 2 * 2 ** 20;
// A subscriber that is slower than this no longer keeps others waiting.
const LONGEST_SEND_MS = 5000;

/** Loads something of about this size, once there is room for it. */
export type Load = <Value>(bytes: number, load: () => Promise<Value>) => Promise<Value>;

/** What it loads counts as one read, of the size of all that, until `release`. It can then be used again. */
export interface Reader {
  readonly load: Load;
  release(): void;
}

/** Lets only a few large reads be under way at once, so that many callers together cannot fill the heap. */
export class LargeReads {
  #free: number;
  readonly #waiting = new Denque<() => void>();

  constructor(heapBytes: number) {
    this.#free = Math.max(2, Math.floor(heapBytes / HEAP_BYTES_PER_READ));
  }

  readonly load: Load = (bytes, load) =>
    bytes <= SMALL_BYTES ? load() : this.collect((each) => each(bytes, load));

  /** For work that keeps what it loads until it returns. */
  async collect<Result>(work: (load: Load) => Promise<Result>): Promise<Result> {
    const reader = this.#reader();
    try {
      return await work(reader.load);
    } finally {
      reader.release();
    }
  }

  /** For a subscription, which has sent one page before it loads the next. */
  streaming(): Reader {
    const reader = this.#reader();
    let timer: NodeJS.Timeout | undefined;
    let lastBytes = 0;
    const release = (): void => {
      clearTimeout(timer);
      reader.release();
    };
    const load: Load = async (bytes, page) => {
      // Its last page stays in memory while it waits for the next, so after a very large one it keeps its turn.
      if (lastBytes > KEPT_PAGE_BYTES && bytes > SMALL_BYTES) clearTimeout(timer);
      else release();
      lastBytes = bytes;
      const loaded = await reader.load(bytes, page);
      if (bytes > KEPT_PAGE_BYTES) timer = setTimeout(release, LONGEST_SEND_MS).unref();
      else release();
      return loaded;
    };
    return { load, release };
  }

  #reader(): Reader {
    let total = 0;
    let turn: Promise<void> | undefined;
    return {
      load: async (bytes, load) => {
        total += bytes;
        if (total > SMALL_BYTES) turn ??= this.#take();
        await turn;
        return load();
      },
      release: () => {
        // In a later turn of the event loop, by when the caller has usually passed the result on.
        void turn?.then(() => setImmediate(() => this.#give()));
        [total, turn] = [0, undefined];
      },
    };
  }

  async #take(): Promise<void> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((begin) => this.#waiting.push(begin));
  }

  #give(): void {
    const begin = this.#waiting.shift();
    if (begin) begin();
    else this.#free++;
  }
}
